#include "common/pipeline/built_in.h"

#include <pthread.h>

extern const char *const pipeline_schema[];

static json_t *parsed_schema; /* any thread reads it */

static void parse_schema(void)
{
    parsed_schema = json_loads(pipeline_schema[0], 0, NULL);
}

static const json_t *shared_schema(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_schema);
    return parsed_schema;
}

json_t *built_in_schema(void)
{
    return json_deep_copy(shared_schema());
}

const char *built_in_name(const json_t *steps, const char *key, size_t at)
{
    const json_t *properties = json_object_get(json_array_get(steps, at), "properties");
    return json_text_at(json_object_get(properties, key), "const");
}

json_t *built_in_step(const json_t *steps, const char *key, const char *name)
{
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (text_equal(built_in_name(steps, key, i), name))
            return json_array_get(steps, i);
    return NULL;
}

bool built_in_has(const char *kind, const char *name)
{
    const json_t *choice = json_object_get(json_object_get(shared_schema(), "$defs"), kind);
    const char *key = json_text_at(json_object_get(choice, "discriminator"), "propertyName");
    return built_in_step(json_object_get(choice, "oneOf"), key, name);
}
