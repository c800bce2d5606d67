/* Asking slow storage for a split's first records while the split waits for a thread. Otherwise each split
 * would begin by waiting out a request. That too may block, so it has a thread of its own. */
#include "worker/service/service.h"

struct scout {
    struct work work;
    struct run_request request;
    uint64_t submitted_ns; /* when its split was */
};

static void compute(struct work *work)
{
    struct scout *scout = CONTAINER_OF(work, struct scout, work);
    if (job_plan(work->job, &scout->request.plan, &work->error) != FEEDLINE_OK ||
        work->worker->started_until_ns >= scout->submitted_ns)
        return;
    scout->request.seed = work->job->seed;
    struct runner *runner = borrow_runner(work->worker);
    run_prefetch(runner, &scout->request);
    return_runner(work->worker, runner);
}

static void finish(struct work *work)
{
    free(CONTAINER_OF(work, struct scout, work));
}

void scout_start(feedline_worker *worker, const struct task_info *task, const struct split *split,
                 uint64_t submitted_ns)
{
    feedline_error error;
    if (!storage_is_slow(worker->storage) ||
        (!worker->scouts && pool_start(&(struct pool_options){1, "none"}, &worker->scouts, &error)))
        return;
    struct scout *scout = NEW(struct scout);
    scout->work = (struct work){.pool = worker->scouts, .compute = compute, .finish = finish};
    scout->request = (struct run_request){.epoch = task->epoch, .split = *split};
    scout->submitted_ns = submitted_ns;
    work_submit(worker, &scout->work, task->job_id);
}
