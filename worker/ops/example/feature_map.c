#include "worker/ops/example/feature_map.h"

#include <uthash.h>

#include "common/limits.h"

enum {
    TAG_ENTRY = WIRE_TAG(1, WIRE_BYTES),
    TAG_KEY = WIRE_TAG(1, WIRE_BYTES),
    TAG_VALUE = WIRE_TAG(2, WIRE_BYTES),
    NAMES_SHOWN = 12,
    HINTS = 1024,
};

struct wanted_key {
    const char *name;
    size_t length;
    UT_hash_handle hh;
};

/* A writer lists the keys in the same order in every record, so the key that followed last time is tried
 * before the hash table. Guesses are checked, so it does no harm that maps share a thread's hints. */
static _Thread_local uint16_t successors[MAP_FEATURE_LISTS][HINTS];

void feature_map_init(struct feature_map *map, enum map_field field, const struct field_specs *specs)
{
    *map = (struct feature_map){field, xcalloc(specs->count, sizeof *map->keys), NULL, specs->count};
    for (size_t i = 0; i < specs->count; i++) {
        struct wanted_key *key = &map->keys[i];
        key->name = specs->items[i].name;
        key->length = strlen(key->name);
        HASH_ADD_KEYPTR(hh, map->by_name, key->name, key->length, key);
    }
}

void feature_map_free(struct feature_map *map)
{
    HASH_CLEAR(hh, map->by_name);
    free(map->keys);
}

/* An entry as writers make it, its key and then its value, when it is short enough for one-byte lengths. */
static inline bool take_short_entry(struct span *entries, struct span *key, struct span *value)
{
    const uint8_t *at = entries->at;
    if (span_size(*entries) < 6)
        return false;
    size_t size = at[1], key_size = at[3];
    if (at[0] != TAG_ENTRY || at[2] != TAG_KEY || size >= 0x80 || 2 + size > span_size(*entries) ||
        key_size + 4 > size)
        return false;
    const uint8_t *after_key = at + 4 + key_size;
    if (after_key[0] != TAG_VALUE || after_key[1] != size - key_size - 4)
        return false;
    entries->at = at + 2 + size;
    *key = (struct span){at + 4, after_key};
    *value = (struct span){after_key + 2, entries->at};
    return true;
}

/* Leaves the key empty for a field that is no entry. */
static bool take_entry(struct span *entries, struct span *key, struct span *value)
{
    uint64_t tag;
    struct span entry, content;
    if (!protobuf_field(entries, &tag, &entry))
        return false;
    *key = *value = (struct span){entry.end, entry.end};
    if (tag != TAG_ENTRY)
        return true;
    while (!span_is_empty(entry)) {
        if (!protobuf_field(&entry, &tag, &content))
            return false;
        if (tag == TAG_KEY)
            *key = content;
        else if (tag == TAG_VALUE)
            *value = content;
    }
    return true;
}

static inline bool is_key(const struct wanted_key *wanted, struct span key)
{
    return wanted->length == span_size(key) && memcmp(wanted->name, key.at, wanted->length) == 0;
}

static const struct wanted_key *look_up(const struct feature_map *map, struct span key)
{
    struct wanted_key *wanted;
    HASH_FIND(hh, map->by_name, key.at, span_size(key), wanted);
    return wanted;
}

static bool search_entries(const struct feature_map *map, struct span entries, struct span *found)
{
    uint16_t *hints = successors[map->field - 1], *hint = &hints[0];
    while (!span_is_empty(entries)) {
        struct span key, value;
        if (!take_short_entry(&entries, &key, &value) && !take_entry(&entries, &key, &value))
            return false;
        size_t slot = *hint;
        if (slot >= map->count || !is_key(&map->keys[slot], key)) {
            const struct wanted_key *wanted = look_up(map, key);
            if (!wanted)
                continue;
            slot = (size_t)(wanted - map->keys);
            *hint = (uint16_t)slot;
        }
        found[slot] = value;
        hint = &hints[(slot + 1) % HINTS];
    }
    return true;
}

bool feature_map_search(const struct feature_map *map, struct span record, struct span *found)
{
    memset(found, 0, map->count * sizeof *found);
    /* The map may come in several pieces: messages that are joined are merged. */
    while (!span_is_empty(record)) {
        uint64_t tag;
        struct span entries;
        if (!protobuf_field(&record, &tag, &entries))
            return false;
        if (tag == WIRE_TAG(map->field, WIRE_BYTES) && !search_entries(map, entries, found))
            return false;
    }
    return true;
}

char *feature_map_names(const struct feature_map *map, struct span record, const char *wanted)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(vec_cleanup) VEC(const char *) names = {0};
    uint64_t tag;
    for (struct span entries, key, value; protobuf_field(&record, &tag, &entries);)
        while (tag == WIRE_TAG(map->field, WIRE_BYTES) && names.count < LIMIT_FIELDS &&
               take_entry(&entries, &key, &value))
            if (!span_is_empty(key))
                VEC_PUSH(&names, arena_text_n(&arena, (const char *)key.at, MIN(span_size(key), 100)));
    const char *what = map->field == MAP_FEATURES ? "features" : "feature lists";
    if (names.count == 0)
        return xformat("the record has no %s", what);
    qsort(names.items, names.count, sizeof *names.items, text_compare);
    AUTO(free_pointer) char *list = text_join(names.items, MIN(names.count, NAMES_SHOWN), ", ");
    const char *more = names.count > NAMES_SHOWN ? ", ..." : "";
    const char *nearest = text_nearest(wanted, names.items, names.count);
    if (nearest)
        return xformat("the record's %s are %s%s; did you mean \"%s\"?", what, list, more, nearest);
    return xformat("the record's %s are %s%s", what, list, more);
}
