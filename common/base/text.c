#include "common/base/text.h"

#include <ctype.h>

enum { LONGEST_NAME = 64 };

/* By the table of well-formed sequences in the Unicode standard, section 3.9. */
static size_t sequence_length(const uint8_t *bytes, size_t size)
{
    uint8_t lead = bytes[0];
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || size < length)
        return 0;
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if (!text_continues_character((char)bytes[i]))
            return 0;
    return length;
}

static size_t ascii_length(const uint8_t *bytes, size_t size)
{
    size_t length = 0;
    for (uint64_t word; size - length >= sizeof word; length += sizeof word) {
        memcpy(&word, bytes + length, sizeof word);
        if (word & 0x8080808080808080)
            break;
    }
    while (length < size && bytes[length] < 0x80)
        length++;
    return length;
}

size_t text_valid_utf8(const void *bytes, size_t size)
{
    size_t at = 0;
    for (size_t length = 1; at < size && length; at += length) {
        const uint8_t *next = (const uint8_t *)bytes + at;
        length = *next < 0x80 ? ascii_length(next, size - at) : sequence_length(next, size - at);
    }
    return at;
}

void text_repair_utf8(char *text)
{
    size_t size = strlen(text);
    for (size_t at = 0; (at += text_valid_utf8(text + at, size - at)) < size;)
        text[at] = '?';
}

void text_disarm(char *text)
{
    for (uint8_t *at = (uint8_t *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0)
            at[0] = at[1] = '?';
        else if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7F)
            *at = '?';
    }
}

/* Edits between two names, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    uint8_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *wrong, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    size_t least = MAX(strlen(wrong) / 3, 1) + 1;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(wrong, names[i]);
        if (distance < least) {
            least = distance;
            nearest = names[i];
        }
    }
    return nearest;
}

char *text_join(const char *const *names, size_t count, const char *separator)
{
    VEC(char) joined = {0};
    for (size_t i = 0; i < count; i++) {
        if (i)
            VEC_APPEND(&joined, separator, strlen(separator));
        VEC_APPEND(&joined, names[i], strlen(names[i]));
    }
    VEC_PUSH(&joined, '\0');
    return joined.items;
}

bool text_is_among(const char *text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(text, names[i]))
            return true;
    return false;
}

int text_compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
