/* The decoded row groups of a table, or of one band of a wide one's fields, as one job on one worker knows
 * them. Any thread may call. */
#pragma once

#include <pthread.h>

#include "worker/step/listing.h"
#include "worker/table/decoding.h"

struct row_group {
    size_t file;
    uint64_t number; /* among that file's */
    uint64_t rows;
};

struct row_groups {
    struct table_band band;
    const feedline_listing *listing;
    struct row_format format;
    storage_key key; /* of the settings and fields */
    const struct row_group *items;
    atomic_bool *is_measured; /* for each */
    uint64_t sharers;         /* how many sources and bands may be using the cache at once */
    bool moves_on;            /* as in `table_options` */

    _Atomic uint64_t row_bytes; /* an estimate, or 0 */
    pthread_mutex_t lock;
    uint64_t measured_rows, measured_bytes, least_row_bytes;
    bool may_pause;
    struct decoding *paused; /* after a share that ended within its group */
};

/* About how many rows the cache has room for. */
uint64_t groups_fit(struct row_groups *groups);

enum derived_state groups_state(struct row_groups *groups, const struct group_share *share);

/* Decodes the share unless the cache has it. FEEDLINE_AGAIN if it turns out too large: `groups_fit` is then
 * smaller. */
MUST_USE feedline_status groups_take(struct row_groups *groups, const struct group_share *share,
                                     bool is_shuffled, struct derived **entry, feedline_error *error);
