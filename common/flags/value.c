/* Flags' values. Whatever is not exactly a value of the flag's kind is refused. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "common/flags/value.h"

#define DIGITS "0123456789"

/* The length of the digits, with or without a fraction, that `text` starts with. */
static size_t decimal_length(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    return fraction ? whole + 1 + fraction : whole;
}

static feedline_status store_bounded(const struct flag *flag, const char *text, uint64_t number,
                                     uint64_t *value, feedline_error *error)
{
    if (number < flag->least)
        return FAIL(error, FEEDLINE_INVALID, "must be at least %" PRIu64 ", not %s", flag->least, text);
    if (flag->most && number > flag->most)
        return FAIL(error, FEEDLINE_INVALID, "must be at most %" PRIu64 ", not %s", flag->most, text);
    *value = number;
    return FEEDLINE_OK;
}

static feedline_status store_number(const struct flag *flag, const char *text, uint64_t *value,
                                    feedline_error *error)
{
    if (text[strspn(text, DIGITS)])
        return FAIL(error, FEEDLINE_INVALID, "takes a whole number that is not negative, not \"%s\"", text);
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    if (errno)
        return FAIL(error, FEEDLINE_INVALID, "cannot be as large as %s", text);
    return store_bounded(flag, text, number, value, error);
}

static feedline_status store_range(const struct flag *flag, const char *text, uint64_t *bounds,
                                   feedline_error *error)
{
    AUTO(free_pointer) char *least = xstrdup(text);
    char *most = least;
    strsep(&most, ":");
    if (most && (!*least || !*most))
        return FAIL(error, FEEDLINE_INVALID, "takes a number, or two such as 1:8, not \"%s\"", text);
    TRY(store_number(flag, least, &bounds[0], error));
    TRY(store_number(flag, most ?: least, &bounds[1], error));
    if (bounds[0] > bounds[1])
        return FAIL(error, FEEDLINE_INVALID, "takes the smaller number first, not \"%s\"", text);
    return FEEDLINE_OK;
}

static feedline_status store_size(const struct flag *flag, const char *text, uint64_t *value,
                                  feedline_error *error)
{
    static const char units[] = "KMGT";
    const char *suffix = text + decimal_length(text);
    const char *unit = *suffix && !suffix[1] ? strchr(units, toupper((uint8_t)*suffix)) : NULL;
    if (unit ? suffix == text : text[strspn(text, DIGITS)] != '\0')
        return FAIL(error, FEEDLINE_INVALID, "takes a size such as 4096, 64K, 512M or 1.5G, not \"%s\"",
                    text);
    long double bytes = strtold(text, NULL) * (unit ? (uint64_t)1 << 10 * (unit - units + 1) : 1);
    if (bytes >= 0x1p63L)
        return FAIL(error, FEEDLINE_INVALID, "cannot be as large as %s", text);
    return store_bounded(flag, text, (uint64_t)bytes, value, error);
}

static feedline_status store_seconds(const char *text, double *value, feedline_error *error)
{
    char *end;
    errno = 0;
    double seconds = strtod(text, &end);
    /* An exponent is welcome, since that is how scripts print small numbers. */
    if (!decimal_length(text) || text[strspn(text, DIGITS ".eE+-")] || *end || errno)
        return FAIL(error, FEEDLINE_INVALID, "takes seconds such as 30 or 0.5, not \"%s\"", text);
    *value = seconds;
    return FEEDLINE_OK;
}

static feedline_status store_choice(const struct flag *flag, const char *text, int *value,
                                    feedline_error *error)
{
    AUTO(free_pointer) char *choices = xstrdup(flag->value_name);
    char *rest = choices;
    for (int place = 0; rest; place++) {
        if (text_equal(strsep(&rest, "|"), text)) {
            *value = place;
            return FEEDLINE_OK;
        }
    }
    return FAIL(error, FEEDLINE_INVALID, "takes one of %s, not \"%s\"", flag->value_name, text);
}

/* The list so far may be the command's default, which is not ours to grow. */
static const char **with_text(const char **texts, const char *text)
{
    size_t count = 0;
    while (texts && texts[count])
        count++;
    const char **longer = arena_zeroed(&flags_arena, count + 2, sizeof *longer);
    for (size_t i = 0; i < count; i++)
        longer[i] = texts[i];
    longer[count] = text;
    return longer;
}

feedline_status flags_store(const struct flag *flag, const char *text, void *values, feedline_error *error)
{
    void *value = (char *)values + flag->offset;
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(bool *)value = true;
        break;
    case FLAG_TEXT:
        *(const char **)value = text;
        break;
    case FLAG_TEXTS:
        *(const char ***)value = with_text(*(const char ***)value, text);
        break;
    case FLAG_NUMBER:
        return store_number(flag, text, value, error);
    case FLAG_RANGE:
        return store_range(flag, text, value, error);
    case FLAG_SIZE:
        return store_size(flag, text, value, error);
    case FLAG_SECONDS:
        return store_seconds(text, value, error);
    case FLAG_CHOICE:
        return store_choice(flag, text, value, error);
    }
    return FEEDLINE_OK;
}
