/* Which of a table's row groups a worker will soon need, so that it can decode them early. Any thread may
 * call. */
#pragma once

#include "worker/engine/runner.h"

enum { MOST_COMING_GROUPS = 64 };

struct coming_group {
    struct table *table;
    uint64_t shard;
    bool is_shuffled;
    uint64_t bytes; /* that decoding it takes; 0 if there is nothing to do */
};

/* The most urgent comes first. */
struct coming_groups {
    struct coming_group items[MOST_COMING_GROUPS];
    size_t count;
};

/* For a split that begins `gap` positions after the one that the worker was given before. There are none
 * unless all of the plan's sources are tables, and none for a split that has killed a worker. */
void coming_groups_find(const struct run_request *request, uint64_t gap, struct coming_groups *coming);

/* In file order all of a host's workers want the same group. Those who would only wait decode the next ones,
 * and on their own threads, so that they keep to --threads and to a jobserver. */
void coming_groups_decode_meanwhile(const struct run_request *request, const feedline_rows *awaited);
