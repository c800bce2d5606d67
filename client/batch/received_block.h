/* A block that a worker sent, kept alive by the elements that point into it. Any thread may release it. */
#pragma once

#include <stdatomic.h>

#include "common/data/block.h"

struct received_block {
    struct block block;
    struct split_outcome outcome;
    uint64_t bytes;
    feedline_parcel *parcel;
    struct arena arena;
    struct buffer *expanded;
    atomic_size_t references;
};

/* Consecutive rows of one block. */
struct block_span {
    struct received_block *received;
    uint64_t first, count;
};

typedef VEC(struct block_span) span_vec;

/* Takes the parcel, also if it is malformed. */
MUST_USE feedline_status received_block_unpack(feedline_parcel *parcel, struct received_block **received,
                                               feedline_error *error);

static inline struct received_block *received_block_retain(struct received_block *received)
{
    atomic_fetch_add_explicit(&received->references, 1, memory_order_relaxed);
    return received;
}

void received_block_release(struct received_block *received); /* NULL is fine */

uint64_t spans_count_rows(const span_vec *spans);
/* Releases each one's block, and empties the vector. */
void spans_clear(span_vec *spans);
