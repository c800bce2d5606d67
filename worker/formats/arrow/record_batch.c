#include "worker/formats/arrow/record_batch.h"

#include "common/base/limits.h"
#include "common/base/text.h"

/* One array of a column: a list for each axis, and then the items. */
struct arrow_level {
    const struct ArrowArray *array;
    const uint8_t *validity; /* NULL if it has no nulls */
    size_t offset_size;      /* 0 if it has no offsets */
    int64_t list_size;       /* of a list without them */
};

struct arrow_column {
    const struct packed_field *field;
    struct arrow_level *levels;
    bool is_plain; /* numbers that lie row after row, ready to be copied */
};

/* Where a row's items lie in the last level. */
struct item_range {
    int64_t first, end;
    int64_t shape[FEEDLINE_MAX_RANK];
};

/* ---- Types ---- */

/* Arrow's format letters. Texts have a second one, for wide offsets. */
static const char *const item_formats[NUM_DTYPES] = {
    [FEEDLINE_BOOL] = "b",    [FEEDLINE_INT8] = "c",    [FEEDLINE_INT16] = "s",   [FEEDLINE_INT32] = "i",
    [FEEDLINE_INT64] = "l",   [FEEDLINE_UINT8] = "C",   [FEEDLINE_UINT16] = "S",  [FEEDLINE_UINT32] = "I",
    [FEEDLINE_UINT64] = "L",  [FEEDLINE_FLOAT16] = "e", [FEEDLINE_BFLOAT16] = "", [FEEDLINE_FLOAT32] = "f",
    [FEEDLINE_FLOAT64] = "g", [FEEDLINE_STRING] = "uU", [FEEDLINE_BYTES] = "zZ"};

static struct arrow_level level_of(const struct ArrowArray *array)
{
    return (struct arrow_level){.array = array,
                                .validity = array->null_count && array->n_buffers ? array->buffers[0] : NULL};
}

static bool open_list(struct arrow_level *level, const char *format)
{
    const char *size = text_after(format, "+w:");
    level->list_size = size ? strtoll(size, NULL, 10) : 0;
    level->offset_size = text_equal(format, "+l")   ? sizeof(int32_t)
                         : text_equal(format, "+L") ? sizeof(int64_t)
                                                    : 0;
    return size || level->offset_size;
}

static bool open_column(struct arrow_column *column, const struct packed_field *field,
                        const struct ArrowSchema *schema, const struct ArrowArray *array, struct arena *arena)
{
    const feedline_field_type *type = &field->type;
    *column =
        (struct arrow_column){.field = field,
                              .levels = arena_alloc(arena, (size_t)(type->rank + 1) * sizeof *column->levels),
                              .is_plain = field->is_fixed && type->dtype != FEEDLINE_BOOL};
    struct arrow_level *level = column->levels;
    for (int32_t axis = 0; axis < type->rank; axis++, level++) {
        *level = level_of(array);
        if (!open_list(level, schema->format))
            return false;
        column->is_plain &= !level->validity && !level->offset_size && level->list_size == type->shape[axis];
        schema = schema->children[0];
        array = array->children[0];
    }
    *level = level_of(array);
    column->is_plain &= !level->validity;
    const char *letters = item_formats[type->dtype];
    if (dtype_is_text(type->dtype))
        level->offset_size = schema->format[0] == letters[0] ? sizeof(int32_t) : sizeof(int64_t);
    return !schema->dictionary && strlen(schema->format) == 1 && strchr(letters, schema->format[0]);
}

feedline_status record_batch_open(struct record_batch *batch, const struct row_format *format,
                                  feedline_error *error)
{
    static const struct packed_field reasons = {.name = "faults", .type.dtype = FEEDLINE_STRING};
    size_t count = (size_t)batch->schema.n_children;
    if (!text_equal(batch->schema.format, "+s") || count - format->count > 1 || batch->array.offset)
        return FAIL(error, FEEDLINE_FAILED, "the source must give a record batch of %zu columns",
                    format->count);
    batch->format = format;
    batch->columns = arena_alloc(&batch->arena, count * sizeof *batch->columns);
    batch->faults = count > format->count ? &batch->columns[format->count] : NULL;
    for (size_t i = 0; i < count; i++) {
        const struct packed_field *field = i < format->count ? &format->fields[i] : &reasons;
        if (!open_column(&batch->columns[i], field, batch->schema.children[i], batch->array.children[i],
                         &batch->arena))
            return FAIL(error, FEEDLINE_FAILED, "column \"%s\" is not of the type that the source declared",
                        field->name);
    }
    return FEEDLINE_OK;
}

void record_batch_release(struct record_batch *batch)
{
    if (batch->array.release)
        batch->array.release(&batch->array);
    if (batch->schema.release)
        batch->schema.release(&batch->schema);
    arena_free(&batch->arena);
    *batch = (struct record_batch){0};
}

/* ---- Finding a row ---- */

static bool bit_at(const struct arrow_level *level, const uint8_t *bits, int64_t at)
{
    at += level->array->offset;
    return bits[at / 8] >> at % 8 & 1;
}

/* Where a list begins in the next level, or a text among the bytes. */
static int64_t start_of(const struct arrow_level *level, int64_t at)
{
    at += level->array->offset;
    if (!level->offset_size)
        return at * level->list_size;
    const void *offsets = level->array->buffers[1];
    return level->offset_size == sizeof(int32_t) ? ((const int32_t *)offsets)[at]
                                                 : ((const int64_t *)offsets)[at];
}

static int64_t length_of_item(const struct arrow_level *level, int64_t at)
{
    return start_of(level, at + 1) - start_of(level, at);
}

static const char *text_at(const struct arrow_level *level, int64_t at)
{
    const char *bytes = level->array->buffers[2];
    return bytes ? bytes + start_of(level, at) : "";
}

/* An array of no lists need not have any offsets. */
static void descend(const struct arrow_column *column, int32_t axis, struct item_range *range)
{
    const struct arrow_level *level = &column->levels[axis];
    if (range->first == range->end) {
        range->shape[axis] = MAX(column->field->type.shape[axis], 0);
        return;
    }
    range->shape[axis] = length_of_item(level, range->first);
    range->first = start_of(level, range->first);
    range->end = start_of(level, range->end);
}

static const struct arrow_level *find_items(const struct arrow_column *column, int64_t row,
                                            struct item_range *range)
{
    range->first = row;
    range->end = row + 1;
    for (int32_t axis = 0; axis < column->field->type.rank; axis++)
        descend(column, axis, range);
    return &column->levels[column->field->type.rank];
}

static uint64_t size_of_items(const struct arrow_column *column, const struct item_range *range)
{
    const feedline_field_type *type = &column->field->type;
    const struct arrow_level *items = &column->levels[type->rank];
    if (!dtype_is_text(type->dtype) || range->first == range->end)
        return (uint64_t)(range->end - range->first) * dtype_size(type->dtype);
    return (uint64_t)(start_of(items, range->end) - start_of(items, range->first));
}

/* ---- Bad records ---- */

static feedline_status check_nulls(const struct arrow_column *column, int32_t depth,
                                   const struct item_range *range, feedline_error *error)
{
    const struct arrow_level *level = &column->levels[depth];
    for (int64_t at = range->first; level->validity && at < range->end; at++)
        if (!bit_at(level, level->validity, at))
            return FAIL(error, FEEDLINE_BAD_RECORD, "column \"%s\" has a null%s", column->field->name,
                        depth ? " item: give it a single value in `defaults`, or read it as text with `json`"
                              : ": add it to `defaults`, or choose `columns`");
    return FEEDLINE_OK;
}

static feedline_status check_lengths(const struct arrow_column *column, int32_t axis,
                                     const struct item_range *range, feedline_error *error)
{
    int64_t wanted = column->field->type.shape[axis];
    for (int64_t at = range->first; at < range->end; at++) {
        int64_t length = length_of_item(&column->levels[axis], at);
        if (wanted >= 0 && length != wanted)
            return FAIL(error, FEEDLINE_BAD_RECORD,
                        "column \"%s\" has inner lists of %" PRId64 " and %" PRId64
                        " items, which fit no tensor: read it as text with `json`",
                        column->field->name, wanted, length);
        wanted = length;
    }
    return FEEDLINE_OK;
}

static feedline_status check_value(const struct arrow_column *column, int64_t row, feedline_error *error)
{
    const feedline_field_type *type = &column->field->type;
    struct item_range range = {.first = row, .end = row + 1};
    for (int32_t axis = 0; axis < type->rank; axis++) {
        TRY(check_nulls(column, axis, &range, error));
        TRY(check_lengths(column, axis, &range, error));
        descend(column, axis, &range);
    }
    if (!dtype_is_float(type->dtype))
        TRY(check_nulls(column, type->rank, &range, error));
    uint64_t size = MAX(size_of_items(column, &range), (uint64_t)(range.end - range.first));
    if (size > LIMIT_RECORD_BYTES)
        return field_check_size(&(struct field){.name = column->field->name, .tensor.size = size}, error);
    const struct arrow_level *items = &column->levels[type->rank];
    for (int64_t at = range.first; type->dtype == FEEDLINE_STRING && at < range.end; at++) {
        size_t length = (size_t)length_of_item(items, at),
               valid = text_valid_utf8(text_at(items, at), length);
        if (valid < length)
            return FAIL(error, FEEDLINE_BAD_RECORD, "column \"%s\": byte %zu (0x%02X) is not UTF-8",
                        column->field->name, valid, (uint8_t)text_at(items, at)[valid]);
    }
    return FEEDLINE_OK;
}

bool record_batch_is_doubtful(const struct record_batch *batch)
{
    for (size_t i = 0; i < batch->format->count; i++)
        if (!batch->columns[i].is_plain)
            return true;
    return batch->faults;
}

feedline_status record_batch_check(const struct record_batch *batch, int64_t row, feedline_error *error)
{
    const struct arrow_level *reasons = batch->faults ? batch->faults->levels : NULL;
    if (reasons && (!reasons->validity || bit_at(reasons, reasons->validity, row)))
        return FAIL(error, FEEDLINE_BAD_RECORD, "%.*s", (int)length_of_item(reasons, row),
                    text_at(reasons, row));
    for (size_t i = 0; i < batch->format->count; i++)
        if (!batch->columns[i].is_plain)
            TRY(check_value(&batch->columns[i], row, error));
    return FEEDLINE_OK;
}

/* ---- Packing ---- */

#define LONG_TEXT_BYTES (1 * MIB)

static uint8_t *put_length(uint8_t *into, int64_t length)
{
    return mempcpy(into, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
}

/* A null among floats is NaN, as pandas means it. */
static uint8_t *put_numbers(uint8_t *into, const struct arrow_level *items, feedline_dtype dtype,
                            const struct item_range *range)
{
    static const uint64_t nans[NUM_DTYPES] = {[FEEDLINE_FLOAT16] = 0x7E00,
                                              [FEEDLINE_FLOAT32] = 0x7FC00000,
                                              [FEEDLINE_FLOAT64] = 0x7FF8000000000000};
    const uint8_t *values = items->array->buffers[1];
    size_t size = dtype_size(dtype), count = (size_t)(range->end - range->first);
    if (dtype == FEEDLINE_BOOL)
        for (size_t i = 0; i < count; i++)
            into[i] = bit_at(items, values, range->first + (int64_t)i);
    else if (count)
        memcpy(into, values + (size_t)(items->array->offset + range->first) * size, count * size);
    for (size_t i = 0; items->validity && i < count; i++)
        if (!bit_at(items, items->validity, range->first + (int64_t)i))
            memcpy(into + i * size, &nans[dtype], size);
    return into + count * size;
}

static uint8_t *put_value(struct packed_rows *packed, uint8_t *into, const struct arrow_column *column,
                          int64_t row)
{
    const feedline_field_type *type = &column->field->type;
    struct item_range range;
    const struct arrow_level *items = find_items(column, row, &range);
    for (int32_t axis = 0; !column->field->is_fixed && axis < type->rank; axis++)
        into = put_length(into, range.shape[axis]);
    if (!dtype_is_text(type->dtype))
        return put_numbers(into, items, type->dtype, &range);
    for (int64_t at = range.first; at < range.end; at++)
        into = put_length(into, length_of_item(items, at));
    size_t size = size_of_items(column, &range);
    if (size >= LONG_TEXT_BYTES)
        VEC_PUSH(&packed->gaps,
                 (struct packing_gap){.offset = (uint64_t)(into - packed->bytes.items),
                                      .text = {.data = text_at(items, range.first), .size = size}});
    else if (size)
        memcpy(into, text_at(items, range.first), size);
    return into + size;
}

static uint64_t packed_size(const struct record_batch *batch, int64_t row)
{
    uint64_t size = batch->format->fixed_size;
    for (size_t i = 0; batch->format->varies && i < batch->format->count; i++) {
        const struct arrow_column *column = &batch->columns[i];
        if (column->field->is_fixed)
            continue;
        struct item_range range;
        find_items(column, row, &range);
        int64_t texts = dtype_is_text(column->field->type.dtype) ? range.end - range.first : 0;
        size +=
            (uint64_t)(column->field->type.rank + texts) * sizeof(uint32_t) + size_of_items(column, &range);
    }
    return size;
}

/* Inline, so that a constant size needs no call. */
static inline void spread_values(uint8_t *into, const uint64_t *starts, const uint8_t *values,
                                 const int64_t *rows, size_t count, size_t size)
{
    /* The CPU does not follow so many columns at once by itself. */
    uintptr_t following = (uintptr_t)values + ((size_t)rows[count - 1] + 1) * size;
    for (size_t at = 0; at < count * MIN(size, sizeof(uint64_t)); at += CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(following + at), 0, 2); // NOLINT(performance-no-int-to-ptr)
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(into + starts[i], values + (size_t)rows[i] * size, size);
}

static void pack_plain(const struct arrow_column *column, const int64_t *rows, size_t count, uint8_t *into,
                       const uint64_t *starts)
{
    const struct packed_field *field = column->field;
    struct item_range range;
    const struct ArrowArray *items = find_items(column, 0, &range)->array;
    const uint8_t *values = (const uint8_t *)items->buffers[1] +
                            (size_t)(items->offset + range.first) * dtype_size(field->type.dtype);
    if (field->size == sizeof(uint64_t))
        spread_values(into, starts, values, rows, count, sizeof(uint64_t));
    else if (field->size == sizeof(uint32_t))
        spread_values(into, starts, values, rows, count, sizeof(uint32_t));
    else
        spread_values(into, starts, values, rows, count, field->size);
}

static int compare_gaps(const void *a, const void *b)
{
    uint64_t first = ((const struct packing_gap *)a)->offset,
             second = ((const struct packing_gap *)b)->offset;
    return (first > second) - (first < second);
}

void record_batch_pack(const struct record_batch *batch, const int64_t *rows, size_t count,
                       struct packed_rows *packed, uint64_t *starts)
{
    uint64_t size = 0, ends[MOST_PACKED_ROWS];
    for (size_t i = 0; i < count; size += packed_size(batch, rows[i++])) {
        starts[i] = size;
        ends[i] = size + batch->format->fixed_size;
    }
    VEC_RESERVE(&packed->bytes, size);
    packed->bytes.count = size;
    packed->gaps.count = 0;
    uint8_t *into = packed->bytes.items;
    for (size_t at = 0; at < batch->format->count; at++) {
        const struct arrow_column *column = &batch->columns[at];
        const struct packed_field *field = column->field;
        if (!field->is_fixed)
            for (size_t i = 0; i < count; i++)
                ends[i] = (uint64_t)(put_value(packed, into + ends[i], column, rows[i]) - into);
        else if (!column->is_plain)
            for (size_t i = 0; i < count; i++)
                put_value(packed, into + starts[i] + field->offset, column, rows[i]);
        else if (field->size && count)
            pack_plain(column, rows, count, into + field->offset, starts);
    }
    if (packed->gaps.count > 1)
        qsort(packed->gaps.items, packed->gaps.count, sizeof *packed->gaps.items, compare_gaps);
}
