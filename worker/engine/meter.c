#include "worker/engine/meter.h"

#include "common/clock.h"
#include "worker/engine/plan.h"
#include "worker/storage/waits.h"

/* The thread's CPU clock takes a system call. In a shorter lap than this it is assumed to have run. */
enum { LONG_LAP_NS = 20000 };

struct lap {
    const struct step *stage;
    uint64_t cpu_ns;
};

const struct step *const STAGE_OUTPUT = &(const struct step){0};

static uint64_t thread_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

void meter_begin_split(struct meter *meter)
{
    meter->laps.count = 0;
    meter->split_ns = clock_ns();
    meter->split_cpu_ns = thread_cpu_ns();
    meter->split_waits_ns = waits_total_ns();
}

void meter_start(struct meter *meter)
{
    meter->stage = STAGE_SOURCE;
    meter->cpu_ns = thread_cpu_ns();
    uint64_t before_ns = clock_ns();
    meter->switched_ns = clock_ns();
    meter->reading_ns = meter->switched_ns - before_ns;
}

static struct lap *lap_of(struct meter *meter, const struct step *stage)
{
    VEC_EACH (lap, &meter->laps)
        if (lap->stage == stage)
            return lap;
    VEC_PUSH(&meter->laps, (struct lap){stage});
    return &VEC_LAST(&meter->laps);
}

const struct step *meter_lap(struct meter *meter, const struct step *next)
{
    const struct step *ended = meter->stage;
    uint64_t took_ns = clock_ns() - meter->switched_ns;
    if (took_ns >= LONG_LAP_NS) {
        uint64_t cpu_ns = thread_cpu_ns();
        took_ns = MIN(took_ns, cpu_ns - MIN(cpu_ns, meter->cpu_ns));
        meter->cpu_ns = cpu_ns;
    } else {
        meter->cpu_ns += took_ns + meter->reading_ns;
    }
    lap_of(meter, ended)->cpu_ns += took_ns - MIN(took_ns, meter->reading_ns);
    meter->stage = next;
    meter->switched_ns = clock_ns();
    return ended;
}

static struct stage_cost name_stage(const struct step *stage, const char *source, struct arena *arena)
{
    if (stage == STAGE_SOURCE)
        return (struct stage_cost){arena_text(arena, source), "source"};
    if (stage == STAGE_OUTPUT)
        return (struct stage_cost){"output", "output"};
    unsigned part = (unsigned)(stage->place >> 32), index = (uint32_t)stage->place;
    return (struct stage_cost){arena_text(arena, stage->type->name),
                               part ? arena_format(arena, "datasets[%u].ops[%u]", part - 1, index)
                                    : arena_format(arena, "ops[%u]", index)};
}

struct split_cost meter_end_split(struct meter *meter, const char *source, struct arena *arena)
{
    struct split_cost cost = {.cpu_ns = thread_cpu_ns() - meter->split_cpu_ns};
    uint64_t elapsed_ns = clock_ns() - meter->split_ns, timed_ns = 0;
    cost.storage_ns = waits_total_ns() - meter->split_waits_ns;
    cost.storage_ns = MIN(cost.storage_ns, elapsed_ns - MIN(elapsed_ns, cost.cpu_ns));
    VEC_EACH (lap, &meter->laps)
        timed_ns += lap->cpu_ns;
    cost.stages.items = arena_zeroed(arena, meter->laps.count, sizeof *cost.stages.items);
    VEC_EACH (lap, &meter->laps) {
        struct stage_cost *stage = &cost.stages.items[cost.stages.count++];
        *stage = name_stage(lap->stage, source, arena);
        stage->cpu_ns = (uint64_t)((double)cost.cpu_ns * (double)lap->cpu_ns / (double)MAX(timed_ns, 1));
    }
    return cost;
}

void meter_free(struct meter *meter)
{
    VEC_FREE(&meter->laps);
}
