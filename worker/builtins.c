#include "worker/builtins.h"

#define LIST_SOURCE(name) &name##_source,
#define LIST_OPERATOR(name) &name##_operator,

const feedline_plugin builtin_steps = {
    .abi = FEEDLINE_PLUGIN_ABI,
    .sources = (const feedline_source *const[]){BUILTIN_SOURCES(LIST_SOURCE) NULL},
    .operators = (const feedline_operator *const[]){BUILTIN_OPERATORS(LIST_OPERATOR) NULL},
};
