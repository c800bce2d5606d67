/* Copies some of a built block's rows into a block of their own, column by column. Any thread may call. */
#pragma once

#include "worker/output/built_block.h"

/* `ranges` are pairs of a first row and a count, all within the block. If it `moves` them, they give their
 * pages back as they are copied, and nobody may read them again. The caller releases the result. */
MUST_USE feedline_status gather_rows(struct built_block *original, const u64_list *ranges, bool moves,
                                     struct built_block **gathered, feedline_error *error);

/* Adds the traits of some rows, which come after `before` others. The kinds are borrowed. */
void gather_traits(const struct column *column, uint64_t first, uint64_t rows, uint64_t before,
                   trait_run_list *runs);

/* Where a row begins in a built block's column. It may be one past the last. */
static inline uint64_t column_offset(const struct block *block, const struct column *column, uint64_t row)
{
    if (!column->layout)
        return row * column->row_size;
    return row < block->rows ? column_layout(column, row)[LAYOUT_OFFSET] : column->size;
}
