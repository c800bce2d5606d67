/* Computing one split on a compute thread. Call from the loop's thread. */
#pragma once

#include "worker/compute/executor.h"

/* Set `work.finish`, and zero the rest. */
struct split_work {
    struct job_work work;
    struct run_request request;
    struct reservation reservation; /* for `finish` to settle */
    uint64_t submitted_ns, queued_ns, elapsed_ns;
    _Atomic uint64_t started_ns;  /* once its job is loaded and it runs */
    struct split_report outgrown; /* if it was given up for its size: the rows, bytes and positions by then */
    struct built_block *built; /* for `finish` to take; NULL if it was cancelled, or should be tried again */
};

void split_work_start(struct split_work *self, struct executor *executor, const struct task_info *task,
                      const struct split *split);
