#include "dispatcher/machine/work/deaths.h"

#include "dispatcher/machine/entities/worker.h"

/* Workers that are killed together must all be seen to be gone before the deciding try. */
enum { SUSPECT_DELAY_MS = 300 };

bool deaths_are_suspect(const struct deaths *deaths)
{
    return deaths->count >= COUNT_OF(deaths->workers) - 1;
}

bool deaths_await_verdict(const struct deaths *deaths)
{
    return deaths->count == COUNT_OF(deaths->workers);
}

/* A worker that has come back had not died, even if it has gone again since. */
static void forget_survivors(struct machine *machine, struct deaths *deaths, uint64_t dying_id)
{
    for (size_t at = deaths->count; at-- > 0;) {
        const struct worker *earlier = worker_find(machine, deaths->workers[at].id);
        bool came_back = earlier && (earlier->link || earlier->since_ms > deaths->workers[at].lost_ms);
        if (deaths->workers[at].id == dying_id || came_back)
            deaths->workers[at] = deaths->workers[--deaths->count];
    }
}

void deaths_add(struct machine *machine, struct deaths *deaths, uint64_t worker_id)
{
    forget_survivors(machine, deaths, worker_id);
    if (!deaths_await_verdict(deaths)) {
        deaths->workers[deaths->count].id = worker_id;
        deaths->workers[deaths->count++].lost_ms = machine->now_ms;
    }
    if (deaths_are_suspect(deaths))
        deaths->retry_ms = machine->now_ms + SUSPECT_DELAY_MS;
}

bool deaths_are_proof(struct machine *machine, struct deaths *deaths)
{
    if (deaths_await_verdict(deaths))
        forget_survivors(machine, deaths, 0);
    /* One whose connection only broke gets as long to come back as a silent one. The workers of a private
     * cluster have no network to lose. */
    uint64_t grace_ms = machine->expects_no_latecomers ? 0 : machine->config.worker_timeout_ms;
    return deaths_await_verdict(deaths) && is_due(machine, deaths->retry_ms + grace_ms);
}
