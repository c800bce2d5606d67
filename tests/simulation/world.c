/* Time, chance and the verdict. */
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

struct event {
    uint64_t due_ms;
    action *act;
    void *subject;
    uint64_t detail;
};

struct world world;
static VEC(struct event) events; /* the next one last */
static struct arena arena;

void after(uint64_t delay_ms, action *act, void *subject, uint64_t detail)
{
    size_t at = events.count;
    while (at && events.items[at - 1].due_ms <= world.now_ms + delay_ms)
        at--;
    VEC_INSERT(&events, at, (struct event){world.now_ms + delay_ms, act, subject, detail});
}

bool world_step(void)
{
    if (!events.count)
        return false;
    struct event event = events.items[--events.count];
    world.now_ms = event.due_ms;
    event.act(event.subject, event.detail);
    return true;
}

void *world_alloc(size_t size)
{
    return arena_zeroed(&arena, 1, size);
}

struct arena *world_arena(void)
{
    return &arena;
}

void world_clear(void)
{
    VEC_FREE(&events);
    arena_free(&arena);
}

uint64_t between(uint64_t least, uint64_t most)
{
    return least + random_below(&world.random, most - least + 1);
}

bool one_in(uint64_t n)
{
    return between(1, n) == 1;
}

bool mishap(uint64_t n)
{
    return world.now_ms < world.calm_ms && one_in(n);
}

static void print_line(const char *format, va_list arguments)
{
    printf("%8" PRIu64 " ms  ", world.now_ms);
    vprintf(format, arguments);
    putchar('\n');
}

void trace(const char *format, ...)
{
    if (!world.traces)
        return;
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void violate(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    printf("seed %" PRIu64 " breaks a promise; to replay it: simulation --trace %" PRIu64 "\n", world.seed,
           world.seed);
    service_stop();
    fflush(stdout);
    _exit(1);
}
