/* Finds where values lie in Thrift's compact encoding, which Parquet's footers have. It decodes none of them.
 */
#pragma once

#include "common/base/memory.h"

struct thrift_part {
    int32_t id; /* of a struct's field; 0 in a list */
    size_t start, end;
};

typedef VEC(struct thrift_part) thrift_part_vec;

/* Each adds the parts of the value that begins at `at`. False if that is malformed or cut off. */
MUST_USE bool thrift_find_fields(const uint8_t *data, size_t size, size_t at, thrift_part_vec *parts);
MUST_USE bool thrift_find_items(const uint8_t *data, size_t size, size_t at, thrift_part_vec *parts);
