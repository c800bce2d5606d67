/* Reading any rows of a source that has a `table`. Its row groups can only be decoded from their start, so
 * each is decoded once on a host, into the cache, and rows are read from there. Any thread may read. */
#pragma once

#include "worker/step/columns.h"
#include "worker/step/listing.h"
#include "worker/step/rows.h"
#include "worker/step/setup.h"

/* All of it is borrowed for the table's life. */
struct table_options {
    const feedline_source *source;
    void *state;
    const feedline_listing *listing;
    const struct declared_field *fields; /* those to decode */
    size_t num_fields;
    uint64_t sharers; /* how many sources the pipeline has */
    bool moves_on;    /* its order is done with some groups before it comes to others */
};

struct table;

MUST_USE feedline_status table_create(const struct table_options *options, struct table **table,
                                      feedline_error *error);
void table_destroy(struct table *table); /* NULL is fine. The source's state must outlive it. */

/* In the listing. */
size_t table_file_of(const struct table *table, uint64_t shard);

uint64_t table_rows_in(const struct table *table, uint64_t shard);

/* ---- Decoding a group before its rows are read, so that no reader has to wait for it ---- */

/* How many rows may be decoded early without pushing out those that are being read. */
uint64_t table_rows_ahead(struct table *table);
/* Whether another is decoding the first row's group, while nothing here decodes ahead in the background. */
bool table_would_wait(struct table *table, const feedline_rows *rows);
/* About how much memory it would take to decode the first row's group. 0 if that is done, under way or has
 * failed, or if the group is read in parts. */
uint64_t table_cost_ahead(struct table *table, const feedline_rows *rows);
/* A failure is left for whoever reads the rows to find again. */
void table_decode_ahead(struct table *table, uint64_t shard, bool is_shuffled, bool is_in_background);

/* As a source's `read_rows`. It fails for rows of more than `room` bytes. Else a single row's fault is its
 * own. */
MUST_USE feedline_status table_read(struct table *table, const feedline_rows *rows, uint64_t room,
                                    feedline_columns *columns, feedline_error *error);
