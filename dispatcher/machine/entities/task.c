#include "dispatcher/machine/entities/task.h"

struct task_row task_to_row(const struct task *task)
{
    return (struct task_row){.id = task->id,
                             .iteration_id = task->key.iteration_id,
                             .worker_id = task->key.worker_id,
                             .removed = task->removed ? task->removed : ""};
}

void task_save(struct machine *machine, const struct task *task)
{
    struct task_row row = task_to_row(task);
    save_row(machine, TABLE_TASKS, &row);
}

struct task *task_find(const struct machine *machine, const struct iteration *iteration,
                       const struct worker *worker)
{
    struct task *task;
    struct task_key key = {.iteration_id = iteration->id, .worker_id = worker->info.id};
    HASH_FIND(hh, machine->tasks, &key, sizeof key, task);
    return task;
}

static struct task *add_task(struct machine *machine, uint64_t id, struct iteration *iteration,
                             struct worker *worker)
{
    struct task *task = NEW(struct task);
    *task = (struct task){.id = id,
                          .key = {.iteration_id = iteration->id, .worker_id = worker->info.id},
                          .iteration = iteration,
                          .worker = worker};
    HASH_ADD(hh, machine->tasks, key, sizeof task->key, task);
    DL_APPEND2(iteration->tasks, task, iteration_prev, iteration_next);
    DL_APPEND2(worker->tasks, task, worker_prev, worker_next);
    return task;
}

void task_set_removed(struct task *task, const char *why)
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
    task_set_removed(add_task(machine, row->id, iteration, worker), *row->removed ? row->removed : NULL);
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

struct task *task_ensure(struct machine *machine, struct iteration *iteration, struct worker *worker)
{
    struct task *task = task_find(machine, iteration, worker);
    if (task)
        return task;
    task_save(machine, task = add_task(machine, new_id(machine), iteration, worker));
    compare_codecs(iteration, worker);
    return task;
}

void task_end(struct machine *machine, struct task *task)
{
    VEC_PUSH(&task->worker->ended, task->key.iteration_id);
    worker_changed(machine, task->worker);
    delete_row(machine, TABLE_TASKS, task->id);
    task_set_removed(task, NULL);
    DL_DELETE2(task->iteration->tasks, task, iteration_prev, iteration_next);
    DL_DELETE2(task->worker->tasks, task, worker_prev, worker_next);
    HASH_DEL(machine->tasks, task);
    free(task);
}
