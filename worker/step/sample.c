#include "worker/step/sample.h"

#include "common/base/limits.h"
#include "common/data/block.h"
#include "common/data/tensor.h"
#include "worker/step/setup.h"

size_t sample_count(const feedline_sample *sample)
{
    return sample->count;
}

const char *sample_name(const feedline_sample *sample, size_t at)
{
    return at < sample->count ? sample->fields[at].name : NULL;
}

const char *sample_kind(const feedline_sample *sample, size_t at)
{
    return at < sample->count ? sample->fields[at].kind : NULL;
}

void sample_set_kind(feedline_sample *sample, size_t at, const char *kind)
{
    if (at < sample->count)
        sample->fields[at].kind = text_is_empty(kind) ? NULL : kind;
}

uint64_t sample_epoch(const feedline_sample *sample)
{
    return sample->epoch;
}

uint64_t sample_position(const feedline_sample *sample)
{
    return sample->position;
}

void sample_add_row(feedline_sample *sample, const struct block *block, uint64_t row,
                    const struct column **scratch)
{
    size_t count = block_row_columns(block, row, scratch);
    for (size_t i = 0; i < count; i++) {
        column_row(scratch[i], row,
                   &sample_add(sample, scratch[i]->name, scratch[i]->dtype, NULL, 0)->tensor);
        sample_set_kind(sample, sample->count - 1, column_traits(scratch[i], row)->kind);
    }
}

void *sample_alloc(feedline_sample *sample, size_t size)
{
    return arena_alloc(sample->arena, size);
}

void sample_grow(feedline_sample *sample)
{
    sample->capacity = MAX(sample->capacity * 2, 4);
    struct field *grown = sample_alloc(sample, sample->capacity * sizeof *grown);
    if (sample->count)
        memcpy(grown, sample->fields, sample->count * sizeof *grown);
    sample->fields = grown;
}

struct field *sample_add_vector(feedline_sample *sample, const char *name, feedline_dtype dtype,
                                int64_t length)
{
    struct field *field = sample_add(sample, name, dtype, NULL, (size_t)length * dtype_size(dtype));
    field->tensor.rank = 1;
    field->tensor.shape[0] = length;
    return field;
}

struct field *sample_find(feedline_sample *sample, const char *name)
{
    for (size_t i = 0; i < sample->count; i++)
        if (text_equal(sample->fields[i].name, name))
            return &sample->fields[i];
    return NULL;
}

feedline_status sample_need(feedline_sample *sample, const char *name, struct field **field,
                            feedline_error *error)
{
    if ((*field = sample_find(sample, name)))
        return FEEDLINE_OK;
    const char **names = sample_alloc(sample, sample->count * sizeof *names);
    for (size_t i = 0; i < sample->count; i++)
        names[i] = sample->fields[i].name;
    field_missing(error, FEEDLINE_BAD_RECORD, name, names, sample->count);
    return FEEDLINE_BAD_RECORD;
}

feedline_status field_check_size(const struct field *field, feedline_error *error)
{
    if (field->tensor.size > LIMIT_RECORD_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "field \"%s\" has %zu bytes, and the limit is %zu",
                    field->name, field->tensor.size, (size_t)LIMIT_RECORD_BYTES);
    return FEEDLINE_OK;
}

feedline_status sample_render_into(feedline_sample *sample, const struct field *field, void *into,
                                   feedline_error *error)
{
    const struct planned_step *asker = meter_switch(sample->meter, field->deferred->stage);
    feedline_status status = field->deferred->render(field->deferred, sample, &field->tensor, into, error);
    meter_switch(sample->meter, asker);
    return status;
}

feedline_status sample_render(feedline_sample *sample, struct field *field, feedline_error *error)
{
    if (!field->deferred)
        return FEEDLINE_OK;
    TRY(field_check_size(field, error));
    void *data = sample_alloc(sample, field->tensor.size);
    TRY(sample_render_into(sample, field, data, error));
    field->tensor.data = data;
    field->deferred = NULL;
    return FEEDLINE_OK;
}

feedline_status sample_get(feedline_sample *sample, const char *name, const feedline_tensor **tensor,
                           feedline_error *error)
{
    struct field *field;
    TRY(sample_need(sample, name, &field, error));
    *tensor = &field->tensor;
    return sample_render(sample, field, error);
}

feedline_status sample_get_bytes(feedline_sample *sample, const char *name, const uint8_t **data,
                                 size_t *size, feedline_error *error)
{
    const feedline_tensor *tensor;
    TRY(sample_get(sample, name, &tensor, error));
    if (!dtype_is_text(tensor->dtype) || tensor->rank != 0)
        return FAIL(error, FEEDLINE_FAILED, "field \"%s\" must be one bytes or string value, but it is %s%s",
                    name, dtype_name(tensor->dtype), shape_text(tensor->rank, tensor->shape).text);
    *data = tensor->data;
    *size = tensor->size;
    return FEEDLINE_OK;
}

void sample_set(feedline_sample *sample, const char *name, const feedline_tensor *tensor)
{
    struct field *field = sample_find(sample, name);
    if (!field)
        field = sample_add(sample, name, tensor->dtype, NULL, 0);
    field->deferred = NULL;
    field->tensor = *tensor;
}

feedline_status sample_add_new(feedline_sample *sample, const char *name, const feedline_tensor *tensor,
                               feedline_error *error)
{
    if (sample_find(sample, name))
        return field_taken(error, FEEDLINE_BAD_RECORD, name);
    sample_add(sample, name, tensor->dtype, NULL, 0)->tensor = *tensor;
    return FEEDLINE_OK;
}

void sample_remove(feedline_sample *sample, const char *name)
{
    struct field *field = sample_find(sample, name);
    if (field)
        memmove(field, field + 1, (size_t)(sample->fields + --sample->count - field) * sizeof *field);
}

uint64_t sample_random(feedline_sample *sample)
{
    return random_derive(random_derive(sample->key, sample->step), sample->draws++);
}

void sample_drop(feedline_sample *sample)
{
    sample->dropped = true;
}

bool sample_is_opaque(const feedline_sample *sample)
{
    for (size_t at = 0; at < sample->count; at++)
        if (sample->fields[at].deferred)
            return true;
    return false;
}

void sample_visit_memory(const feedline_sample *sample, memory_visitor *visit, void *context)
{
    if (sample->late)
        sample->late->visit(sample->late, visit, context);
    for (size_t at = 0; at < sample->count; at++) {
        const struct field *field = &sample->fields[at];
        visit(context, field->name, strlen(field->name) + 1);
        if (field->kind)
            visit(context, field->kind, strlen(field->kind) + 1);
        if (!field->deferred)
            visit(context, field->tensor.data, field->tensor.size);
        if (dtype_is_text(field->tensor.dtype) && field->tensor.rank && field->tensor.offsets)
            visit(context, field->tensor.offsets, (tensor_items(&field->tensor) + 1) * sizeof(uint64_t));
    }
}

struct memory_search {
    uintptr_t start, end;
    size_t uses;
};

static void note_use(void *context, const void *start, size_t size)
{
    struct memory_search *search = context;
    search->uses += (uintptr_t)start <= search->end && search->start <= (uintptr_t)start + size;
}

static size_t count_uses(const feedline_sample *sample, const void *start, size_t size)
{
    struct memory_search search = {.start = (uintptr_t)start, .end = (uintptr_t)start + size};
    sample_visit_memory(sample, note_use, &search);
    return search.uses;
}

bool sample_uses(const void *context, const char *start, size_t size)
{
    return sample_is_opaque(context) || count_uses(context, start, size);
}

bool sample_owns_huge(const feedline_sample *sample, const struct field *field)
{
    return arena_find_huge(sample->arena, field->tensor.data, &(size_t){0}) && !sample->has_met_window &&
           !sample_is_opaque(sample) && count_uses(sample, field->tensor.data, field->tensor.size) == 1;
}
