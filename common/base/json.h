/* jansson, with shorthands for reading members whose type is already checked. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/base/text.h"

/* NULL if absent. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* 0 if absent. */
static inline int64_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool json_flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* A string from text that need not be UTF-8, such as a file's name. */
static inline json_t *json_any_text(const char *text)
{
    AUTO(free_pointer) char *copy = xstrdup(text ?: "");
    text_repair_utf8(copy);
    return json_string(copy);
}
