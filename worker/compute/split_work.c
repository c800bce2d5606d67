#include "worker/compute/split_work.h"

#include "worker/compute/prefetch.h"
#include "worker/snapshot/write_chunks.h"

static feedline_status run_within_limit(struct split_work *self, struct runner *runner, feedline_error *error)
{
    struct run_request *request = &self->request;
    if (request->plan->write_chunks)
        return write_chunks_run(runner, request, &self->built, error);
    uint64_t done;
    request->enough_bytes = request->split.most_bytes;
    TRY(run_samples(runner, request, &self->built, &done, error));
    if (done == request->split.count || self->built->outcome.fault.status)
        return FEEDLINE_OK;
    self->outgrown = (struct split_report){
        .rows = self->built->outcome.rows, .bytes = block_size(&self->built->block), .outgrown_after = done};
    built_block_release(self->built);
    self->built = NULL;
    return FAIL(error, FEEDLINE_UNAVAILABLE, "the split has outgrown its estimate, and is being cut up");
}

static void compute(struct job_work *work)
{
    struct split_work *self = CONTAINER_OF(work, struct split_work, work);
    work->executor->started_until_ns = self->submitted_ns;
    feedline_status status = executor_prepare(work, &self->request);
    if (status != FEEDLINE_OK) {
        self->built = status == FEEDLINE_UNAVAILABLE ? NULL : built_block_of_fault(&work->error);
        return;
    }
    struct runner *runner = executor_take_runner(work->executor);
    uint64_t started_ns = clock_ns();
    self->started_ns = started_ns;
    self->queued_ns = started_ns - self->submitted_ns;
    work->error.status = run_within_limit(self, runner, &work->error);
    self->elapsed_ns = clock_ns() - started_ns + 1;
    if (work->error.status == FEEDLINE_OK)
        work->job->is_warm = true;
    executor_return_runner(work->executor, runner);
}

void split_work_start(struct split_work *self, struct executor *executor, const struct task_info *task,
                      const struct split *split)
{
    struct run_request request = {.epoch = task->epoch, .split = *split};
    self->work.compute = compute;
    self->reservation = (struct reservation){.reservations = &executor->reservations,
                                             .memory = executor->worker->info.memory,
                                             .cancelled = &self->work.cancelled};
    self->request = request;
    self->request.reservation = &self->reservation;
    self->submitted_ns = clock_ns();
    executor_submit(executor, &self->work, task->job_id);
    prefetch_start(executor, task->job_id, &request, self->submitted_ns);
}
