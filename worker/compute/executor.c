#include "worker/compute/executor.h"

#include <utlist.h>

/* A new thread has to fault in its stack and its allocators' pages. */
enum { THREAD_LINGER_MS = 2000 };
enum { WARMING_UP_TIMES_AS_LONG = 30 };

bool executor_open_lane(struct executor *executor, enum lane lane, unsigned threads)
{
    struct thread_pool_options options = {
        .threads = threads, .jobserver = "none", .resize_debounce_ms = THREAD_LINGER_MS};
    feedline_error ignored;
    return executor->pools[lane] ||
           thread_pool_start(&options, &executor->pools[lane], &ignored) == FEEDLINE_OK;
}

static void finish(void *context)
{
    struct job_work *work = context;
    struct loaded_job *job = work->job;
    DL_DELETE(work->executor->unfinished, work);
    work->executor->num_unfinished[work->lane]--;
    work->finish(work);
    job_release(job);
}

static void run(struct thread_pool_item *item)
{
    struct job_work *work = CONTAINER_OF(item, struct job_work, item);
    work->compute(work);
    loop_post(work->executor->worker->loop, finish, work);
}

void executor_submit(struct executor *executor, struct job_work *work, uint64_t job_id)
{
    work->item.run = run;
    work->executor = executor;
    work->job = job_acquire(executor->jobs, job_id);
    DL_APPEND(executor->unfinished, work);
    executor->num_unfinished[work->lane]++;
    thread_pool_submit(executor->pools[work->lane], &work->item);
}

void executor_cancel(struct job_work *work)
{
    if (atomic_exchange(&work->cancelled, true))
        return;
    work->cancelled_ms = clock_ms();
    if (!thread_pool_cancel(work->executor->pools[work->lane], &work->item))
        return;
    error_set(&work->error, FEEDLINE_CANCELLED, "the work was cancelled");
    loop_post(work->executor->worker->loop, finish, work);
}

void executor_cancel_all(struct executor *executor)
{
    struct job_work *work;
    DL_FOREACH (executor->unfinished, work)
        executor_cancel(work);
}

static bool is_abandoned(const struct job_work *work, uint64_t for_ms)
{
    return work->lane == LANE_COMPUTE && work->cancelled && clock_ms() - work->cancelled_ms >= for_ms;
}

uint64_t executor_count_abandoned(const struct executor *executor, uint64_t for_ms)
{
    uint64_t count = 0;
    const struct job_work *work;
    DL_FOREACH (executor->unfinished, work)
        count += is_abandoned(work, for_ms);
    return count;
}

/* A job's first split may spend a minute on imports, while a worker that has done them overtakes it. A new
 * process would only meet the same end. */
bool executor_is_stuck(const struct executor *executor, uint64_t after_ms)
{
    const struct job_work *work;
    DL_FOREACH (executor->unfinished, work) {
        bool is_warming_up = work->job->num_tasks && !work->job->is_warm;
        if (is_abandoned(work, after_ms * (is_warming_up ? WARMING_UP_TIMES_AS_LONG : 1)))
            return true;
    }
    return false;
}

void executor_stop(struct executor *executor)
{
    for (enum lane lane = 0; lane < NUM_LANES; lane++)
        if (executor->pools[lane])
            thread_pool_stop(executor->pools[lane]);
}

feedline_status executor_prepare(struct job_work *work, struct run_request *request)
{
    TRY(job_plan(work->job, &request->plan, &work->error));
    request->seed = work->job->seed;
    request->cancelled = &work->cancelled;
    return FEEDLINE_OK;
}

struct runner *executor_take_runner(struct executor *executor)
{
    LOCK(&executor->lock);
    return executor->idle_runners.count ? executor->idle_runners.items[--executor->idle_runners.count]
                                        : runner_new();
}

void executor_return_runner(struct executor *executor, struct runner *runner)
{
    LOCK(&executor->lock);
    VEC_PUSH(&executor->idle_runners, runner);
}

void executor_free_runners(struct executor *executor)
{
    LOCK(&executor->lock);
    VEC_EACH (runner, &executor->idle_runners)
        runner_free(*runner);
    VEC_FREE(&executor->idle_runners);
}
