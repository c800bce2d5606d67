/* Tasks: which workers take part in an iteration, which may, and which a client has found unreachable. */
#include "dispatcher/machine/state.h"

/* A removed worker is tried again, ever more rarely: the fault may have passed, or it may be the only one. */
enum { FIRST_REMOVAL_MS = 1000, LONGEST_REMOVAL_MS = 300000 };

struct task_row task_to_row(const struct task *task)
{
    return (struct task_row){task->id, task->key.iteration_id, task->key.worker_id,
                             task->removed ? task->removed : ""};
}

static void save(struct machine *machine, const struct task *task)
{
    struct task_row row = task_to_row(task);
    save_row(machine, TABLE_TASKS, &row);
}

struct task *task_find(const struct machine *machine, const struct iteration *iteration,
                       const struct worker *worker)
{
    struct task *task;
    struct task_key key = {iteration->id, worker->info.id};
    HASH_FIND(hh, machine->tasks, &key, sizeof key, task);
    return task;
}

static struct task *add_task(struct machine *machine, uint64_t id, struct iteration *iteration,
                             struct worker *worker)
{
    struct task *task = NEW(struct task);
    *task = (struct task){
        .id = id, .key = {iteration->id, worker->info.id}, .iteration = iteration, .worker = worker};
    HASH_ADD(hh, machine->tasks, key, sizeof task->key, task);
    DL_APPEND2(iteration->tasks, task, iteration_prev, iteration_next);
    DL_APPEND2(worker->tasks, task, worker_prev, worker_next);
    return task;
}

static void set_removed(struct task *task, const char *why)
{
    task->iteration->num_removed_tasks += (uint64_t)((why != NULL) - (task->removed != NULL));
    free(task->removed);
    task->removed = why ? xstrdup(why) : NULL;
}

bool restore_tasks(struct machine *machine, const struct task_row *row)
{
    struct iteration *iteration = iteration_find(machine, row->iteration_id);
    struct worker *worker = worker_find(machine, row->worker_id);
    if (!iteration || !worker || task_find(machine, iteration, worker))
        return false;
    set_removed(add_task(machine, row->id, iteration, worker), *row->removed ? row->removed : NULL);
    return true;
}

static void compare_codecs(struct iteration *iteration, const struct worker *worker)
{
    if (!iteration->codecs)
        iteration->codecs = xstrdup(worker->info.codecs);
    if (iteration->warning || text_equal(iteration->codecs, worker->info.codecs) ||
        !strstr(iteration->job->dataset->pipeline.canonical, "\"decode_image\""))
        return;
    iteration->warning = xformat("pixels may depend on the worker: %s has %s, and another has %s",
                                 worker->info.address, worker->info.codecs, iteration->codecs);
}

void task_ensure(struct machine *machine, struct iteration *iteration, struct worker *worker)
{
    if (task_find(machine, iteration, worker))
        return;
    save(machine, add_task(machine, new_id(machine), iteration, worker));
    compare_codecs(iteration, worker);
}

void task_end(struct machine *machine, struct task *task)
{
    VEC_PUSH(&task->worker->ended, task->key.iteration_id);
    worker_touch(machine, task->worker);
    delete_row(machine, TABLE_TASKS, task->id);
    set_removed(task, NULL);
    DL_DELETE2(task->iteration->tasks, task, iteration_prev, iteration_next);
    DL_DELETE2(task->worker->tasks, task, worker_prev, worker_next);
    HASH_DEL(machine->tasks, task);
    free(task);
}

static const char *first_lacking(const text_list *has, const text_list *needs)
{
    VEC_EACH (need, needs)
        if (!text_is_among(*need, has->items, has->count))
            return *need;
    return NULL;
}

bool worker_suits_job(const struct worker *worker, const struct job *job)
{
    return !first_lacking(&worker->info.tags, &job->settings.worker_tags) &&
           !first_lacking(&worker->info.offers, &job->dataset->pipeline.foreign);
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
    const char *tag = NULL, *name = NULL, *removed = NULL;
    HASH_EACH (worker, machine->workers) {
        if (!worker->link || worker->state != WORKER_ALIVE)
            continue;
        const char *lacking;
        if ((lacking = first_lacking(&worker->info.tags, &job->settings.worker_tags)))
            tag = lacking;
        else if ((lacking = first_lacking(&worker->info.offers, &job->dataset->pipeline.foreign)))
            name = lacking;
        else if (!(removed = why_removed(machine, worker, iteration)))
            return NULL;
    }
    struct arena *arena = &machine->outbox.arena;
    if (removed)
        return arena_format(arena, "no worker can be used: %s", removed);
    if (name)
        return arena_format(arena, "no worker offers the source or operator \"%s\"", name);
    if (tag)
        return arena_format(arena, "no worker has the tag \"%s\"", tag);
    return "no worker is registered with the dispatcher";
}

void on_MAYBE_REMOVE_TASK(struct machine *machine, struct rpc_ticket ticket,
                          const struct remove_task_request *request)
{
    struct client *client = client_calling(machine, ticket, request->client_id);
    if (!client)
        return;
    struct worker *worker = worker_find(machine, request->worker_id);
    struct task *task = worker ? task_find(machine, client->iteration, worker) : NULL;
    if (task && !task->removed) {
        set_removed(task, *request->reason ? request->reason : "a client cannot reach it");
        uint64_t pause_ms = MIN((uint64_t)FIRST_REMOVAL_MS << MIN(task->removals, 16), LONGEST_REMOVAL_MS);
        task->removals++;
        task->removed_until_ms = machine->now_ms + pause_ms;
        save(machine, task);
        note(machine, LOG_LEVEL_WARNING, "a client cannot use worker %s: %s", worker->info.address,
             task->removed);
        units_take_back(machine, worker, client->iteration, false);
        wake_at(machine, machine->now_ms + FIRST_REMOVAL_MS);
    }
    answer(machine, ticket, NULL);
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
            set_removed(task, NULL);
            save(machine, task);
        }
    }
}
