/* Names for things that are kept, in memory or on disk: a 128-bit hash of all that they depend on. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <xxhash.h>

typedef XXH128_hash_t storage_key;

static inline storage_key key_with_number(storage_key key, uint64_t number)
{
    const uint64_t words[] = {key.low64, key.high64, number};
    return XXH3_128bits(words, sizeof words);
}

static inline storage_key key_with_text(storage_key key, const char *text)
{
    const storage_key both[] = {key, XXH3_128bits(text, text ? strlen(text) : 0)};
    return XXH3_128bits(both, sizeof both);
}
