#include "worker/blocks/tasks.h"

struct local_task *task_find(const struct local_tasks *tasks, uint64_t iteration_id)
{
    struct local_task *task;
    HASH_FIND(hh, tasks->by_iteration, &iteration_id, sizeof iteration_id, task);
    return task;
}

struct local_task *task_ensure(struct local_tasks *tasks, const struct task_info *info)
{
    struct local_task *task = task_find(tasks, info->iteration_id);
    if (!task) {
        task = NEW(struct local_task);
        *task = (struct local_task){.info = *info, .job = job_acquire(tasks->jobs, info->job_id)};
        task->job->num_tasks++;
        HASH_ADD(hh, tasks->by_iteration, info.iteration_id, sizeof info->iteration_id, task);
    }
    task->used_ms = clock_ms();
    return task;
}

void task_remove(struct local_tasks *tasks, struct local_task *task)
{
    HASH_DEL(tasks->by_iteration, task);
    task->job->num_tasks--;
    job_release(task->job);
    free(task);
}
