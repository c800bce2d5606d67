/* `select`: keeps some fields, in the order named. A deferred field that is dropped is never made. */
#include "worker/builtins.h"
#include "worker/engine/sample.h"
#include "worker/engine/setup.h"

static feedline_status select_create(feedline_setup *setup, void **state, feedline_error *error)
{
    json_t *names = *state = json_object_get(setup->settings, "fields");
    size_t count = json_array_size(names);
    struct declared_field *kept = arena_zeroed(setup->arena, count, sizeof *kept);
    for (size_t i = 0; i < count; i++) {
        kept[i].name = json_string_value(json_array_get(names, i));
        TRY(setup_need(setup, kept[i].name, &kept[i].type, error));
    }
    setup_clear_fields(setup);
    VEC_APPEND(&setup->fields->declared, kept, count);
    return FEEDLINE_OK;
}

static feedline_status select_apply(void *names, feedline_sample *sample, feedline_error *error)
{
    size_t count = json_array_size(names);
    for (size_t i = 0; i < count; i++) {
        struct field *found;
        TRY(sample_need(sample, json_string_value(json_array_get(names, i)), &found, error));
        struct field displaced = sample->fields[i];
        sample->fields[i] = *found;
        *found = displaced;
    }
    sample->count = count;
    return FEEDLINE_OK;
}

const feedline_operator select_operator = {
    .size = sizeof select_operator,
    .name = "select",
    .create = select_create,
    .apply = select_apply,
};
