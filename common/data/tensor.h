/* Dtypes, and arithmetic on shapes. */
#pragma once

#include <feedline/base.h>

#include "common/base/error.h"

enum { NUM_DTYPES = FEEDLINE_BYTES + 1 };

const char *dtype_name(feedline_dtype dtype);

/* FEEDLINE_ANY_DTYPE if there is none of that name, which may be NULL. */
feedline_dtype dtype_named(const char *name);

/* Bytes an item; 0 for strings and bytes. */
static inline size_t dtype_size(feedline_dtype dtype)
{
    static const uint8_t sizes[NUM_DTYPES] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 0, 0};
    return sizes[dtype];
}

static inline bool dtype_is_text(feedline_dtype dtype)
{
    return dtype == FEEDLINE_STRING || dtype == FEEDLINE_BYTES;
}

static inline bool dtype_is_float(feedline_dtype dtype)
{
    return dtype >= FEEDLINE_FLOAT16 && dtype <= FEEDLINE_FLOAT64;
}

static inline bool dtype_is_signed(feedline_dtype dtype)
{
    return dtype >= FEEDLINE_INT8 && dtype <= FEEDLINE_INT64;
}

static inline bool dtype_is_unsigned(feedline_dtype dtype)
{
    return dtype >= FEEDLINE_UINT8 && dtype <= FEEDLINE_UINT64;
}

/* How many items a shape holds; UINT64_MAX if a dimension is negative or the product overflows. */
uint64_t shape_items(int32_t rank, const int64_t *shape);

static inline uint64_t tensor_items(const feedline_tensor *tensor)
{
    return shape_items(tensor->rank, tensor->shape);
}

/* "[224, 224, 3]", for messages: pass `shape_text(rank, shape).text`. */
struct shape_text {
    char text[FEEDLINE_MAX_RANK * 22 + 3];
};
struct shape_text shape_text(int32_t rank, const int64_t *shape);

/* One item of a numeric dtype, which need not be aligned. A long double holds every value of them all. */
long double item_load(feedline_dtype dtype, const void *item);

static inline long double tensor_item(const feedline_tensor *tensor, size_t at)
{
    return item_load(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype));
}

/* False, storing nothing, if an integer dtype cannot hold `value` exactly, or if a finite value would
 * become infinite. A bool takes 0 and 1. Floats round to the nearest, ties to even. */
MUST_USE bool item_store(feedline_dtype dtype, long double value, void *item);

/* For booleans and integers, which need not be aligned. A uint64 keeps its bits. */
void items_widen(feedline_dtype dtype, const void *items, size_t count, int64_t *wide);
