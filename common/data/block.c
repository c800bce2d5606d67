#include "common/data/block.h"

#include "common/base/limits.h"
#include "common/data/message.h"
#include "common/data/runs.h"

void column_row(const struct column *column, uint64_t row, feedline_tensor *tensor)
{
    tensor->dtype = column->dtype;
    tensor->rank = column->rank;
    tensor->offsets = NULL;
    if (!column->layout) {
        tensor->data = column->data + row * column->row_size;
        tensor->size = column->row_size;
        memcpy(tensor->shape, column->shape, sizeof tensor->shape);
        return;
    }
    const uint64_t *layout = column_layout(column, row);
    uint8_t *bytes = column->data + (layout[LAYOUT_OFFSET] - column->base);
    memset(tensor->shape, 0, sizeof tensor->shape);
    memcpy(tensor->shape, layout + LAYOUT_SHAPE, (size_t)column->rank * sizeof *layout);
    size_t prefix = 0;
    if (dtype_is_text(column->dtype) && column->rank > 0) {
        tensor->offsets = (const uint64_t *)bytes;
        prefix = (tensor_items(tensor) + 1) * sizeof *tensor->offsets;
    }
    tensor->data = bytes + prefix;
    tensor->size = layout[LAYOUT_SIZE] - prefix;
}

const struct trait_run *column_traits(const struct column *column, uint64_t row)
{
    size_t low = 0, high = column->traits.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(column->traits.items[middle].first <= row ? &low : &high) = middle;
    }
    return &column->traits.items[low];
}

bool trait_runs_are_sound(const trait_run_list *runs)
{
    for (size_t i = 1; i < runs->count; i++)
        if (runs->items[i].first <= runs->items[i - 1].first)
            return false;
    return runs->count && runs->items[0].first == 0;
}

size_t block_row_columns(const struct block *block, uint64_t row, const struct column **ordered)
{
    size_t slots = block->num_columns, count = 0;
    for (size_t at = 0; at < slots; at++)
        ordered[at] = NULL;
    for (const struct column *column = block->columns; column < block->columns + slots; column++) {
        if (!column_has_row(column, row))
            continue;
        size_t at = column_traits(column, row)->place;
        while (at >= slots || ordered[at]) /* places come from outside, and may be wrong */
            at = at < slots ? at + 1 : 0;
        ordered[at] = column;
    }
    for (size_t at = 0; at < slots; at++)
        if (ordered[at])
            ordered[count++] = ordered[at];
    return count;
}

uint64_t column_size(const struct column *column, uint64_t rows)
{
    if (column->has_runs)
        return rows * column->row_size;
    return column->size + (column->layout ? rows * layout_width(column) * sizeof *column->layout : 0);
}

uint64_t block_size(const struct block *block)
{
    uint64_t size = 0;
    for (const struct column *column = block->columns; column < block->columns + block->num_columns; column++)
        size += column_size(column, block->rows);
    return size;
}

static bool text_offsets_are_sound(const uint64_t *offsets, uint64_t items, uint64_t size)
{
    if (items >= size / sizeof *offsets || offsets[0] != 0)
        return false;
    for (uint64_t i = 0; i < items; i++)
        if (offsets[i] > offsets[i + 1])
            return false;
    return offsets[items] == size - (items + 1) * sizeof *offsets;
}

bool column_row_is_sound(const struct column *column, uint64_t row)
{
    const uint64_t *layout = column_layout(column, row);
    uint64_t offset = layout[LAYOUT_OFFSET] - column->base, size = layout[LAYOUT_SIZE];
    if (size == ABSENT)
        return true;
    if (offset % 8 || offset > column->size || size > column->size - offset)
        return false;
    uint64_t items = shape_items(column->rank, (const int64_t *)layout + LAYOUT_SHAPE);
    if (column->has_runs && items <= LIMIT_RECORD_BYTES && size < items * sizeof(int32_t))
        return runs_count_items((const void *)(column->data + offset), size / sizeof(struct item_run)) ==
               items;
    if (!dtype_is_text(column->dtype))
        return items <= size && items * dtype_size(column->dtype) == size;
    return column->rank == 0 ||
           text_offsets_are_sound((const uint64_t *)(column->data + offset), items, size);
}

static bool adopt_layout(struct column *column, uint64_t rows, const feedline_part *layout)
{
    column->layout = layout->data;
    if (layout->size != rows * layout_width(column) * sizeof *column->layout)
        return false;
    for (uint64_t row = 0; row < rows; row++)
        if (!column_row_is_sound(column, row))
            return false;
    return true;
}

static bool adopt_shape(struct column *column, uint64_t rows, const u64_list *shape)
{
    if (dtype_is_text(column->dtype) || shape->count != (size_t)column->rank)
        return false;
    for (size_t i = 0; i < shape->count; i++)
        column->shape[i] = (int64_t)shape->items[i];
    uint64_t items = shape_items(column->rank, column->shape);
    column->row_size = items * dtype_size(column->dtype);
    return items <= LIMIT_RECORD_BYTES && column->size % rows == 0 && column->size / rows == column->row_size;
}

static bool adopt_columns(const struct block_header *header, const feedline_parcel *parcel,
                          struct block *block)
{
    size_t used = 0;
    for (size_t i = 0; i < block->num_columns; i++) {
        const struct column_header *from = &header->columns.items[i];
        if (!from->dtype || from->dtype >= NUM_DTYPES || from->rank >= FEEDLINE_MAX_RANK ||
            used + 1 + from->varied > parcel->num_parts || (i > 0 && strcmp(from[-1].name, from->name) > 0))
            return false;
        const feedline_part *data = &parcel->parts[used++];
        struct column *column = &block->columns[i];
        *column = (struct column){.name = from->name,
                                  .dtype = (feedline_dtype)from->dtype,
                                  .rank = (int32_t)from->rank,
                                  .ragged = from->ragged,
                                  .has_runs = from->has_runs,
                                  .data = data->size ? data->data : (void *)column, /* never NULL */
                                  .size = data->size,
                                  .base = from->base,
                                  .traits = from->traits};
        bool may_have_runs = from->varied && from->dtype == FEEDLINE_INT32;
        if (!trait_runs_are_sound(&column->traits) || (from->has_runs && !may_have_runs))
            return false;
        if (!(from->varied ? adopt_layout(column, block->rows, &parcel->parts[used++])
                           : adopt_shape(column, block->rows, &from->shape)))
            return false;
    }
    return true;
}

static uint64_t expanded_row_size(const struct column *column, uint64_t row)
{
    const int64_t *shape = (const int64_t *)column_layout(column, row) + LAYOUT_SHAPE;
    return column_has_row(column, row) ? shape_items(column->rank, shape) * sizeof(int32_t) : 0;
}

static bool is_uniform(const struct column *column, uint64_t rows)
{
    for (uint64_t row = 0; row < rows; row++)
        if (!column_has_row(column, row) ||
            memcmp(column_layout(column, row) + LAYOUT_SHAPE, column->layout + LAYOUT_SHAPE,
                   (size_t)column->rank * sizeof *column->layout) != 0)
            return false;
    return true;
}

static void expand_column(struct column *column, uint64_t rows, struct arena *arena, uint8_t *into)
{
    size_t width = layout_width(column), size = 0;
    uint64_t *layout =
        is_uniform(column, rows) ? NULL : arena_copy(arena, column->layout, rows * width * sizeof *layout);
    for (uint64_t row = 0; row < rows; row++) {
        if (!column_has_row(column, row))
            continue;
        feedline_tensor from;
        column_row(column, row, &from);
        column->row_size = expanded_row_size(column, row);
        if (from.size < column->row_size)
            runs_expand(from.data, from.size / sizeof(struct item_run), into + size);
        else
            memcpy(into + size, from.data, from.size);
        if (layout)
            memcpy(layout + row * width, (uint64_t[]){size, column->row_size}, LAYOUT_SHAPE * sizeof *layout);
        size += layout ? roundup(column->row_size, 8) : column->row_size;
    }
    memcpy(column->shape, column->layout + LAYOUT_SHAPE, (size_t)column->rank * sizeof *column->shape);
    column->data = into;
    column->size = size;
    column->layout = layout;
    column->base = 0;
    column->has_runs = false;
}

static feedline_status expand_runs(struct block *block, struct arena *arena, struct buffer **expanded,
                                   feedline_error *error)
{
    uint64_t size = 0;
    for (struct column *column = block->columns; column < block->columns + block->num_columns; column++) {
        for (uint64_t row = 0; column->has_runs && row < block->rows && size <= LIMIT_PARCEL_BYTES; row++)
            size += roundup(expanded_row_size(column, row), 8);
        size += column->has_runs ? BUFFER_ALIGNMENT : 0;
    }
    if (!size)
        return FEEDLINE_OK;
    if (size > LIMIT_PARCEL_BYTES)
        return FAIL(error, FEEDLINE_FAILED, "its block is past the limit of %" PRIu64 " bytes",
                    LIMIT_PARCEL_BYTES);
    TRY(buffer_acquire(size, false, expanded, error));
    uint8_t *into = (*expanded)->data;
    for (struct column *column = block->columns; column < block->columns + block->num_columns; column++) {
        if (!column->has_runs)
            continue;
        expand_column(column, block->rows, arena, into);
        into += roundup(column->size, BUFFER_ALIGNMENT);
    }
    return FEEDLINE_OK;
}

static bool batch_ends_fit(const struct split_outcome *outcome)
{
    uint64_t start = 0;
    VEC_EACH (end, &outcome->batch_ends) {
        if (*end <= start)
            return false;
        start = *end;
    }
    return start <= outcome->rows;
}

static bool tallies_fit(const struct split_outcome *outcome)
{
    const u64_list *tallies = &outcome->part_tallies;
    for (size_t at = TALLY_PART; at < tallies->count; at += TALLY_WIDTH)
        if (tallies->items[at] >= outcome->part_lengths.count)
            return false;
    return true;
}

feedline_status block_decode(const feedline_parcel *parcel, struct arena *arena, struct buffer **expanded,
                             struct block *block, struct split_outcome *outcome, feedline_error *error)
{
    struct block_header header;
    *expanded = NULL;
    TRY(message_decode(&block_header_type, parcel->header, parcel->header_size, arena, &header, error));
    *outcome = header.outcome;
    *block = (struct block){.rows = header.rows,
                            .num_columns = header.rows ? header.columns.count : 0,
                            .withheld = header.withheld};
    block->columns = arena_zeroed(arena, block->num_columns, sizeof *block->columns);
    bool origins_fit = !outcome->origins.size || outcome->origins.size == outcome->rows * sizeof(uint32_t);
    if (outcome->rows > UINT32_MAX || header.rows > outcome->rows || !origins_fit ||
        !batch_ends_fit(outcome) || !tallies_fit(outcome) || !adopt_columns(&header, parcel, block))
        return FAIL(error, FEEDLINE_FAILED, "it sent a malformed block");
    return expand_runs(block, arena, expanded, error);
}
