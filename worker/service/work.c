/* The way from the loop to a compute thread and back. */
#include "worker/service/service.h"

static void finish(void *context)
{
    struct work *work = context;
    feedline_worker *worker = work->worker;
    struct job *job = work->job;
    DL_DELETE(worker->works, work);
    worker->num_works -= work->pool == worker->pool;
    worker->num_scans -= work->pool == worker->scanners;
    work->finish(work);
    job_release(job);
}

static void run(struct pool_job *queued)
{
    struct work *work = CONTAINER_OF(queued, struct work, queued);
    work->compute(work);
    loop_post(work->worker->loop, finish, work);
}

void work_submit(feedline_worker *worker, struct work *work, uint64_t job_id)
{
    work->queued.run = run;
    work->worker = worker;
    work->job = job_acquire(worker, job_id);
    DL_APPEND(worker->works, work);
    work->pool = work->pool ? work->pool : worker->pool;
    worker->num_works += work->pool == worker->pool;
    worker->num_scans += work->pool == worker->scanners;
    pool_submit(work->pool, &work->queued);
}

void work_cancel(struct work *work)
{
    if (atomic_exchange(&work->cancelled, true) || !pool_cancel(work->pool, &work->queued))
        return;
    error_set(&work->error, FEEDLINE_CANCELLED, "the work was cancelled");
    loop_post(work->worker->loop, finish, work);
}
