#include "client/loader/meter.h"

#include "common/base/clock.h"

void meter_begin_wait(struct loader_meter *meter)
{
    if (meter->first_ns && !meter->last_ns && !meter->waiting_since_ns)
        meter->waiting_since_ns = clock_ns();
}

void meter_add_element(struct loader_meter *meter, uint64_t samples)
{
    meter->first_ns = meter->first_ns ?: clock_ns();
    meter->last_ns = 0;
    meter->elements++;
    meter->samples += samples;
}

void meter_stop(struct loader_meter *meter)
{
    meter->last_ns = meter->last_ns ?: clock_ns();
}

void meter_end_wait(struct loader_meter *meter)
{
    if (meter->waiting_since_ns)
        meter->waited_ns += clock_ns() - meter->waiting_since_ns;
    meter->waiting_since_ns = 0;
}

void meter_read(const struct loader_meter *meter, feedline_stats *stats)
{
    uint64_t now_ns = meter->last_ns ?: clock_ns();
    uint64_t waited_ns = meter->waited_ns + (meter->waiting_since_ns ? now_ns - meter->waiting_since_ns : 0);
    *stats = (feedline_stats){
        .elements = meter->elements,
        .samples = meter->samples,
        .bytes = atomic_load_explicit(&meter->bytes, memory_order_relaxed),
        .elapsed = meter->first_ns ? (double)(now_ns - meter->first_ns) / 1e9 : 0,
        .waited = (double)waited_ns / 1e9,
    };
}
