#define SCHEMA_TABLES
#include "schema/calls.h"
#include "schema/rows.h"

#define CALL_TYPE(number, NAME, request, reply) [number] = {#NAME, &request##_type, &reply##_type},
const struct call_type call_types[NUM_CALLS] = {CALLS(CALL_TYPE)};

#define TABLE_TYPE(NAME, table, row) [TABLE_##NAME] = {#table, &row##_type},
const struct table_type table_types[NUM_TABLES] = {TABLES(TABLE_TYPE)};
