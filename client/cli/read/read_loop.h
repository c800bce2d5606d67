/* The loop of `feedline read`: from a loader to stdout. */
#pragma once

#include <feedline/client.h>

#include "common/base/error.h"

enum read_format { FORMAT_SUMMARY, FORMAT_JSONL, FORMAT_DIGEST };

struct read_loop_options {
    int format;
    uint64_t take;
    double step_time;
    const char *checkpoint; /* a path, or NULL */
    bool remix;
};

/* An interrupt, and a stdout that nobody reads any more, end it early but are no failures. */
MUST_USE feedline_status read_loop_run(const feedline_loader_options *loader_options,
                                       const struct read_loop_options *options, feedline_error *error);
