/* The jobs that this worker has work for, and their plans, which it builds from what the dispatcher knows.
 * The loop's thread owns the table. Whoever has acquired a job may ask for its plan from any other thread. */
#pragma once

#include <uthash.h>

#include "worker/compute/context.h"
#include "worker/engine/plan/plan.h"
#include "worker/storage/remote/peer_ring.h"

struct loaded_job {
    uint64_t id;
    const struct worker_context *worker;
    uint64_t references, idle_ms;
    uint64_t num_tasks;    /* its iterations that this worker has a part in */
    atomic_bool is_warm;   /* a thread has finished one of its splits */
    uint64_t latest_start; /* of the split that was last prefetched */
    struct peer_ring ring;
    UT_hash_handle hh;

    pthread_mutex_t lock; /* over the rest, which the first thread to need it fills in */
    struct plan *plan;
    uint64_t seed;
    struct arena arena;
};

struct loaded_jobs {
    const struct worker_context *worker;
    struct loaded_job *by_id;
};

struct loaded_job *job_acquire(struct loaded_jobs *jobs, uint64_t id);
void job_release(struct loaded_job *job);
/* Takes what the lease says of the other workers. */
void job_note_lease(struct loaded_job *job, const struct lease *lease);
/* Frees the jobs that nothing has used since then, and says whether there were any. */
bool jobs_expire(struct loaded_jobs *jobs, uint64_t since_ms);

/* The job's plan, with its files as the dispatcher has pinned them. */
MUST_USE feedline_status job_plan(struct loaded_job *job, struct plan **plan, feedline_error *error);
/* A plan with the files as they are now, which the caller frees. */
MUST_USE feedline_status job_plan_afresh(struct loaded_job *job, struct plan **plan, feedline_error *error);
