#include "client/cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

enum { TICK_US = 50000, TICKS_OF_GRACE = 20 };

static atomic_int requested_by, ticks;

static void on_tick(int signal_number)
{
    ticks++;
}

/* The ticks also wake a call that began to block just after the request arrived. */
static void on_request(int signal_number)
{
    if (!atomic_exchange(&requested_by, signal_number))
        setitimer(ITIMER_REAL,
                  &(struct itimerval){.it_interval.tv_usec = TICK_US, .it_value.tv_usec = TICK_US}, NULL);
}

void interrupt_watch(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_request}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_request}, NULL);
}

bool interrupt_requested(void)
{
    return requested_by != 0;
}

bool interrupt_overdue(void)
{
    return ticks >= TICKS_OF_GRACE;
}

void interrupt_sleep(double seconds)
{
    enum { BILLION = 1000000000 };
    uint64_t ns = (uint64_t)((seconds < BILLION ? seconds : BILLION) * BILLION);
    struct timespec left = {.tv_sec = (time_t)(ns / BILLION), .tv_nsec = (long)(ns % BILLION)};
    while (!interrupt_requested() && nanosleep(&left, &left) != 0)
        continue;
}

void interrupt_pass_on(void)
{
    if (!interrupt_requested())
        return;
    signal(requested_by, SIG_DFL);
    raise(requested_by);
}
