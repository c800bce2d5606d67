/* A block that this worker has built, with its memory and its split's outcome. Once the thread that built it
 * has passed it on it never changes, except as `gather_rows` says, and any thread may hold it. */
#pragma once

#include "common/data/block.h"
#include "common/data/buffer.h"
#include "schema/control.h"

struct built_block {
    atomic_uint references;
    struct block block;      /* it owns the columns' layouts and traits */
    struct buffer **buffers; /* for each column; NULL if that has no data */
    struct split_outcome outcome;
    struct split_cost cost;
    VEC(uint32_t) origins;             /* what `outcome.origins` points to */
    u64_list batch_ends, part_tallies; /* likewise */
    size_t bytes;                      /* of memory held */
    bool is_huge; /* its memory is not worth using again, and so is not kept while a client maps it */
    struct built_block *original; /* a copy of a huge block's rows holds that, which shows that it is out */
    struct arena arena;
};

/* Both have no rows. */
struct built_block *built_block_new(void);
struct built_block *built_block_of_fault(const feedline_error *error);

/* Notes how the work on the block ended. A fault that any worker would meet is no failure: it becomes part of
 * the block, after the rows that came before it. FEEDLINE_CANCELLED and FEEDLINE_UNAVAILABLE are returned,
 * and leave NULL. */
MUST_USE feedline_status built_block_conclude(struct built_block **built, feedline_status status,
                                              const feedline_error *error);

struct built_block *built_block_retain(struct built_block *built);
void built_block_release(struct built_block *built); /* NULL is fine */

/* Adds to the outcome's. Borrows the advice. */
void built_block_add_padding(struct built_block *built, const struct padding *padding);
