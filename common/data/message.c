#include "common/data/message.h"

#include <inttypes.h>
#include <msgpack.h>

#include "common/base/limits.h"

static void *member(const void *message, const struct message_field *field)
{
    return (char *)message + field->offset;
}

static void *item(const struct any_list *list, const struct message_type *type, size_t at)
{
    return (char *)list->items + at * type->size;
}

static const char *text_of(const void *value)
{
    const char *text = *(const char *const *)value;
    return text ?: "";
}

/* ---- Encoding ---- */

static bool field_is_zero(const struct message_field *field, const void *value);

static bool is_zero(const struct message_type *type, const void *value)
{
    switch (type->kind) {
    case KIND_U64:
    case KIND_ID:
    case KIND_I64:
        return *(const uint64_t *)value == 0;
    case KIND_FLAG:
        return !*(const bool *)value;
    case KIND_TEXT:
    case KIND_JSON:
        return !*text_of(value);
    case KIND_BLOB:
        return ((const struct blob *)value)->size == 0;
    case KIND_MESSAGE:
        for (const struct message_field *field = type->fields(); field->tag; field++)
            if (!field_is_zero(field, member(value, field)))
                return false;
    }
    return true;
}

static bool field_is_zero(const struct message_field *field, const void *value)
{
    return field->many ? ((const struct any_list *)value)->count == 0 : is_zero(field->type, value);
}

static void pack(msgpack_packer *packer, const struct message_type *type, const void *value);

static void pack_list(msgpack_packer *packer, const struct message_type *type, const struct any_list *list)
{
    msgpack_pack_array(packer, list->count);
    for (size_t i = 0; i < list->count; i++)
        pack(packer, type, item(list, type, i));
}

static void pack_fields(msgpack_packer *packer, const struct message_type *type, const void *message)
{
    size_t count = 0;
    for (const struct message_field *field = type->fields(); field->tag; field++)
        count += !field_is_zero(field, member(message, field));
    msgpack_pack_map(packer, count);
    for (const struct message_field *field = type->fields(); field->tag; field++) {
        const void *value = member(message, field);
        if (field_is_zero(field, value))
            continue;
        msgpack_pack_uint32(packer, field->tag);
        if (field->many)
            pack_list(packer, field->type, value);
        else
            pack(packer, field->type, value);
    }
}

static void pack(msgpack_packer *packer, const struct message_type *type, const void *value)
{
    const struct blob *blob = value;
    switch (type->kind) {
    case KIND_U64:
    case KIND_ID:
        msgpack_pack_uint64(packer, *(const uint64_t *)value);
        break;
    case KIND_I64:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case KIND_FLAG:
        (*(const bool *)value ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case KIND_TEXT:
    case KIND_JSON:
        msgpack_pack_str_with_body(packer, text_of(value), strlen(text_of(value)));
        break;
    case KIND_BLOB:
        msgpack_pack_bin_with_body(packer, blob->data, blob->size);
        break;
    case KIND_MESSAGE:
        pack_fields(packer, type, value);
        break;
    }
}

static int append(void *out, const char *bytes, size_t size)
{
    if (size)
        VEC_APPEND((byte_vec *)out, bytes, size);
    return 0;
}

void message_encode(const struct message_type *type, const void *message, byte_vec *out)
{
    pack(&(msgpack_packer){.data = out, .callback = append}, type, message);
}

/* ---- Decoding ---- */

/* How a value goes on after a first byte from 0xC0 to 0xDF. */
struct msgpack_layout {
    uint8_t length_bytes, fixed_bytes, values_per_length;
};

// clang-format off
static const struct msgpack_layout layouts[32] = {
    [0x04] = {1}, {2}, {4},                                                  /* bin */
    [0x07] = {1, 1}, {2, 1}, {4, 1},                                         /* ext */
    [0x0A] = {0, 4}, {0, 8},                                                 /* float */
    [0x0C] = {0, 1}, {0, 2}, {0, 4}, {0, 8}, {0, 1}, {0, 2}, {0, 4}, {0, 8}, /* uint and int */
    [0x14] = {0, 2}, {0, 3}, {0, 5}, {0, 9}, {0, 17},                        /* fixext */
    [0x19] = {1}, {2}, {4},                                                  /* str */
    [0x1C] = {2, 0, 1}, {4, 0, 1}, {2, 0, 2}, {4, 0, 2},                     /* array and map */
};
// clang-format on

/* msgpack-c reserves memory for as many values as a header declares, so five bytes could claim gigabytes.
 * This steps over one value, and so proves that all that it declares is there. NULL if it is not. */
static const uint8_t *skip_value(const uint8_t *at, const uint8_t *end, int depth)
{
    if (at == end || depth > LIMIT_NESTING)
        return NULL;
    uint8_t first = *at++;
    struct msgpack_layout layout = {0};
    uint64_t length = 0;
    if ((first & 0xE0) == 0xC0) {
        layout = layouts[first & 0x1F];
    } else if ((first & 0xE0) == 0xA0) {
        length = first & 0x1F;
    } else if ((first & 0xE0) == 0x80) {
        length = first & 0x0F;
        layout.values_per_length = first & 0x10 ? 1 : 2;
    }
    if (layout.length_bytes > end - at)
        return NULL;
    for (int i = 0; i < layout.length_bytes; i++)
        length = length << 8 | *at++;
    if (!layout.values_per_length)
        return length + layout.fixed_bytes <= (size_t)(end - at) ? at + length + layout.fixed_bytes : NULL;
    for (uint64_t left = length * layout.values_per_length; at && left > 0; left--)
        at = skip_value(at, end, depth + 1);
    return at;
}

/* Gives a zeroed value its empty texts. */
static void fill_texts(const struct message_type *type, void *value)
{
    if (type->kind == KIND_TEXT || type->kind == KIND_JSON)
        *(const char **)value = "";
    if (type->kind == KIND_MESSAGE)
        for (const struct message_field *field = type->fields(); field->tag; field++)
            if (!field->many)
                fill_texts(field->type, member(value, field));
}

static feedline_status expect(bool matches, const char *name, feedline_error *error)
{
    return matches ? FEEDLINE_OK : FAIL(error, FEEDLINE_INVALID, "not a valid %s", name);
}

static feedline_status unpack(const msgpack_object *from, const struct message_type *type,
                              struct arena *arena, void *value, feedline_error *error);

static feedline_status unpack_list(const msgpack_object *from, const struct message_type *type,
                                   struct arena *arena, struct any_list *list, feedline_error *error)
{
    TRY(expect(from->type == MSGPACK_OBJECT_ARRAY, "list", error));
    size_t count = from->via.array.size;
    *list =
        (struct any_list){.items = arena_zeroed(arena, count, type->size), .count = count, .capacity = count};
    for (size_t i = 0; i < count; i++) {
        fill_texts(type, item(list, type, i));
        TRY(unpack(&from->via.array.ptr[i], type, arena, item(list, type, i), error));
    }
    return FEEDLINE_OK;
}

static feedline_status unpack_field(const msgpack_object_kv *pair, const struct message_type *type,
                                    struct arena *arena, void *message, feedline_error *error)
{
    TRY(expect(pair->key.type == MSGPACK_OBJECT_POSITIVE_INTEGER, "tag", error));
    const struct message_field *field = type->fields();
    while (field->tag && field->tag != pair->key.via.u64)
        field++;
    if (!field->tag || pair->val.type == MSGPACK_OBJECT_NIL)
        return FEEDLINE_OK;
    void *value = member(message, field);
    TRY_IN(field->many ? unpack_list(&pair->val, field->type, arena, value, error)
                       : unpack(&pair->val, field->type, arena, value, error),
           error, "%s", field->name);
    return FEEDLINE_OK;
}

static bool unpack_scalar(const msgpack_object *from, enum message_kind kind, struct arena *arena,
                          void *value)
{
    switch (from->type) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER: {
        bool negative = from->type == MSGPACK_OBJECT_NEGATIVE_INTEGER;
        bool fits = kind == KIND_I64 ? negative || from->via.u64 <= INT64_MAX
                                     : (kind == KIND_U64 || kind == KIND_ID) && !negative;
        if (fits)
            *(uint64_t *)value = from->via.u64;
        return fits;
    }
    case MSGPACK_OBJECT_BOOLEAN:
        if (kind == KIND_FLAG)
            *(bool *)value = from->via.boolean;
        return kind == KIND_FLAG;
    case MSGPACK_OBJECT_STR: {
        const msgpack_object_str *text = &from->via.str;
        if ((kind != KIND_TEXT && kind != KIND_JSON) || (text->size && memchr(text->ptr, 0, text->size)))
            return false;
        *(const char **)value = arena_text_n(arena, text->ptr, text->size);
        return true;
    }
    case MSGPACK_OBJECT_BIN:
        if (kind == KIND_BLOB)
            *(struct blob *)value = (struct blob){.data = from->via.bin.ptr, .size = from->via.bin.size};
        return kind == KIND_BLOB;
    default:
        return false;
    }
}

static feedline_status unpack(const msgpack_object *from, const struct message_type *type,
                              struct arena *arena, void *value, feedline_error *error)
{
    if (type->kind != KIND_MESSAGE)
        return expect(unpack_scalar(from, type->kind, arena, value), type->name, error);
    TRY(expect(from->type == MSGPACK_OBJECT_MAP, "map", error));
    for (size_t i = 0; i < from->via.map.size; i++)
        TRY(unpack_field(&from->via.map.ptr[i], type, arena, value, error));
    return FEEDLINE_OK;
}

static feedline_status decode(const struct message_type *type, const uint8_t *bytes, size_t size,
                              struct arena *arena, void *message, feedline_error *error)
{
    if (size == 0 || skip_value(bytes, bytes + size, 0) != bytes + size)
        return FAIL(error, FEEDLINE_INVALID, "not one whole msgpack value, nested at most %d deep",
                    LIMIT_NESTING);
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, 960)) /* small enough for malloc's fastest path */
        return FAIL(error, FEEDLINE_FAILED, "out of memory");
    msgpack_object root;
    bool parsed = msgpack_unpack((const char *)bytes, size, NULL, &zone, &root) == MSGPACK_UNPACK_SUCCESS;
    feedline_status status = expect(parsed, "msgpack value", error);
    if (status == FEEDLINE_OK)
        status = unpack(&root, type, arena, message, error);
    msgpack_zone_destroy(&zone);
    return status;
}

feedline_status message_decode(const struct message_type *type, const void *bytes, size_t size,
                               struct arena *arena, void *message, feedline_error *error)
{
    memset(message, 0, type->size);
    fill_texts(type, message);
    TRY_IN(decode(type, bytes, size, arena, message, error), error, "malformed %s", type->name);
    return FEEDLINE_OK;
}

/* ---- Copying and showing ---- */

static struct any_list copy_list(const struct message_type *type, struct any_list from, struct arena *arena)
{
    struct any_list to = {.count = from.count, .capacity = from.count};
    if (from.count)
        to.items = arena_alloc(arena, from.count * type->size);
    for (size_t i = 0; i < from.count; i++)
        message_copy(type, item(&from, type, i), arena, item(&to, type, i));
    return to;
}

void message_copy(const struct message_type *type, const void *from, struct arena *arena, void *to)
{
    memmove(to, from, type->size);
    if (type->kind == KIND_TEXT || type->kind == KIND_JSON) {
        *(const char **)to = arena_text(arena, text_of(to));
    } else if (type->kind == KIND_BLOB) {
        struct blob *blob = to;
        blob->data = arena_copy(arena, blob->data, blob->size);
    } else if (type->kind == KIND_MESSAGE) {
        for (const struct message_field *field = type->fields(); field->tag; field++) {
            void *value = member(to, field);
            if (field->many)
                *(struct any_list *)value = copy_list(field->type, *(struct any_list *)value, arena);
            else
                message_copy(field->type, value, arena, value);
        }
    }
}

static json_t *list_to_json(const struct message_type *type, const struct any_list *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, message_to_json(type, item(list, type, i)));
    return array;
}

static json_t *fields_to_json(const struct message_type *type, const void *message)
{
    json_t *object = json_object();
    for (const struct message_field *field = type->fields(); field->tag; field++) {
        const void *value = member(message, field);
        json_object_set_new(object, field->name,
                            field->many ? list_to_json(field->type, value)
                                        : message_to_json(field->type, value));
    }
    return object;
}

static json_t *u64_to_json(uint64_t number)
{
    if (number == UINT64_MAX)
        return json_null();
    /* jansson's integers are signed, and a real would round a large seed. */
    return number <= INT64_MAX ? json_integer((json_int_t)number) : json_sprintf("%" PRIu64, number);
}

json_t *message_to_json(const struct message_type *type, const void *message)
{
    switch (type->kind) {
    case KIND_U64:
        return u64_to_json(*(const uint64_t *)message);
    case KIND_ID:
        return json_sprintf("%016" PRIx64, *(const uint64_t *)message);
    case KIND_I64:
        return json_integer(*(const int64_t *)message);
    case KIND_FLAG:
        return json_boolean(*(const bool *)message);
    case KIND_TEXT:
        return json_any_text(text_of(message));
    case KIND_JSON:
        return json_loads(text_of(message), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL) ?: json_null();
    case KIND_BLOB:
        return json_integer((json_int_t)((const struct blob *)message)->size);
    case KIND_MESSAGE:
        return fields_to_json(type, message);
    }
    return json_null();
}
