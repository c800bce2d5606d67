#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NEVER_MS UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Monotonic: for deadlines and durations. */
static inline uint64_t clock_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline uint64_t clock_ms(void)
{
    return clock_ns() / 1000000;
}

/* Since 1970: for what people read and what outlives the process. */
static inline uint64_t clock_wall_ms(void)
{
    return clock_read_ns(CLOCK_REALTIME) / 1000000;
}

static inline struct timespec clock_timespec(uint64_t ms)
{
    return (struct timespec){.tv_sec = (time_t)(ms / 1000), .tv_nsec = (long)(ms % 1000) * 1000000};
}

/* Rounds up, so that a short time does not become none; times beyond a century are a century. */
static inline uint64_t clock_seconds_to_ms(double seconds)
{
    return seconds > 0 ? (uint64_t)((seconds < 3.2e9 ? seconds : 3.2e9) * 1000 + 0.999) : 0;
}

/* RFC 3339, as milliseconds since 1970. The time of day may be left out, and so may the zone: UTC. */
bool clock_parse(const char *text, uint64_t *wall_ms);
