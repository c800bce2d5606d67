#include "worker/builtins.h"

#include "common/registry.h"

#define WEAK_SOURCE(name) extern const feedline_source name##_source __attribute__((weak));
#define WEAK_OPERATOR(name) extern const feedline_operator name##_operator __attribute__((weak));
BUILTIN_SOURCES(WEAK_SOURCE)
BUILTIN_OPERATORS(WEAK_OPERATOR)

feedline_status builtins_register(feedline_error *error)
{
    static const feedline_source *sources[32];
    static const feedline_operator *operators[32];
    static const feedline_plugin plugin = {FEEDLINE_PLUGIN_ABI, sources, operators};
    size_t num_sources = 0, num_operators = 0;
#define LIST_SOURCE(name) \
    if (&name##_source)   \
        sources[num_sources++] = &name##_source;
#define LIST_OPERATOR(name) \
    if (&name##_operator)   \
        operators[num_operators++] = &name##_operator;
    BUILTIN_SOURCES(LIST_SOURCE)
    BUILTIN_OPERATORS(LIST_OPERATOR)
    return registry_add(&plugin, NULL, error);
}
