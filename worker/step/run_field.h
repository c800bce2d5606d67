/* A deferred field of int32 items that are known as runs. Unless a step reads it, it stays so in the block
 * and on the wire, and only the client writes it out. */
#pragma once

#include "common/data/runs.h"
#include "worker/step/sample.h"

struct run_field {
    struct deferred deferred;
    size_t count;
    struct item_run runs[];
};

/* Adds a vector of that length, as `sample_add` does. The caller fills in its runs. */
struct item_run *run_field_add(feedline_sample *sample, const char *name, int64_t length, size_t num_runs);

/* NULL for any other kind of field. */
const struct run_field *run_field_of(const struct field *field);
