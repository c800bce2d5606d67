/* Text for people: checking it, building it, and suggesting the name that they meant. */
#pragma once

#include "common/base/memory.h"

/* How many of the bytes are well-formed UTF-8, from the start. */
size_t text_valid_utf8(const void *bytes, size_t size);

static inline bool text_is_utf8(const char *text)
{
    return !text[text_valid_utf8(text, strlen(text))];
}

/* Whether a byte of UTF-8 is not its character's first. */
static inline bool text_continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* Overwrites ill-formed bytes with '?'. */
void text_repair_utf8(char *text);

/* Overwrites control characters other than line breaks with '?', so that a terminal only shows it. */
void text_disarm(char *text);

/* The name that `wrong` is most likely a misspelling of, or NULL if none is close. */
const char *text_nearest(const char *wrong, const char *const *names, size_t count);

/* "a, b, c". The caller frees it. */
char *text_join(const char *const *names, size_t count, const char *separator);

bool text_is_among(const char *text, const char *const *names, size_t count);

static inline bool text_equal(const char *a, const char *b)
{
    return a == b || strcmp(a, b) == 0;
}

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline const char *text_skip_byte_order_mark(const char *text)
{
    return text_after(text, "\xEF\xBB\xBF") ?: text;
}

/* What follows a noun, after that number. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static inline bool text_is_empty(const char *text)
{
    return !text || !*text;
}

/* For qsort, over `const char *`: bytewise. */
int text_compare(const void *a, const void *b);
