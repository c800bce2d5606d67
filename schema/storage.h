/* Files, and what workers ask one another about them. */
#pragma once

#include "schema/define.h"

#define UNKNOWN UINT64_MAX

#define FILE_INFO(ONE, MANY)                                                                          \
    ONE(1, text, path)                                                                                \
    ONE(2, u64, size)                                                                                 \
    ONE(3, text, version)  /* the modification time, or the ETag */                                   \
    ONE(4, u64, stamp)     /* tells it from another of that size and time; a true copy has another */ \
    ONE(5, text, revision) /* where a store that keeps history has it; no part of what the file is */
MESSAGE(file_info, FILE_INFO)

#define READ_CACHED_REQUEST(ONE, MANY)                                                                 \
    ONE(1, text, key)                                                                                  \
    ONE(2, u64, offset)                                                                                \
    ONE(3, u64, size)                                                                                  \
    ONE(4, file_info, file) /* if it has a path, the key is this chunk of it: fetch that if need be */ \
    ONE(5, u64, chunk)                                                                                 \
    ONE(6, flag, is_shared) /* fetch only the range, keep it for others, and answer once it has come */
MESSAGE(read_cached_request, READ_CACHED_REQUEST)

#define READ_CACHED_REPLY(ONE, MANY) \
    ONE(1, u64, total_size)          \
    ONE(2, blob, data)               \
    ONE(3, flag, coming) /* the chunk is being fetched: ask again */
MESSAGE(read_cached_reply, READ_CACHED_REPLY)
