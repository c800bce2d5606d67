#include "dispatcher/machine/work/second_opinion.h"

#include <inttypes.h>

#include "dispatcher/machine/work/findings.h"

/* A worker whose connection only broke is back within this time. */
enum { RETURN_MS = 1000 };
/* Only clients see a worker serve a stream. It is well again if none complains for this long. */
enum { STREAM_TRIAL_MS = 5000 };

static void leave_out(struct machine *machine, struct job *job, uint64_t worker_id, const char *address,
                      const char *message)
{
    const char *reason = arena_format(&machine->output.arena,
                                      "worker %s is left out, since it fails where another does not: %.*s",
                                      address, (int)strcspn(message, "\n"), message);
    struct sick_worker *sick = sick_worker_note(&job->sick, worker_id, reason);
    if (sick->until_ms)
        return;
    sick->until_ms = machine->now_ms + placement_pause_ms(sick->relapses);
    machine->workers->num_changes++;
    wake_at(machine, machine->now_ms + placement_pause_ms(0));
    note(machine, sick->relapses ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, "job %016" PRIx64 ": %s", job->id,
         reason);
    if (!sick->relapses++)
        findings_warn(machine, job, reason);
}

void sick_worker_leave_out(struct machine *machine, struct job *job, const struct worker *worker,
                           const char *message)
{
    leave_out(machine, job, worker->info.id, worker->info.address, message);
}

void inquiry_note_failure(struct machine *machine, struct inquiry inquiry, const struct worker *worker,
                          uint64_t rows, struct fault fault)
{
    if (sick_worker_find(&inquiry.job->sick, worker->info.id))
        sick_worker_leave_out(machine, inquiry.job, worker, fault.message);
    else
        failures_add(inquiry.failures, &worker->info, machine->now_ms, rows, fault);
}

void inquiry_note_success(struct machine *machine, struct inquiry inquiry, const struct worker *worker)
{
    /* Whoever shows up another counts as well, so that some worker always has a say. */
    struct sick_worker *sick = sick_worker_find(&inquiry.job->sick, worker->info.id);
    if (sick && (inquiry.failures->list.count || (inquiry.iteration && !sick->until_ms)))
        sick_worker_cure(sick);
    VEC_EACH (failure, &inquiry.failures->list)
        if (failure->worker_id != worker->info.id)
            leave_out(machine, inquiry.job, failure->worker_id, failure->address, failure->fault.message);
    failures_clear(inquiry.failures);
}

static bool suits(const struct machine *machine, struct inquiry inquiry, const struct worker *worker)
{
    return inquiry.iteration ? worker_suits(machine, worker, inquiry.iteration)
                             : worker_suits_job(worker, inquiry.job);
}

bool inquiry_admits(const struct machine *machine, struct inquiry inquiry, const struct worker *worker)
{
    if (!suits(machine, inquiry, worker))
        return false;
    if (!inquiry.failures->verdict.status)
        return failures_admit(inquiry.failures, &worker->info) &&
               (!inquiry.listings || listings_admit(inquiry.listings, &worker->info));
    /* Clients are owed the rows before the fault, which not every worker may reach. */
    const struct worker *furthest = worker_find(machine, failures_furthest(inquiry.failures)->worker_id);
    if (furthest && worker_takes_work(furthest) && suits(machine, inquiry, furthest))
        return worker == furthest;
    return true;
}

/* One without a link has yet to call since the dispatcher restarted. */
static bool is_at_hand(struct machine *machine, const struct worker *worker)
{
    if (worker->state == WORKER_LOST)
        return !is_due(machine, worker->since_ms + RETURN_MS);
    return worker->state != WORKER_DRAINING;
}

bool inquiry_is_over(struct machine *machine, struct inquiry inquiry)
{
    struct failures *failures = inquiry.failures;
    if (failures->verdict.status)
        return false;
    for (size_t at = failures->list.count; at-- > 0;)
        if (sick_worker_find(&inquiry.job->sick, failures->list.items[at].worker_id))
            VEC_REMOVE(&failures->list, at, 1);
    if (!failures->list.count && !(inquiry.listings && inquiry.listings->count))
        return false;
    HASH_EACH (worker, machine->workers->by_id)
        if (!sick_worker_find(&inquiry.job->sick, worker->info.id) &&
            inquiry_admits(machine, inquiry, worker) &&
            (failures->list.count ? is_at_hand(machine, worker) : worker_takes_work(worker)))
            return false;
    return true;
}

struct fault inquiry_blame_data(const struct machine *machine, struct inquiry inquiry)
{
    /* A private cluster's addresses mean nothing to its user. */
    failures_settle(inquiry.failures, !machine->expects_no_latecomers);
    return inquiry.failures->verdict;
}

static bool has_sound_worker(const struct machine *machine, const struct job *job)
{
    HASH_EACH (worker, machine->workers->by_id)
        if (worker_takes_work(worker) && worker_suits_job(worker, job) &&
            !sick_worker_find(&job->sick, worker->info.id))
            return true;
    return false;
}

void sick_workers_tick(struct machine *machine, struct job *job)
{
    uint64_t soon_ms = machine->now_ms + placement_pause_ms(0);
    bool has_no_other = job->sick.count && !has_sound_worker(machine, job);
    for (size_t at = job->sick.count; at-- > 0;) {
        struct sick_worker *sick = &job->sick.items[at];
        if (!worker_find(machine, sick->worker_id)) {
            sick_worker_cure(sick);
            VEC_REMOVE(&job->sick, at, 1);
        } else if (sick->until_ms) {
            sick->until_ms = has_no_other ? MIN(sick->until_ms, soon_ms) : sick->until_ms;
            sick->until_ms = is_due(machine, sick->until_ms) ? 0 : sick->until_ms;
            machine->workers->num_changes += !sick->until_ms;
            sick->back_ms = machine->now_ms;
            wake_at(machine, soon_ms);
        } else if (job->dataset->pipeline.stream && is_due(machine, sick->back_ms + STREAM_TRIAL_MS)) {
            sick_worker_cure(sick);
        }
    }
}
