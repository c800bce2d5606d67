#include "worker/snapshot/saved_fields.h"

#include "common/base/limits.h"
#include "common/data/tensor.h"

json_t *saved_fields_describe(const struct field_set *fields)
{
    json_t *saved = field_set_to_json(fields), *by_name = json_object_get(saved, "fields");
    VEC_EACH (field, &fields->declared)
        json_object_set_new(json_object_get(by_name, field->name), "ragged",
                            json_boolean(field->type.ragged));
    if (fields->open && fields->open_dtype)
        json_object_set_new(saved, "dtype_of_more_fields", json_string(dtype_name(fields->open_dtype)));
    return saved;
}

bool saved_fields_declare(json_t *saved, feedline_setup *setup)
{
    json_t *by_name = json_object_get(saved, "fields"), *field;
    if (!json_is_object(by_name) || json_object_size(by_name) > LIMIT_FIELDS)
        return false;
    setup_open_fields(setup, dtype_named(json_text_at(saved, "dtype_of_more_fields")));
    setup->fields->open = json_flag_at(saved, "has_more_fields");
    const char *name;
    json_object_foreach (by_name, name, field) {
        const json_t *shape = json_object_get(field, "shape");
        if (json_array_size(shape) >= FEEDLINE_MAX_RANK)
            return false;
        feedline_field_type type = {.dtype = dtype_named(json_text_at(field, "dtype")),
                                    .rank = json_is_array(shape) ? (int32_t)json_array_size(shape) : -1,
                                    .ragged = json_flag_at(field, "ragged")};
        for (int32_t i = 0; i < type.rank; i++)
            type.shape[i] = MAX(json_integer_value(json_array_get(shape, (size_t)i)), -1);
        setup_declare(setup, arena_text(setup->arena, name), &type);
    }
    return true;
}
