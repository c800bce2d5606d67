#include "dispatcher/machine/work/placement.h"

#include "common/pipeline/python_stores.h"
#include "dispatcher/machine/work/sizing.h"

/* A removed worker is tried again, ever more rarely: the fault may have passed, or it may be the only one. */
enum { FIRST_REMOVAL_MS = 1000, LONGEST_REMOVAL_MS = 300000 };

static const char *first_lacking(const text_list *has, const text_list *needs)
{
    VEC_EACH (need, needs)
        if (!text_is_among(*need, has->items, has->count))
            return *need;
    return NULL;
}

bool worker_suits_job(const struct worker *worker, const struct job *job)
{
    const struct sick_worker *sick = sick_worker_find(&job->sick, worker->info.id);
    return !(sick && sick->until_ms) && !first_lacking(&worker->info.tags, &job->settings.worker_tags) &&
           !first_lacking(&worker->info.offers, &job->dataset->pipeline.foreign) &&
           !first_lacking(&worker->info.offers, &job->dataset->pipeline.python_stores);
}

static const char *why_removed(const struct machine *machine, const struct worker *worker,
                               const struct iteration *iteration)
{
    const struct task *task = iteration->num_removed_tasks ? task_find(machine, iteration, worker) : NULL;
    return task ? task->removed : NULL;
}

bool worker_suits(const struct machine *machine, const struct worker *worker,
                  const struct iteration *iteration)
{
    return worker_suits_job(worker, iteration->job) && !why_removed(machine, worker, iteration);
}

const char *iteration_obstacle(struct machine *machine, const struct iteration *iteration)
{
    const struct job *job = iteration->job;
    const char *tag = NULL, *name = NULL, *scheme = NULL, *removed = NULL;
    HASH_EACH (worker, machine->workers->by_id) {
        if (!worker_takes_work(worker))
            continue;
        const struct sick_worker *sick = sick_worker_find(&job->sick, worker->info.id);
        const char *lacking;
        if ((lacking = first_lacking(&worker->info.tags, &job->settings.worker_tags)))
            tag = lacking;
        else if ((lacking = first_lacking(&worker->info.offers, &job->dataset->pipeline.foreign)))
            name = lacking;
        else if ((lacking = first_lacking(&worker->info.offers, &job->dataset->pipeline.python_stores)))
            scheme = lacking;
        else if (!(removed = sick ? sick->reason : why_removed(machine, worker, iteration)))
            return NULL;
    }
    struct arena *arena = &machine->output.arena;
    if (removed)
        return arena_format(arena, NO_USABLE_WORKER "%s", removed);
    if (name)
        return arena_format(arena, "no worker offers the source or operator \"%s\"", name);
    if (scheme)
        return arena_format(arena, "no worker offers %s. " PYTHON_STORES_REMEDY, scheme);
    if (tag)
        return arena_format(arena, "no worker has the tag \"%s\"", tag);
    return "no worker is registered with the dispatcher";
}

struct worker *worker_for(struct machine *machine, const struct client *client)
{
    /* What a client is waiting for runs even on a worker whose memory is full. */
    bool is_waiting = client->pending.count == client->stalled;
    struct worker *worker, *best = NULL;
    size_t looks = 4;
    DL_FOREACH2 (machine->workers->ready, worker, ready_next) {
        bool has_room = is_waiting || (!worker->capacity.full && split_fits_worker(machine, client, worker));
        if (!has_room || !worker_suits(machine, worker, client->iteration))
            continue;
        if (!best || worker->capacity.slots > best->capacity.slots)
            best = worker;
        if (!--looks)
            break;
    }
    return best;
}

struct job_peers task_news_of_peers(struct machine *machine, struct task *task)
{
    if (task->peers_as_of == machine->workers->num_changes)
        return (struct job_peers){0};
    task->peers_as_of = machine->workers->num_changes;
    struct job_peers peers = {.have_one_cache = true};
    peers.addresses.items =
        arena_zeroed(&machine->output.arena, HASH_COUNT(machine->workers->by_id), sizeof(char *));
    HASH_EACH (worker, machine->workers->by_id) {
        if (!worker_takes_work(worker) || !worker_suits_job(worker, task->iteration->job))
            continue;
        peers.addresses.items[peers.addresses.count++] = worker->info.address;
        peers.have_one_cache &= worker->info.cache == task->worker->info.cache;
    }
    return peers;
}

uint64_t placement_pause_ms(uint64_t times)
{
    return MIN((uint64_t)FIRST_REMOVAL_MS << MIN(times, 16), LONGEST_REMOVAL_MS);
}

void task_suspend(struct machine *machine, struct task *task, const char *why)
{
    task_set_removed(task, why);
    task->removed_until_ms = machine->now_ms + placement_pause_ms(task->removals++);
    task_save(machine, task);
    note(machine, LOG_LEVEL_WARNING, "a client cannot use worker %s: %s", task->worker->info.address, why);
    wake_at(machine, machine->now_ms + FIRST_REMOVAL_MS);
}

void tasks_tick(struct machine *machine, struct iteration *iteration)
{
    if (!iteration->num_removed_tasks)
        return;
    wake_at(machine, machine->now_ms + FIRST_REMOVAL_MS);
    bool has_no_other = iteration_obstacle(machine, iteration) != NULL;
    struct task *task;
    DL_FOREACH2 (iteration->tasks, task, iteration_next) {
        if (has_no_other)
            task->removed_until_ms = MIN(task->removed_until_ms, machine->now_ms + FIRST_REMOVAL_MS);
        if (task->removed && is_due(machine, task->removed_until_ms)) {
            task_set_removed(task, NULL);
            task_save(machine, task);
        }
    }
}
