/* The way from the loop to another thread and back. Call from the loop's thread unless a comment says
 * otherwise. A thread that computes touches only its `job_work` and that work's job. */
#pragma once

#include "worker/compute/jobs.h"
#include "worker/compute/thread_pool.h"
#include "worker/engine/runner.h"

/* Each lane has its own threads, so that work which mostly waits holds up no split. */
enum lane { LANE_COMPUTE, LANE_SCAN, LANE_PREFETCH, LANE_DECODE, LANE_GATHER, NUM_LANES };

/* The submitter embeds it, and sets the first three. `compute` runs in the lane, then `finish` on the loop.
 */
struct job_work {
    enum lane lane;
    void (*compute)(struct job_work *work);
    void (*finish)(struct job_work *work);

    struct executor *executor;
    struct loaded_job *job;
    atomic_bool cancelled;
    uint64_t cancelled_ms;
    feedline_error error; /* its status stays FEEDLINE_OK unless it failed */
    struct thread_pool_item item;
    struct job_work *prev, *next;
};

struct executor {
    const struct worker_context *worker;
    struct loaded_jobs *jobs;
    struct thread_pool *pools[NUM_LANES]; /* NULL until the lane is opened */
    struct job_work *unfinished;
    uint64_t num_unfinished[NUM_LANES];
    uint64_t decoding_bytes;           /* expected of the work in LANE_DECODE */
    _Atomic uint64_t started_until_ns; /* splits that were submitted by then have left the queue */
    struct reservations reservations;

    pthread_mutex_t lock;
    VEC(struct runner *) idle_runners;
};

/* Starts the lane's threads, unless it has them. It says whether it has. For a lane with no jobserver. */
bool executor_open_lane(struct executor *executor, enum lane lane, unsigned threads);
void executor_submit(struct executor *executor, struct job_work *work, uint64_t job_id);
/* `finish` still runs, later, with FEEDLINE_CANCELLED or with what was computed. */
void executor_cancel(struct job_work *work);
void executor_cancel_all(struct executor *executor);
/* How many compute threads are still in work that was cancelled at least this long ago. */
uint64_t executor_count_abandoned(const struct executor *executor, uint64_t for_ms);
/* Whether any is. A running job's first work gets longer. */
bool executor_is_stuck(const struct executor *executor, uint64_t after_ms);
/* From another thread, once all is cancelled. Waits for the lanes' threads. */
void executor_stop(struct executor *executor);

/* In `compute`: fills in the request's plan, seed and `cancelled`. A failure is also in `work->error`. */
MUST_USE feedline_status executor_prepare(struct job_work *work, struct run_request *request);

/* Any thread. */
struct runner *executor_take_runner(struct executor *executor);
void executor_return_runner(struct executor *executor, struct runner *runner);
void executor_free_runners(struct executor *executor);
