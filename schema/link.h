/* What the RPC layer itself exchanges. */
#pragma once

#include "schema/define.h"

#define PROTOCOL_VERSION 1

#define EMPTY(ONE, MANY)
MESSAGE(empty, EMPTY)

/* A feedline_error. */
#define FAULT(ONE, MANY) \
    ONE(1, u64, status)  \
    ONE(2, text, message)
MESSAGE(fault, FAULT)

#define GET_VERSION_REPLY(ONE, MANY) \
    ONE(1, u64, protocol)            \
    ONE(2, u64, oldest_protocol)     \
    ONE(3, text, release)            \
    ONE(4, text, role)               \
    MANY(5, text, features)
MESSAGE(get_version_reply, GET_VERSION_REPLY)
