#include "worker/output/growing_column.h"

#include "common/base/text.h"

/* The first row's size is only a guess at the others'. */
#define LARGEST_GUESS_BYTES (128 * MIB)

void growing_adopt(struct growing_column *growing, struct buffer *buffer, size_t offset, size_t capacity)
{
    growing->buffer = buffer;
    growing->capacity = capacity;
    growing->column.data = buffer->data + offset;
    size_t row_size = growing->column.row_size;
    bool is_plain = !growing->varied && !growing->column.rank && (row_size == 4 || row_size == 8);
    growing->number_room = is_plain ? capacity : 0;
}

feedline_status growing_enlarge(struct growing_column *growing, size_t needed, size_t guess,
                                feedline_error *error)
{
    struct buffer *larger;
    size_t wanted = growing->buffer ? growing->capacity * 2 : MIN(guess, LARGEST_GUESS_BYTES);
    TRY(growing->grows_sparsely ? buffer_acquire_sparse(needed * 2, &larger, error)
                                : buffer_acquire(MAX(needed, wanted), true, &larger, error));
    if (growing->column.size)
        memcpy(larger->data, growing->column.data, growing->column.size);
    buffer_release(growing->buffer);
    growing_adopt(growing, larger, 0, larger->capacity);
    return FEEDLINE_OK;
}

feedline_status growing_make_varied(struct growing_column *growing, feedline_error *error)
{
    struct column *column = &growing->column;
    uint64_t rows = growing->rows, stride = roundup(column->row_size, 8);
    TRY(growing_reserve(growing, rows * stride, 0, error));
    for (uint64_t row = rows; stride != column->row_size && row-- > 0;) {
        memmove(column->data + row * stride, column->data + row * column->row_size, column->row_size);
        memset(column->data + row * stride + column->row_size, 0, stride - column->row_size);
    }
    column->size = rows * stride;
    growing->rows = 0;
    growing->varied = true;
    growing->number_room = 0;
    for (uint64_t row = 0; row < rows; row++)
        growing_note_row(growing, row * stride, column->row_size, column->shape);
    return FEEDLINE_OK;
}

feedline_status growing_append_runs(struct growing_column *growing, uint64_t row,
                                    const struct run_field *runs, const int64_t *shape, feedline_error *error)
{
    struct column *column = &growing->column;
    size_t size = runs->count * sizeof *runs->runs, stride = roundup(size, 8);
    if (!growing->varied)
        TRY(growing_make_varied(growing, error));
    growing_mark_absent_until(growing, row);
    TRY(growing_reserve(growing, column->size + stride, 0, error));
    memset(mempcpy(column->data + column->size, runs->runs, size), 0, stride - size);
    growing_note_row(growing, column->size, size, shape);
    column->size += stride;
    column->has_runs = true;
    return FEEDLINE_OK;
}

void growing_note_traits(struct growing_column *growing, uint64_t row, size_t place, const char *kind,
                         struct arena *arena)
{
    trait_run_list *runs = &growing->column.traits;
    growing->plain_place = *kind ? SIZE_MAX : place;
    if (runs->count && VEC_LAST(runs).place == place && text_equal(VEC_LAST(runs).kind, kind))
        return;
    if (runs->count && VEC_LAST(runs).first == row)
        runs->count--; /* that row was taken back */
    struct trait_run run = {
        .first = runs->count ? row : 0, .place = place, .kind = *kind ? arena_text(arena, kind) : ""};
    if (!runs->capacity) /* most have one run, and a table may have thousands of columns */
        *runs = (trait_run_list){.items = xmalloc(sizeof run), .capacity = 1};
    VEC_PUSH(runs, run);
}

void growing_truncate(struct growing_column *growing, uint64_t rows)
{
    trait_run_list *runs = &growing->column.traits;
    while (runs->count > 1 && VEC_LAST(runs).first >= rows)
        runs->count--;
    growing->plain_place = SIZE_MAX;
    if (growing->rows <= rows)
        return;
    size_t width = layout_width(&growing->column);
    growing->rows = rows;
    growing->column.size = growing->varied ? growing->layout.items[rows * width + LAYOUT_OFFSET]
                                           : rows * growing->column.row_size;
    growing->layout.count = growing->varied ? rows * width : 0;
}

size_t growing_finish(struct growing_column *growing, uint64_t rows)
{
    /* A column with too few rows is already varied, unless it has none. */
    growing_mark_absent_until(growing, rows);
    growing->column.layout = growing->layout.items;
    return growing->layout.capacity * 8 +
           (growing->grows_sparsely ? growing->column.size : growing->capacity);
}
