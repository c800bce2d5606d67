/* `rename`: gives fields new names, all at once. It never overwrites a field. */
#include "worker/builtins.h"
#include "worker/engine/sample.h"
#include "worker/engine/setup.h"

static feedline_status name_is_taken(const char *old, const char *new, feedline_status status,
                                     feedline_error *error)
{
    return FAIL(error, status,
                "\"%s\" cannot become \"%s\", which is another field's name\n"
                "  rename that field too, or drop it first with select",
                old, new);
}

static feedline_status rename_create(feedline_setup *setup, void **state, feedline_error *error)
{
    json_t *names = *state = json_object_get(setup->settings, "fields"), *value;
    AUTO(json_decrefp) json_t *taken = json_object();
    const char *old;
    json_object_foreach (names, old, value) {
        const char *new = json_string_value(value);
        feedline_field_type type;
        TRY(setup_need(setup, old, &type, error));
        if (json_object_get(taken, new) ||
            (field_set_find(setup->fields, new) && !json_object_get(names, new)))
            return name_is_taken(old, new, FEEDLINE_INVALID, error);
        json_object_set_new(taken, new, json_true());
        setup_declare(setup, old, &type);
    }
    VEC_EACH (field, &setup->fields->declared)
        field->name = json_text_at(names, field->name) ?: field->name;
    return FEEDLINE_OK;
}

static feedline_status rename_apply(void *state, feedline_sample *sample, feedline_error *error)
{
    json_t *names = state, *value;
    const char *old;
    json_object_foreach (names, old, value) {
        const char *new = json_string_value(value);
        struct field *field;
        TRY(sample_need(sample, old, &field, error));
        if (sample_find(sample, new) && !json_object_get(names, new))
            return name_is_taken(old, new, FEEDLINE_BAD_RECORD, error);
    }
    for (size_t i = 0; i < sample->count; i++)
        sample->fields[i].name = json_text_at(names, sample->fields[i].name) ?: sample->fields[i].name;
    return FEEDLINE_OK;
}

const feedline_operator rename_operator = {
    .size = sizeof rename_operator,
    .name = "rename",
    .create = rename_create,
    .apply = rename_apply,
};
