/* Turns samples into the columns of a block. One thread owns a builder, from `begin` to `finish`. */
#pragma once

#include "worker/output/built_block.h"
#include "worker/output/growing_column.h"
#include "worker/step/columns.h"
#include "worker/step/setup.h"

struct block_builder {
    struct built_block *built; /* the caller may fill in its outcome, cost and origins meanwhile */
    uint64_t rows, expected_rows;
    uint64_t likely_rows; /* the caller may say that it has samples for this many */
    uint64_t most_bytes;  /* unless 0, the caller will stop soon after this many */
    bool keeps_runs;      /* the caller may set it, if the block is for a client */
    VEC(struct growing_column) columns;
    json_t *places; /* in `columns`, by name; only a first guess */
    const struct field_set *declared;
};

/* Borrows `declared`, which may be NULL. */
void block_builder_begin(struct block_builder *builder, uint64_t expected_rows,
                         const struct field_set *declared);

/* For a huge record. From now on the block takes memory only as it is filled, which is slower. */
void block_builder_expect_huge(struct block_builder *builder);

/* Renders deferred fields in place. A failure leaves the rows as they were. */
MUST_USE feedline_status block_builder_append(struct block_builder *builder, feedline_sample *sample,
                                              feedline_error *error);

/* Likewise. */
MUST_USE feedline_status block_builder_append_columns(struct block_builder *builder,
                                                      const feedline_columns *columns, feedline_error *error);

/* The rows since the last call, if there are any, are one batch. */
void block_builder_end_batch(struct block_builder *builder);

/* The bytes of the rows so far. */
uint64_t block_builder_size(const struct block_builder *builder);

/* Keeps only the first rows. */
void block_builder_truncate(struct block_builder *builder, uint64_t rows);

/* Ends the builder. The caller releases the block. */
struct built_block *block_builder_finish(struct block_builder *builder);
