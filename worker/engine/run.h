/* Computes a split: a pure function from a plan, a seed, an epoch and a range of positions to a block. */
#pragma once

#include "worker/engine/plan.h"
#include "worker/engine/product.h"

/* Memory that one thread at a time uses for split after split. */
struct runner;

struct runner *runner_new(void);
void runner_free(struct runner *runner);

/* Records that are already at hand, as a stream's are. Positions count them from 0. */
struct supply {
    void *context;
    /* Returns the record's identity, from which its draws come. */
    uint64_t (*fill)(void *context, uint64_t position, feedline_sample *sample);
    void (*describe)(void *context, uint64_t position, char *text, size_t size);
};

struct run_request {
    struct plan *plan;
    uint64_t seed, epoch;
    struct split split;
    const atomic_bool *cancelled;
    uint64_t enough_bytes; /* for `run_samples`: unless 0, it stops early once the samples have this many */
    const struct supply *supply; /* in place of the source, or NULL */
};

/* A fault that any worker would meet is no failure here: it is part of the product, after the rows that
 * came before it. Only FEEDLINE_CANCELLED and FEEDLINE_UNAVAILABLE leave no product. */
MUST_USE feedline_status run_split(struct runner *runner, const struct run_request *request,
                                   struct product **product, feedline_error *error);

/* Tells storage that the split's first records will soon be read. It may block. */
void run_prefetch(struct runner *runner, const struct run_request *request);

/* For `write_chunks`. The first is `run_split` without that step, and tells how many positions it has `done`.
 * The second ends a product as `run_split` does, after the work on it gave `status`. */
MUST_USE feedline_status run_samples(struct runner *runner, const struct run_request *request,
                                     struct product **product, uint64_t *done, feedline_error *error);
MUST_USE feedline_status run_conclude(feedline_status status, struct product **product,
                                      const feedline_error *error);
