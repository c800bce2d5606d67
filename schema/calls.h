/* Every call: its permanent number, its name, its request and its reply. */
#pragma once

#include "schema/data.h"
#include "schema/link.h"
#include "schema/storage.h"
#include "schema/transfer.h"

#define EXPORT_REPLY(ONE, MANY) ONE(1, document, state)
MESSAGE(export_reply, EXPORT_REPLY)

#define CALLS(CALL)                                               \
    CALL(1, GET_VERSION, empty, get_version_reply)                \
    CALL(32, EXPORT, empty, export_reply)                         \
    CALL(33, READ_CACHED, read_cached_request, read_cached_reply) \
    TRANSFER_CALLS(CALL)

#define CALL_ENUM(number, NAME, request, reply) CALL_##NAME = (number),
enum call { CALLS(CALL_ENUM) NUM_CALLS = 128 };

struct call_type {
    const char *name; /* NULL for a number that no call has */
    const struct message_type *request, *reply;
};

extern const struct call_type call_types[NUM_CALLS];
