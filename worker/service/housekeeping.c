#include "worker/service/housekeeping.h"

#include <malloc.h>

enum {
    HOUSEKEEPING_MS = 500,
    /* A job's plan and the buffers outlast its last task by this much, for the next epoch. */
    LINGER_MS = 1000,
    /* What nobody fetches goes after this long, or after the worker timeout if the dispatcher is away. */
    UNTOUCHED_MS = 60000,
};

static void drop_untouched(const struct control *control, uint64_t now_ms)
{
    bool is_registered = control_is_registered(control);
    uint64_t untouched_ms =
        is_registered ? UNTOUCHED_MS : MIN(control->config.worker_timeout_ms, UNTOUCHED_MS);
    held_blocks_evict(&control->blocks->held, untouched_ms);
    struct local_task *task, *following;
    HASH_ITER (hh, control->blocks->tasks.by_iteration, task, following)
        if (!is_registered && !task->num_blocks && now_ms - task->used_ms >= untouched_ms)
            block_service_end_task(control->blocks, task->info.iteration_id);
}

static void run(void *context)
{
    struct housekeeping *self = context;
    const struct worker_context *worker = self->control->worker;
    uint64_t now_ms = clock_ms();
    drop_untouched(self->control, now_ms);
    held_blocks_report_overdue(&self->control->blocks->held);
    if (self->stuck.call && executor_is_stuck(self->executor, self->stuck.after_ms)) {
        self->stuck.call();
        self->stuck.call = NULL;
    }
    /* A worker that many jobs share may never be idle. */
    if (jobs_expire(self->executor->jobs, now_ms - LINGER_MS)) {
        storage_tidy(worker->storage);
        malloc_trim(0);
    }

    bool has_jobs = self->executor->jobs->by_id;
    if (buffer_trim(has_jobs ? BUFFER_SPARE_MS : LINGER_MS) || has_jobs ||
        storage_is_fetching(worker->storage)) {
        loop_set_timer(worker->loop, &self->timer, clock_ms() + HOUSEKEEPING_MS);
        return;
    }
    executor_free_runners(self->executor);
    cache_sharing_close(self->sharing);
    storage_rest(worker->storage);
    buffer_trim(0);
    malloc_trim(0);
}

void housekeeping_watch(struct housekeeping *self)
{
    if (self->timer.slot ||
        (!self->executor->jobs->by_id && !storage_keeps_for_peers(self->control->worker->storage)))
        return;
    self->timer = (struct loop_timer){.run = run, .context = self};
    loop_set_timer(self->control->worker->loop, &self->timer, clock_ms() + HOUSEKEEPING_MS);
}

void housekeeping_stop(struct housekeeping *self)
{
    loop_set_timer(self->control->worker->loop, &self->timer, NEVER_MS);
}
