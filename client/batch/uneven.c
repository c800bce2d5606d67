#include "client/batch/uneven.h"

#include "client/batch/jagged.h"
#include "client/batch/padding.h"

struct uneven {
    struct element *element;
    const span_vec *spans;
    size_t *cursors; /* for each span, its first column of a name that is yet to be listed */
};

/* The least name that is left, or NULL. */
static const char *next_name(const struct uneven *batch)
{
    const char *least = NULL;
    for (size_t i = 0; i < batch->spans->count; i++) {
        const struct block *block = &batch->spans->items[i].received->block;
        const char *name =
            batch->cursors[i] < block->num_columns ? block->columns[batch->cursors[i]].name : NULL;
        least = name && (!least || strcmp(name, least) < 0) ? name : least;
    }
    return least;
}

static void clear(feedline_tensor *tensor, feedline_dtype dtype)
{
    static uint64_t nothing;
    tensor->dtype = dtype;
    tensor->data = &nothing;
    tensor->size = 0;
    tensor->offsets = dtype_is_text(dtype) ? &nothing : NULL;
}

struct listed {
    feedline_tensor *rows;
    uint64_t count, absent;
    bool has_json, ragged;
};

/* Of the columns from `column` up to `end`, which share a name, at most one has the row. */
static void list_row(struct element *element, const struct column *column, const struct column *end,
                     uint64_t row, struct listed *listed)
{
    while (column < end && !column_has_row(column, row))
        column++;
    feedline_tensor *tensor = &listed->rows[listed->count];
    if (column == end) {
        *tensor = (feedline_tensor){.rank = 1};
        clear(tensor, FEEDLINE_UINT8);
        element_add_traits(element, listed->count++, UINT32_MAX, FEEDLINE_KIND_ABSENT);
        listed->absent++;
        return;
    }
    const struct trait_run *traits = column_traits(column, row);
    column_row(column, row, tensor);
    element_add_traits(element, listed->count++, traits->place, traits->kind);
    listed->has_json |= text_after(traits->kind, FEEDLINE_KIND_JSON) != NULL;
    listed->ragged |= column->ragged;
}

static feedline_status list_field(const struct uneven *batch, const char *name, struct listed *listed,
                                  feedline_error *error)
{
    element_add_field(batch->element, name);
    *listed = (struct listed){0};
    TRY(element_add_list(batch->element, &listed->rows, error));
    for (size_t i = 0; i < batch->spans->count; i++) {
        const struct block_span *span = &batch->spans->items[i];
        const struct block *block = &span->received->block;
        size_t first = batch->cursors[i], *end = &batch->cursors[i];
        while (*end < block->num_columns && text_equal(block->columns[*end].name, name))
            ++*end;
        for (uint64_t row = span->first; row < span->first + span->count; row++)
            list_row(batch->element, block->columns + first, block->columns + *end, row, listed);
    }
    return FEEDLINE_OK;
}

/* ---- Finding one type ---- */

/* An empty list does not show what it is a list of. */
static bool is_empty_list(const feedline_tensor *row)
{
    return row->rank == 1 && row->shape[0] == 0;
}

/* Python has one integer and one float, which its programs mix freely with each other and with NumPy's. */
static feedline_dtype common_dtype(feedline_dtype one, feedline_dtype other)
{
    if (one == other)
        return one;
    if (!dtype_is_float(one) || (dtype_is_float(other) && other > one))
        return dtype_is_float(other) ? common_dtype(other, one) : FEEDLINE_ANY_DTYPE;
    return other == FEEDLINE_INT64 || (one == FEEDLINE_FLOAT64 && dtype_is_float(other)) ? one
                                                                                         : FEEDLINE_ANY_DTYPE;
}

static feedline_status convert(struct element *element, feedline_tensor *row, feedline_dtype dtype,
                               feedline_error *error)
{
    size_t from_size = dtype_size(row->dtype), to_size = dtype_size(dtype), items = row->size / from_size;
    void *memory;
    TRY(element_alloc(element, items * to_size, &memory, error));
    for (size_t i = 0; i < items; i++) {
        long double value = item_load(row->dtype, (const uint8_t *)row->data + i * from_size);
        uint8_t *item = (uint8_t *)memory + i * to_size;
        if (!item_store(dtype, value, item) ||
            (row->dtype == FEEDLINE_INT64 && item_load(dtype, item) != value))
            return FAIL(error, FEEDLINE_FAILED, "one sample has %s, which cannot hold another's %.0Lf",
                        dtype_name(dtype), value);
    }
    row->dtype = dtype;
    row->data = memory;
    row->size = items * to_size;
    return FEEDLINE_OK;
}

static feedline_status refuse_types(const char *name, const feedline_tensor *one,
                                    const feedline_tensor *other, feedline_error *error)
{
    return FAIL(error, FEEDLINE_FAILED,
                "field \"%s\" is %s with %d dimensions in one sample, and %s with %d in another", name,
                dtype_name(one->dtype), one->rank, dtype_name(other->dtype), other->rank);
}

static feedline_status give_one_type(struct element *element, const char *name, const struct listed *listed,
                                     feedline_error *error)
{
    feedline_tensor *rows = listed->rows, *end = rows + listed->count, *full = rows;
    while (full < end && is_empty_list(full))
        full++;
    feedline_tensor model = full < end ? *full : *rows;
    /* The narrower floats each fit this one, but not one another. */
    for (const feedline_tensor *row = rows; row < end; row++)
        if (row->dtype == FEEDLINE_FLOAT64 && !is_empty_list(row) && common_dtype(model.dtype, row->dtype))
            model.dtype = FEEDLINE_FLOAT64;
    for (const feedline_tensor *row = rows; row < end; row++) {
        if (is_empty_list(row) && model.rank)
            continue;
        feedline_dtype common = common_dtype(model.dtype, row->dtype);
        if (!common || row->rank != model.rank)
            return refuse_types(name, &model, row, error);
        model.dtype = common;
    }
    for (feedline_tensor *row = rows; row < end; row++) {
        if (is_empty_list(row)) {
            *row = model;
            row->shape[0] = 0;
            clear(row, model.dtype);
        } else if (row->dtype != model.dtype) {
            TRY_IN(convert(element, row, model.dtype, error), error, "field \"%s\"", name);
        }
    }
    return FEEDLINE_OK;
}

static feedline_status stack_if_alike(struct element *element, size_t at, const struct listed *listed,
                                      feedline_error *error)
{
    const feedline_tensor *rows = listed->rows;
    if (listed->ragged || dtype_is_text(rows->dtype))
        return FEEDLINE_OK;
    for (uint64_t i = 1; i < listed->count; i++)
        if (memcmp(rows[i].shape, rows->shape, (size_t)rows->rank * sizeof *rows->shape) != 0)
            return FEEDLINE_OK;
    feedline_tensor *stacked = element_unlist(element, at);
    *stacked = *rows;
    tensor_stack_shape(stacked, listed->count);
    TRY(element_alloc(element, stacked->size, &stacked->data, error));
    for (uint64_t i = 0; i < listed->count; i++)
        memcpy((uint8_t *)stacked->data + i * rows->size, rows[i].data, rows->size);
    return FEEDLINE_OK;
}

static feedline_status settle(struct element *element, size_t at, const struct listed *listed,
                              const json_t *settings, feedline_error *error)
{
    const char *name = element->fields[at].name;
    bool is_padded = json_object_get(json_object_get(settings, "pad"), name);
    bool is_jagged = jagged_has(settings, name);
    if ((listed->has_json || listed->absent) && (is_padded || is_jagged))
        return FAIL(error, FEEDLINE_FAILED, "field \"%s\" cannot be %s: in some samples it is no tensor",
                    name, is_padded ? "padded" : "jagged");
    if (listed->has_json || listed->absent)
        return FEEDLINE_OK;
    TRY(give_one_type(element, name, listed, error));
    if (!is_padded && !is_jagged)
        return stack_if_alike(element, at, listed, error);
    TRY_IN(is_padded ? element_pad(element, settings, error) : element_make_jagged(element, error), error,
           "field \"%s\"", name);
    return FEEDLINE_OK;
}

feedline_status element_fill_uneven(struct element *element, const span_vec *spans, const json_t *batch,
                                    bool unstacked, feedline_error *error)
{
    AUTO(free_pointer) size_t *cursors = xcalloc(spans->count, sizeof *cursors);
    struct uneven uneven = {.element = element, .spans = spans, .cursors = cursors};
    const char *missing = NULL;
    bool has_json = false;
    for (const char *name; (name = next_name(&uneven));) {
        struct listed listed;
        TRY(list_field(&uneven, name, &listed, error));
        if (listed.absent == listed.count) { /* only the blocks' other rows have it */
            element->runs.count--;
            element->public.num_fields--;
            continue;
        }
        missing = listed.absent && !missing ? name : missing;
        has_json |= listed.has_json;
        if (!unstacked)
            TRY(settle(element, element->public.num_fields - 1, &listed, batch, error));
    }
    if (unstacked || has_json || !missing)
        return FEEDLINE_OK;
    error_set(error, FEEDLINE_FAILED, "some samples have the field \"%s\", and others do not", missing);
    return error_hint(error, "use \"select\" to keep the fields that all of them have");
}
