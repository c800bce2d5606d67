#include "worker/formats/parquet/thrift.h"

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

enum { MOST_DEPTH = 64, LONG_LIST = 15, UUID_BYTES = 16 };

struct thrift_cursor {
    const uint8_t *data;
    size_t size, at;
    unsigned depth;
};

static bool skip_value(struct thrift_cursor *cursor, enum thrift_type type);

static bool skip_bytes(struct thrift_cursor *cursor, uint64_t count)
{
    if (count > cursor->size - cursor->at)
        return false;
    cursor->at += count;
    return true;
}

static bool read_byte(struct thrift_cursor *cursor, uint8_t *byte)
{
    if (cursor->at == cursor->size)
        return false;
    *byte = cursor->data[cursor->at++];
    return true;
}

static bool read_varint(struct thrift_cursor *cursor, uint64_t *value)
{
    uint8_t byte;
    *value = 0;
    for (unsigned shift = 0; shift < 64 && read_byte(cursor, &byte); shift += 7) {
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool walk_struct(struct thrift_cursor *cursor, thrift_part_vec *parts)
{
    uint8_t head;
    for (uint16_t id = 0; read_byte(cursor, &head);) {
        enum thrift_type type = head & 0x0F;
        if (!type)
            return true;
        uint64_t zigzag = 0;
        if (!(head >> 4) && !read_varint(cursor, &zigzag))
            return false;
        id = (uint16_t)(head >> 4 ? id + (head >> 4u) : (uint16_t)(zigzag >> 1 ^ -(zigzag & 1)));
        size_t start = cursor->at;
        /* A field that is a boolean has its value in its head. */
        if (type > THRIFT_FALSE && !skip_value(cursor, type))
            return false;
        if (parts)
            VEC_PUSH(parts, (struct thrift_part){.id = id, .start = start, .end = cursor->at});
    }
    return false;
}

/* Every item takes a byte at least, so a false count soon fails. */
static bool walk_list(struct thrift_cursor *cursor, thrift_part_vec *parts)
{
    uint8_t head;
    if (!read_byte(cursor, &head))
        return false;
    uint64_t count = head >> 4;
    if (count == LONG_LIST && !read_varint(cursor, &count))
        return false;
    for (; count; count--) {
        size_t start = cursor->at;
        if (!skip_value(cursor, head & 0x0F))
            return false;
        if (parts)
            VEC_PUSH(parts, (struct thrift_part){.start = start, .end = cursor->at});
    }
    return true;
}

static bool skip_map(struct thrift_cursor *cursor)
{
    uint64_t count;
    uint8_t types = 0;
    if (!read_varint(cursor, &count) || (count && !read_byte(cursor, &types)))
        return false;
    for (; count; count--)
        if (!skip_value(cursor, types >> 4) || !skip_value(cursor, types & 0x0F))
            return false;
    return true;
}

static bool skip_container(struct thrift_cursor *cursor, enum thrift_type type)
{
    if (++cursor->depth > MOST_DEPTH)
        return false;
    bool is_sound = type == THRIFT_STRUCT ? walk_struct(cursor, NULL)
                    : type == THRIFT_MAP  ? skip_map(cursor)
                                          : walk_list(cursor, NULL);
    cursor->depth--;
    return is_sound;
}

static bool skip_value(struct thrift_cursor *cursor, enum thrift_type type)
{
    uint64_t number;
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
    case THRIFT_I8:
        return skip_bytes(cursor, 1);
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        return read_varint(cursor, &number);
    case THRIFT_DOUBLE:
        return skip_bytes(cursor, sizeof(double));
    case THRIFT_UUID:
        return skip_bytes(cursor, UUID_BYTES);
    case THRIFT_BINARY:
        return read_varint(cursor, &number) && skip_bytes(cursor, number);
    case THRIFT_LIST:
    case THRIFT_SET:
    case THRIFT_MAP:
    case THRIFT_STRUCT:
        return skip_container(cursor, type);
    }
    return false;
}

bool thrift_find_fields(const uint8_t *data, size_t size, size_t at, thrift_part_vec *parts)
{
    return at <= size && walk_struct(&(struct thrift_cursor){.data = data, .size = size, .at = at}, parts);
}

bool thrift_find_items(const uint8_t *data, size_t size, size_t at, thrift_part_vec *parts)
{
    return at <= size && walk_list(&(struct thrift_cursor){.data = data, .size = size, .at = at}, parts);
}
