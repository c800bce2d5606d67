/* One column of a block that is being built, for its builder's thread. It is uniform while all its rows have
 * one shape, and varied, with a layout, from then on. What runs for each field of each sample is inline. */
#pragma once

#include "common/base/limits.h"
#include "common/data/block.h"
#include "common/data/buffer.h"
#include "worker/step/run_field.h"
#include "worker/storage/local/cold_copy.h"

struct growing_column {
    struct column column;
    const char *declared_name; /* the plan's own pointer, or NULL */
    struct buffer *buffer;     /* which other columns may share */
    size_t capacity;           /* of its own part of that */
    size_t number_room;        /* the buffer's capacity while every row is one 4- or 8-byte number, else 0 */
    size_t plain_place;        /* the latest run's place if that has no kind, else SIZE_MAX */
    uint64_t rows;
    bool varied;
    bool has_declared_shape; /* so every row will be of one size */
    bool grows_sparsely;     /* into buffers that take memory only as they are filled */
    u64_list layout;
};

/* Makes room for `needed` bytes in all. The first buffer is as large as the `guess`, within reason. */
MUST_USE feedline_status growing_enlarge(struct growing_column *growing, size_t needed, size_t guess,
                                         feedline_error *error);
/* Gives a column that has no buffer a part of one, and takes a reference. */
void growing_adopt(struct growing_column *growing, struct buffer *buffer, size_t offset, size_t capacity);
/* Gives a uniform column a layout, spreading its rows out to multiples of 8 bytes. */
MUST_USE feedline_status growing_make_varied(struct growing_column *growing, feedline_error *error);
/* Makes the runs that row. */
MUST_USE feedline_status growing_append_runs(struct growing_column *growing, uint64_t row,
                                             const struct run_field *runs, const int64_t *shape,
                                             feedline_error *error);
/* From that row on, the field has this place in its sample, and this kind. */
void growing_note_traits(struct growing_column *growing, uint64_t row, size_t place, const char *kind,
                         struct arena *arena);
void growing_truncate(struct growing_column *growing, uint64_t rows);
/* Completes `column`, whose layout and traits the caller takes, as it does the buffer. Returns their bytes.
 */
size_t growing_finish(struct growing_column *growing, uint64_t rows);

static inline bool growing_fits(const struct growing_column *growing, const struct field *field)
{
    const struct column *column = &growing->column;
    return column->dtype == field->tensor.dtype && column->rank == field->tensor.rank &&
           (field->name == growing->declared_name || strcmp(column->name, field->name) == 0);
}

static inline bool growing_stays_uniform(const struct growing_column *growing, const feedline_tensor *tensor,
                                         uint64_t row)
{
    return !growing->varied && growing->rows == row && tensor->size == growing->column.row_size &&
           (!tensor->rank ||
            memcmp(tensor->shape, growing->column.shape, (size_t)tensor->rank * sizeof *tensor->shape) == 0);
}

static inline feedline_status growing_write_bytes(feedline_sample *sample, struct field *field, uint8_t *into,
                                                  feedline_error *error)
{
    if (field->deferred) {
        cold_destination = into;
        return sample_render_into(sample, field, into, error);
    }
    if (field->tensor.size == 8)
        memcpy(into, field->tensor.data, 8);
    else if (field->tensor.size == 4)
        memcpy(into, field->tensor.data, 4);
    else if (field->tensor.size)
        memcpy(into, field->tensor.data, field->tensor.size);
    return FEEDLINE_OK;
}

static inline feedline_status growing_reserve(struct growing_column *growing, size_t needed, size_t guess,
                                              feedline_error *error)
{
    bool has_room = growing->buffer && needed <= growing->capacity;
    return has_room ? FEEDLINE_OK : growing_enlarge(growing, needed, guess, error);
}

static inline void growing_note_row(struct growing_column *growing, uint64_t offset, uint64_t size,
                                    const int64_t *shape)
{
    VEC_PUSH(&growing->layout, offset);
    VEC_PUSH(&growing->layout, size);
    for (int32_t i = 0; i < growing->column.rank; i++)
        VEC_PUSH(&growing->layout, (uint64_t)shape[i]);
    growing->rows++;
}

static inline void growing_mark_absent_until(struct growing_column *growing, uint64_t rows)
{
    while (growing->rows < rows)
        growing_note_row(growing, growing->column.size, ABSENT, growing->column.shape);
}

/* Whether the field's size suits its type and shape. */
static inline feedline_status growing_check_field(const struct field *field, feedline_error *error)
{
    const feedline_tensor *tensor = &field->tensor;
    uint64_t items = tensor_items(tensor);
    bool sound = items <= LIMIT_RECORD_BYTES;
    if (!dtype_is_text(tensor->dtype))
        sound = sound && items * dtype_size(tensor->dtype) == tensor->size;
    else if (tensor->rank > 0)
        sound = sound && (items ? tensor->offsets && tensor->offsets[items] == tensor->size : !tensor->size);
    TRY(field_check_size(field, error));
    if (!sound)
        return FAIL(error, FEEDLINE_FAILED, "field \"%s\" has %zu bytes, which is wrong for %s%s",
                    field->name, tensor->size, dtype_name(tensor->dtype),
                    shape_text(tensor->rank, tensor->shape).text);
    return FEEDLINE_OK;
}

/* Makes the field that row, whatever its shape. Any rows missing before it are absent. */
static inline feedline_status growing_append_varied(struct growing_column *growing, uint64_t row,
                                                    uint64_t expected_rows, feedline_sample *sample,
                                                    struct field *field, feedline_error *error)
{
    struct column *column = &growing->column;
    const feedline_tensor *tensor = &field->tensor;
    TRY(growing_check_field(field, error));
    if (!growing->varied)
        TRY(growing_make_varied(growing, error));
    growing_mark_absent_until(growing, row);

    size_t prefix = dtype_is_text(tensor->dtype) && tensor->rank ? (tensor_items(tensor) + 1) * 8 : 0;
    size_t size = prefix + tensor->size, stride = roundup(size, 8);
    TRY(growing_reserve(growing, column->size + stride, row ? 0 : stride * expected_rows, error));
    uint8_t *into = column->data + column->size;
    if (stride)
        memset(into + stride - 8, 0, 8); /* the padding, or an empty array's only offset */
    if (prefix > 8)
        memcpy(into, tensor->offsets, prefix);
    TRY(growing_write_bytes(sample, field, into + prefix, error));
    growing_note_row(growing, column->size, size, tensor->shape);
    column->size += stride;
    return FEEDLINE_OK;
}
