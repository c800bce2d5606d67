/* A block: samples in columns. This is the view that workers and clients share; it owns nothing.
 *
 * In a uniform column every row has one shape, and the rows lie end to end. Otherwise the column is
 * varied, and its layout gives each row 2 + rank numbers: an offset (a multiple of 8), a size or ABSENT,
 * and a shape. A row that is an array of n strings begins with its n + 1 offsets. Fields that share a name
 * but not a dtype and rank are different columns.
 *
 * In a varied int32 column that `has_runs`, a row that is smaller than its shape calls for is an array of
 * `struct item_run`. Only workers see those: `block_decode` writes them out. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/memory.h"
#include "common/data/buffer.h"
#include "common/data/tensor.h"
#include "schema/data.h"

#define ABSENT UINT64_MAX

enum { LAYOUT_OFFSET, LAYOUT_SIZE, LAYOUT_SHAPE };

struct column {
    const char *name;
    feedline_dtype dtype;
    int32_t rank;
    bool ragged, has_runs;
    uint8_t *data;
    size_t size;
    size_t row_size; /* with `shape`, for a uniform column */
    int64_t shape[FEEDLINE_MAX_RANK];
    const uint64_t *layout; /* for a varied one */
    uint64_t base;          /* the offset that `data` stands at */
    trait_run_list traits;  /* at least one, the first from row 0 */
};

struct block {
    uint64_t rows;
    size_t num_columns;
    struct column *columns; /* sorted by name */
    uint64_t withheld;      /* as in `block_header` */
};

static inline size_t layout_width(const struct column *column)
{
    return LAYOUT_SHAPE + (size_t)column->rank;
}

static inline const uint64_t *column_layout(const struct column *column, uint64_t row)
{
    return column->layout + row * layout_width(column);
}

static inline bool column_has_row(const struct column *column, uint64_t row)
{
    return !column->layout || column_layout(column, row)[LAYOUT_SIZE] != ABSENT;
}

/* The row must not be absent. */
void column_row(const struct column *column, uint64_t row, feedline_tensor *tensor);

/* The run that holds the row. */
const struct trait_run *column_traits(const struct column *column, uint64_t row);

/* Whether a column's runs start at row 0, and rise. */
bool trait_runs_are_sound(const trait_run_list *runs);

/* Lists the columns that have the row, in the order of that sample's fields, and returns their number.
 * `ordered` has room for all the block's. */
size_t block_row_columns(const struct block *block, uint64_t row, const struct column **ordered);

/* Whether a varied column's layout keeps the row inside the data, and agrees with itself. */
bool column_row_is_sound(const struct column *column, uint64_t row);

/* The bytes of a column with its layout, or of all of them, as a client will have them. */
uint64_t column_size(const struct column *column, uint64_t rows);
uint64_t block_size(const struct block *block);

/* About how much of a client's memory a block of that size takes. With thousands of columns, what describes
 * them outweighs their data. */
static inline uint64_t block_footprint(uint64_t size, uint64_t num_columns)
{
    enum { COLUMN_BYTES = 512 };
    return size + num_columns * COLUMN_BYTES;
}

/* Reads a worker's parcel, trusting nothing in it. The results point into the parcel, the arena and
 * `expanded`, which may be NULL. The caller releases that, also after a failure. */
MUST_USE feedline_status block_decode(const feedline_parcel *parcel, struct arena *arena,
                                      struct buffer **expanded, struct block *block,
                                      struct split_outcome *outcome, feedline_error *error);

/* Adds the counts, and leaves the advice. */
static inline void padding_add(struct padding *total, const struct padding *more)
{
    total->windows += more->windows;
    total->items += more->items;
    total->padded += more->padded;
    total->avoidable += more->avoidable;
}
