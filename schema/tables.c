#define SCHEMA_TABLES
#include "schema/calls.h"

#define CALL_TYPE(number, NAME, request, reply) [number] = {#NAME, &request##_type, &reply##_type},
const struct call_type call_types[NUM_CALLS] = {CALLS(CALL_TYPE)};
