#include "worker/output/block_builder.h"

#include "common/base/limits.h"

#define LARGEST_SHARED_BYTES (256 * MIB)

void block_builder_begin(struct block_builder *builder, uint64_t expected_rows,
                         const struct field_set *declared)
{
    *builder = (struct block_builder){.built = built_block_new(),
                                      .expected_rows = expected_rows,
                                      .declared = declared,
                                      .places = json_object()};
}

void block_builder_expect_huge(struct block_builder *builder)
{
    builder->built->is_huge = true;
    VEC_EACH (growing, &builder->columns)
        growing->grows_sparsely = true;
}

static struct growing_column *existing_column(const struct block_builder *builder, const struct field *field)
{
    const json_t *place = json_object_get(builder->places, field->name);
    if (!place)
        return NULL;
    size_t guess = (size_t)json_integer_value(place);
    if (guess < builder->columns.count && growing_fits(&builder->columns.items[guess], field))
        return &builder->columns.items[guess];
    VEC_EACH (growing, &builder->columns)
        if (growing_fits(growing, field))
            return growing;
    return NULL;
}

static feedline_status find_column(struct block_builder *builder, const struct field *field,
                                   struct growing_column **found, feedline_error *error)
{
    if ((*found = existing_column(builder, field)))
        return FEEDLINE_OK;
    const feedline_tensor *tensor = &field->tensor;
    if (!tensor->dtype || (unsigned)tensor->dtype >= NUM_DTYPES ||
        (unsigned)tensor->rank >= FEEDLINE_MAX_RANK)
        return FAIL(error, FEEDLINE_FAILED, "field \"%s\" needs a dtype, and at most %d dimensions",
                    field->name, FEEDLINE_MAX_RANK - 1);
    if (builder->columns.count >= LIMIT_FIELDS)
        return FAIL(error, FEEDLINE_FAILED, "samples may have at most %d different fields", LIMIT_FIELDS);
    const struct declared_field *declared =
        builder->declared ? field_set_entry_from(builder->declared, builder->columns.count, field->name)
                          : NULL;
    struct growing_column added = {
        .column = {.name = arena_text(&builder->built->arena, field->name),
                   .dtype = tensor->dtype,
                   .rank = tensor->rank,
                   .ragged = declared && declared->type.ragged,
                   .row_size = tensor->size},
        .declared_name = declared ? declared->name : NULL,
        .plain_place = SIZE_MAX,
        .grows_sparsely = builder->built->is_huge,
        .varied = dtype_is_text(tensor->dtype),
        .has_declared_shape = declared && declared->type.rank >= 0 &&
                              shape_items(declared->type.rank, declared->type.shape) != UINT64_MAX,
    };
    memcpy(added.column.shape, tensor->shape, (size_t)tensor->rank * sizeof *tensor->shape);
    json_object_set_new_nocheck(builder->places, field->name,
                                json_integer((json_int_t)builder->columns.count));
    VEC_PUSH(&builder->columns, added);
    *found = &VEC_LAST(&builder->columns);
    return FEEDLINE_OK;
}

static inline feedline_status column_at(struct block_builder *builder, const struct field *field, size_t at,
                                        struct growing_column **growing, feedline_error *error)
{
    /* Samples nearly always have the same fields in the same order. */
    if (at < builder->columns.count && growing_fits(&builder->columns.items[at], field))
        *growing = &builder->columns.items[at];
    else
        TRY(find_column(builder, field, growing, error));
    if ((*growing)->plain_place != at || field->kind)
        growing_note_traits(*growing, builder->rows, at, field->kind ?: "", &builder->built->arena);
    return FEEDLINE_OK;
}

static inline feedline_status append_value(const struct block_builder *builder,
                                           struct growing_column *growing, uint64_t row,
                                           feedline_sample *sample, struct field *field,
                                           feedline_error *error)
{
    struct column *column = &growing->column;
    size_t size = field->tensor.size;
    if (growing->rows > row)
        return FAIL(error, FEEDLINE_FAILED, "the sample has two fields called \"%s\"", field->name);
    const struct run_field *runs = field->deferred && builder->keeps_runs ? run_field_of(field) : NULL;
    if (runs && runs->count * sizeof *runs->runs < size)
        return growing_append_runs(growing, row, runs, field->tensor.shape, error);
    if (!growing_stays_uniform(growing, &field->tensor, row))
        return growing_append_varied(growing, row, builder->expected_rows, sample, field, error);
    if (!growing->buffer || column->size + size > growing->capacity) {
        TRY(growing_check_field(field, error));
        /* Growing by steps would hold a huge document's packed rows twice. */
        size_t needed =
            MAX(column->size + size, growing->has_declared_shape ? size * builder->likely_rows : 0);
        TRY(growing_reserve(growing, needed, size * builder->expected_rows, error));
    }
    TRY(growing_write_bytes(sample, field, column->data + column->size, error));
    column->size += size;
    growing->rows++;
    return FEEDLINE_OK;
}

static inline feedline_status append_field(struct block_builder *builder, feedline_sample *sample, size_t at,
                                           feedline_error *error)
{
    struct growing_column *growing;
    TRY(column_at(builder, &sample->fields[at], at, &growing, error));
    return append_value(builder, growing, builder->rows, sample, &sample->fields[at], error);
}

/* Counts the rows that `count` of the columns were just given, or takes them back after a failure. */
static inline feedline_status conclude_rows(struct block_builder *builder, uint64_t rows, size_t count,
                                            feedline_status status, feedline_error *error)
{
    for (size_t i = 0; count != builder->columns.count && i < builder->columns.count; i++) {
        struct growing_column *growing = &builder->columns.items[i];
        if (status == FEEDLINE_OK && !growing->varied && growing->rows <= builder->rows)
            status = growing_make_varied(growing, error);
    }
    if (status == FEEDLINE_OK)
        builder->rows += rows;
    else
        block_builder_truncate(builder, builder->rows);
    return status;
}

/* Tables are mostly 4- and 8-byte numbers, in the same order in each sample. This appends the sample's
 * leading ones with no call and nothing reloaded, and returns how many it took. */
static size_t append_plain_numbers(struct block_builder *builder, const feedline_sample *sample)
{
    struct growing_column *growing = builder->columns.items;
    const struct field *field = sample->fields;
    size_t count = MIN(sample->count, builder->columns.count), at = 0;
    for (uint64_t row = builder->rows; at < count; at++, growing++, field++) {
        size_t size = field->tensor.size, used = growing->column.size;
        if (!growing->number_room || field->name != growing->declared_name || field->deferred ||
            field->kind || growing->plain_place != at || field->tensor.rank ||
            field->tensor.dtype != growing->column.dtype || size != growing->column.row_size ||
            used + size > growing->number_room || growing->rows != row)
            break;
        if (size == sizeof(uint64_t))
            memcpy(growing->column.data + used, field->tensor.data, sizeof(uint64_t));
        else
            memcpy(growing->column.data + used, field->tensor.data, sizeof(uint32_t));
        growing->column.size = used + size;
        growing->rows = row + 1;
    }
    return at;
}

/* Buffers are sized by the first row, and huge pages make all of a buffer resident, used or not. */
static void expect_rows_of(struct block_builder *builder, uint64_t row_bytes)
{
    if (builder->most_bytes)
        builder->expected_rows = MIN(builder->expected_rows, builder->most_bytes / MAX(row_bytes, 1) + 1);
}

static uint64_t size_of_sample(const feedline_sample *sample)
{
    uint64_t size = 0;
    for (size_t at = 0; at < sample->count; at++)
        size += sample->fields[at].tensor.size;
    return size;
}

feedline_status block_builder_append(struct block_builder *builder, feedline_sample *sample,
                                     feedline_error *error)
{
    if (!builder->rows)
        expect_rows_of(builder, size_of_sample(sample));
    feedline_status status = FEEDLINE_OK;
    for (size_t at = append_plain_numbers(builder, sample); at < sample->count && status == FEEDLINE_OK; at++)
        status = append_field(builder, sample, at, error);
    return conclude_rows(builder, 1, sample->count, status, error);
}

static struct field field_of_row(const feedline_columns *columns, size_t at, size_t row)
{
    struct field field = {.name = columns->fields[at].name, .kind = columns->fields[at].kind};
    field_column_row(&columns->fields[at], row, columns->arena, &field.tensor);
    return field;
}

static feedline_status append_column(struct block_builder *builder, const feedline_columns *columns,
                                     size_t at, feedline_error *error)
{
    const feedline_tensor *items = &columns->fields[at].items;
    struct field field = field_of_row(columns, at, 0);
    struct growing_column *growing;
    TRY(column_at(builder, &field, at, &growing, error));
    struct column *column = &growing->column;
    if (!columns->fields[at].shapes && growing_stays_uniform(growing, &field.tensor, builder->rows)) {
        TRY(growing_check_field(&field, error));
        TRY(growing_reserve(growing, column->size + items->size, column->row_size * builder->expected_rows,
                            error));
        memcpy(column->data + column->size, items->data, items->size);
        column->size += items->size;
        growing->rows += columns->rows;
        return FEEDLINE_OK;
    }
    for (size_t row = 0; row < columns->rows; row++) {
        field_column_row(&columns->fields[at], row, columns->arena, &field.tensor);
        TRY(append_value(builder, growing, builder->rows + row, NULL, &field, error));
    }
    return FEEDLINE_OK;
}

/* For all the expected rows, if it is sure to stay uniform. Else 0. */
static size_t shared_size(const struct block_builder *builder, const struct growing_column *growing)
{
    bool is_sure = !growing->varied && !growing->column.ragged;
    return is_sure ? roundup(growing->column.row_size * builder->expected_rows, BUFFER_ALIGNMENT) : 0;
}

/* A table has too many columns for each to be a memory file of its own. */
static feedline_status share_buffer(struct block_builder *builder, const feedline_columns *columns,
                                    feedline_error *error)
{
    size_t size = 0;
    for (size_t at = 0; at < columns->count && size <= LARGEST_SHARED_BYTES; at++) {
        struct field field = field_of_row(columns, at, 0);
        struct growing_column *growing;
        TRY(column_at(builder, &field, at, &growing, error));
        size += shared_size(builder, growing);
    }
    if (!size || size > LARGEST_SHARED_BYTES)
        return FEEDLINE_OK;
    struct buffer *buffer;
    TRY(buffer_acquire(size, true, &buffer, error));
    size_t offset = 0;
    VEC_EACH (growing, &builder->columns) {
        if ((size = shared_size(builder, growing)))
            growing_adopt(growing, buffer_retain(buffer), offset, size);
        offset += size;
    }
    builder->built->bytes += buffer->capacity - offset;
    buffer_release(buffer);
    return FEEDLINE_OK;
}

feedline_status block_builder_append_columns(struct block_builder *builder, const feedline_columns *columns,
                                             feedline_error *error)
{
    if (!columns->rows)
        return FEEDLINE_OK;
    if (!builder->rows)
        expect_rows_of(builder, columns_size(columns) / columns->rows);
    feedline_status status = builder->columns.count ? FEEDLINE_OK : share_buffer(builder, columns, error);
    for (size_t at = 0; at < columns->count && status == FEEDLINE_OK; at++)
        status = append_column(builder, columns, at, error);
    return conclude_rows(builder, columns->rows, columns->count, status, error);
}

void block_builder_end_batch(struct block_builder *builder)
{
    u64_list *ends = &builder->built->batch_ends;
    if (builder->rows > (ends->count ? VEC_LAST(ends) : 0))
        VEC_PUSH(ends, builder->rows);
}

uint64_t block_builder_size(const struct block_builder *builder)
{
    uint64_t size = 0;
    VEC_EACH (growing, &builder->columns)
        size += column_size(&growing->column, growing->rows) +
                (growing->column.has_runs ? 0 : growing->layout.count * sizeof(uint64_t));
    return size;
}

void block_builder_truncate(struct block_builder *builder, uint64_t rows)
{
    VEC_EACH (growing, &builder->columns)
        growing_truncate(growing, rows);
    builder->rows = rows;
    builder->built->origins.count = MIN(builder->built->origins.count, rows);
    for (u64_list *ends = &builder->built->batch_ends; ends->count && VEC_LAST(ends) > rows;)
        ends->count--;
}

static int compare_columns(const void *a, const void *b)
{
    return strcmp(((const struct growing_column *)a)->column.name,
                  ((const struct growing_column *)b)->column.name);
}

struct built_block *block_builder_finish(struct block_builder *builder)
{
    struct built_block *built = builder->built;
    size_t count = builder->columns.count;
    if (count)
        qsort(builder->columns.items, count, sizeof *builder->columns.items, compare_columns);
    built->block = (struct block){.rows = builder->rows, .num_columns = count};
    /* The larger comes last, or the arena would double after it. */
    built->buffers = arena_zeroed(&built->arena, count, sizeof(struct buffer *));
    built->block.columns = arena_zeroed(&built->arena, count, sizeof(struct column));
    built->outcome.rows = builder->rows;
    built->outcome.origins =
        (struct blob){.data = built->origins.items, .size = built->origins.count * sizeof(uint32_t)};
    built->outcome.batch_ends = built->batch_ends;
    built->bytes += built->outcome.origins.size + built->part_tallies.count * sizeof(uint64_t);
    for (size_t i = 0; i < count; i++) {
        struct growing_column *growing = &builder->columns.items[i];
        built->bytes += growing_finish(growing, builder->rows);
        built->bytes += sizeof(struct column) + growing->column.traits.capacity * sizeof(struct trait_run);
        built->block.columns[i] = growing->column;
        built->buffers[i] = growing->buffer;
    }
    VEC_FREE(&builder->columns);
    json_decref(builder->places);
    return built;
}
