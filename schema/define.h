/* How messages and rows are defined. A definition is a macro that applies ONE or MANY to each field:
 *
 *     #define LEASE(ONE, MANY) ONE(1, id, job_id) MANY(2, u64, shards)
 *     MESSAGE(lease, LEASE)
 *
 * gives `struct lease`, `lease_list` (a vector of them) and the table `lease_type`. A field's type is
 * one of the scalars below or an earlier message. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum message_kind { KIND_U64, KIND_ID, KIND_I64, KIND_FLAG, KIND_TEXT, KIND_JSON, KIND_BLOB, KIND_MESSAGE };

struct message_field {
    const char *name;
    uint32_t tag;
    bool many;
    size_t offset;
    const struct message_type *type;
};

struct message_type {
    const char *name;
    enum message_kind kind;
    size_t size;
    const struct message_field *(*fields)(void); /* ends with a tag of 0 */
};

struct blob {
    const void *data;
    size_t size;
};

/* Every list has this layout, which is also a VEC's. */
struct any_list {
    void *items;
    size_t count, capacity;
};

#define DECLARE_TYPE(name, c_type) \
    typedef c_type wire_##name;    \
    typedef struct {               \
        wire_##name *items;        \
        size_t count, capacity;    \
    } name##_list;                 \
    extern const struct message_type name##_type;

#define MEMBER_ONE(tag, type, name) wire_##type name;
#define MEMBER_MANY(tag, type, name) type##_list name;
#define DECLARE_MESSAGE(name, FIELDS)   \
    struct name {                       \
        FIELDS(MEMBER_ONE, MEMBER_MANY) \
    };                                  \
    DECLARE_TYPE(name, struct name)

/* schema/tables.c defines the tables, by including every definition with SCHEMA_TABLES set. */
#ifndef SCHEMA_TABLES
#define SCALAR(name, c_type, kind) DECLARE_TYPE(name, c_type)
#define MESSAGE(name, FIELDS) DECLARE_MESSAGE(name, FIELDS)
#else
#define SCALAR(name, c_type, kind) \
    DECLARE_TYPE(name, c_type)     \
    const struct message_type name##_type = {#name, kind, sizeof(c_type), NULL};
/* A macro cannot pass the struct's name on to FIELDS, so each table is made inside a function that has
 * a typedef for it. */
#define ENTRY_ONE(tag, type, name) {#name, tag, false, offsetof(self, name), &type##_type},
#define ENTRY_MANY(tag, type, name) {#name, tag, true, offsetof(self, name), &type##_type},
#define MESSAGE(name, FIELDS)                                                            \
    DECLARE_MESSAGE(name, FIELDS)                                                        \
    static const struct message_field *name##_fields(void)                               \
    {                                                                                    \
        typedef struct name self __attribute__((unused));                                \
        static const struct message_field fields[] = {FIELDS(ENTRY_ONE, ENTRY_MANY){0}}; \
        return fields;                                                                   \
    }                                                                                    \
    const struct message_type name##_type = {#name, KIND_MESSAGE, sizeof(struct name), name##_fields};
#endif

SCALAR(u64, uint64_t, KIND_U64)
SCALAR(id, uint64_t, KIND_ID) /* random, and never 0 */
SCALAR(i64, int64_t, KIND_I64)
SCALAR(flag, bool, KIND_FLAG)
SCALAR(text, const char *, KIND_TEXT)     /* any bytes but NUL */
SCALAR(document, const char *, KIND_JSON) /* text that is JSON */
SCALAR(blob, struct blob, KIND_BLOB)
