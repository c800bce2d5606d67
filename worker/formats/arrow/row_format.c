#include "worker/formats/arrow/row_format.h"

#include "common/base/limits.h"

/* So many rows stay in the nearest cache while each column takes its values from them. */
enum { TILE_ROWS = 64 };

feedline_status row_format_init(struct row_format *format, const struct declared_field *fields, size_t count,
                                struct arena *arena, feedline_error *error)
{
    *format =
        (struct row_format){.fields = arena_zeroed(arena, count, sizeof *format->fields), .count = count};
    for (size_t i = 0; i < count; i++) {
        const feedline_field_type *type = &fields[i].type;
        if (type->dtype == FEEDLINE_ANY_DTYPE || type->rank < 0)
            return FAIL(error, FEEDLINE_FAILED, "column \"%s\" needs a dtype and a rank", fields[i].name);
        uint64_t items = shape_items(type->rank, type->shape);
        bool is_fixed = !dtype_is_text(type->dtype) && items <= LIMIT_RECORD_BYTES / dtype_size(type->dtype);
        format->fields[i] = (struct packed_field){.name = fields[i].name,
                                                  .type = *type,
                                                  .is_fixed = is_fixed,
                                                  .offset = format->fixed_size,
                                                  .size = is_fixed ? items * dtype_size(type->dtype) : 0};
        format->fixed_size += format->fields[i].size;
        format->varies |= !is_fixed;
    }
    return FEEDLINE_OK;
}

/* Inline, so that a constant size needs no call. */
static inline void take_values(uint8_t *into, const struct blob *rows, size_t count, size_t offset,
                               size_t size)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(into + i * size, (const uint8_t *)rows[i].data + offset, size);
}

static void unpack_fixed(const struct packed_field *field, const struct blob *rows, size_t count,
                         uint8_t *into)
{
    if (field->size == sizeof(uint64_t))
        take_values(into, rows, count, field->offset, sizeof(uint64_t));
    else if (field->size == sizeof(uint32_t))
        take_values(into, rows, count, field->offset, sizeof(uint32_t));
    else if (field->size == sizeof(uint8_t))
        take_values(into, rows, count, field->offset, sizeof(uint8_t));
    else
        take_values(into, rows, count, field->offset, field->size);
}

/* NULL if the row has too few left. */
static const uint8_t *take_bytes(struct blob *row, uint64_t count, size_t item_size)
{
    const uint8_t *bytes = row->data;
    if (count > LIMIT_RECORD_BYTES || count * item_size > row->size)
        return NULL;
    *row = (struct blob){.data = bytes + count * item_size, .size = row->size - count * item_size};
    return bytes;
}

static uint32_t length_at(const uint8_t *lengths, size_t at)
{
    uint32_t length;
    memcpy(&length, lengths + at * sizeof length, sizeof length);
    return length;
}

static bool view_value(const feedline_field_type *type, struct blob *row, struct arena *arena,
                       feedline_tensor *tensor)
{
    const uint8_t *shape = take_bytes(row, (uint64_t)type->rank, sizeof(uint32_t));
    if (!shape)
        return false;
    tensor->dtype = type->dtype;
    tensor->rank = type->rank;
    for (int32_t axis = 0; axis < type->rank; axis++)
        tensor->shape[axis] = length_at(shape, (size_t)axis);
    uint64_t items = tensor_items(tensor);
    if (!dtype_is_text(type->dtype)) {
        tensor->size = items * dtype_size(type->dtype);
        return (tensor->data = (void *)take_bytes(row, items, dtype_size(type->dtype)));
    }
    const uint8_t *sizes = take_bytes(row, items, sizeof(uint32_t));
    if (!sizes)
        return false;
    uint64_t *offsets = arena_alloc(arena, (items + 1) * sizeof *offsets);
    offsets[0] = 0;
    for (size_t i = 0; i < items; i++)
        offsets[i + 1] = offsets[i] + length_at(sizes, i);
    tensor->offsets = offsets;
    tensor->size = offsets[items];
    return (tensor->data = (void *)take_bytes(row, tensor->size, 1));
}

static bool unpack_varying(const struct row_format *format, struct blob *rows, feedline_columns *columns,
                           struct field_column *added)
{
    feedline_tensor *values = arena_alloc(columns->arena, columns->rows * sizeof *values);
    for (size_t row = 0; row < columns->rows; row++)
        take_bytes(&rows[row], 1, format->fixed_size);
    for (size_t i = 0; i < format->count; i++) {
        if (format->fields[i].is_fixed)
            continue;
        for (size_t row = 0; row < columns->rows; row++)
            if (!view_value(&format->fields[i].type, &rows[row], columns->arena, &values[row]))
                return false;
        columns_collect(columns, &added[i], values);
    }
    return true;
}

bool row_format_unpack(const struct row_format *format, struct blob *rows, feedline_columns *columns)
{
    for (size_t row = 0; row < columns->rows; row++)
        if (rows[row].size < format->fixed_size)
            return false;
    columns_reserve(columns, columns->count + format->count);
    struct field_column *added = columns->fields + columns->count;
    for (const struct packed_field *field = format->fields; field < format->fields + format->count; field++) {
        struct field_column *column = columns_add(columns, field->name);
        if (field->is_fixed)
            columns_allocate(columns, column, field->type.dtype, field->type.rank, field->type.shape);
    }
    for (size_t first = 0; first < columns->rows; first += TILE_ROWS)
        for (size_t i = 0; i < format->count; i++)
            if (format->fields[i].size)
                unpack_fixed(&format->fields[i], rows + first, MIN(columns->rows - first, TILE_ROWS),
                             (uint8_t *)added[i].items.data + first * format->fields[i].size);
    return !format->varies || unpack_varying(format, rows, columns, added);
}
