/* Tasks, and giving back what is no longer used. */
#include <malloc.h>

#include "worker/service/service.h"

enum {
    HOUSEKEEPING_MS = 500,
    /* A job's plan and the buffers outlast its last task by this much, for the next epoch. */
    LINGER_MS = 1000,
    /* What nobody fetches goes after this long, or after the worker timeout if the dispatcher is away. */
    UNTOUCHED_MS = 60000,
};

struct task *task_ensure(feedline_worker *worker, const struct task_info *info)
{
    struct task *task;
    HASH_FIND(hh, worker->tasks, &info->iteration_id, sizeof info->iteration_id, task);
    if (!task) {
        task = NEW(struct task);
        *task = (struct task){info->iteration_id, info->epoch, job_acquire(worker, info->job_id)};
        HASH_ADD(hh, worker->tasks, iteration_id, sizeof task->iteration_id, task);
        housekeeping_start(worker);
    }
    task->used_ms = clock_ms();
    return task;
}

void task_end(feedline_worker *worker, uint64_t iteration_id)
{
    struct task *task;
    HASH_FIND(hh, worker->tasks, &iteration_id, sizeof iteration_id, task);
    if (!task)
        return;
    blocks_drop_task(worker, task);
    streams_drop_task(worker->streams, iteration_id);
    HASH_DEL(worker->tasks, task);
    job_release(task->job);
    free(task);
}

void housekeeping_start(feedline_worker *worker)
{
    if (!worker->housekeeping.slot && !worker->stopped)
        loop_set_timer(worker->loop, &worker->housekeeping, clock_ms() + HOUSEKEEPING_MS);
}

void housekeeping_rest(feedline_worker *worker)
{
    LOCK(&worker->lock);
    VEC_EACH (runner, &worker->idle_runners)
        runner_free(*runner);
    VEC_FREE(&worker->idle_runners);
}

void housekeeping_run(void *context)
{
    feedline_worker *worker = context;
    uint64_t now_ms = clock_ms();
    uint64_t untouched_ms =
        worker->registered ? UNTOUCHED_MS : MIN(worker->config.worker_timeout_ms, UNTOUCHED_MS);
    blocks_evict(worker, untouched_ms);
    struct task *task, *following;
    HASH_ITER (hh, worker->tasks, task, following)
        if (!worker->registered && !task->num_blocks && now_ms - task->used_ms >= untouched_ms)
            task_end(worker, task->iteration_id);
    /* A worker that many jobs share may never be idle. */
    if (jobs_expire(worker, now_ms - LINGER_MS)) {
        storage_tidy(worker->storage);
        malloc_trim(0);
    }

    if (buffer_trim(LINGER_MS) || worker->jobs || storage_is_fetching(worker->storage)) {
        housekeeping_start(worker);
        return;
    }
    housekeeping_rest(worker);
    peers_close(worker->peers);
    storage_rest(worker->storage);
    buffer_trim(0);
    malloc_trim(0);
}
