#include "worker/formats/fields/number.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>

#include "common/base/text.h"
#include "common/data/tensor.h"

enum { QUOTED_BYTES = 60, LARGEST_EXPONENT = 100000 };

/* Its size is `digits` times ten to the power `scale`, unless `inexact`. */
struct decimal {
    uint64_t digits;
    int64_t scale;
    size_t whole_digits, fraction_digits; /* as written */
    int64_t exponent;                     /* as written */
    bool negative, has_exponent, inexact;
};

struct number_text {
    const char *at, *end;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool skip(struct number_text *text, char c)
{
    return text->at < text->end && *text->at == c && ++text->at;
}

/* Whether it is negative. */
static bool skip_sign(struct number_text *text)
{
    static const char typeset_minus[] = "\xE2\x88\x92";
    if (text->end - text->at >= 3 && memcmp(text->at, typeset_minus, 3) == 0) {
        text->at += 3;
        return true;
    }
    return !skip(text, '+') && skip(text, '-');
}

static bool is_word(struct number_text text, const char *word)
{
    for (; *word; word++)
        if (!skip(&text, *word) && !skip(&text, (char)(*word - 'a' + 'A')))
            return false;
    return text.at == text.end;
}

/* Digits that would overflow are left off, and counted in the scale. */
static size_t scan_digits(struct number_text *text, struct decimal *number)
{
    const char *start = text->at;
    for (; text->at < text->end && is_digit(*text->at); text->at++) {
        unsigned digit = (unsigned)(*text->at - '0');
        if (!number->scale && number->digits <= (UINT64_MAX - digit) / 10) {
            number->digits = number->digits * 10 + digit;
        } else {
            number->scale++;
            number->inexact |= digit != 0;
        }
    }
    return (size_t)(text->at - start);
}

static bool scan_decimal(struct number_text text, char mark, struct decimal *number)
{
    *number = (struct decimal){.negative = skip_sign(&text)};
    number->whole_digits = scan_digits(&text, number);
    if (skip(&text, mark))
        number->fraction_digits = scan_digits(&text, number);
    number->has_exponent = skip(&text, 'e') || skip(&text, 'E');
    if (number->has_exponent) {
        int sign = skip_sign(&text) ? -1 : 1;
        struct decimal power = {0};
        if (!scan_digits(&text, &power))
            return false;
        number->exponent = sign * (int64_t)MIN(power.digits, LARGEST_EXPONENT);
        number->inexact |= power.digits > LARGEST_EXPONENT;
    }
    number->scale += number->exponent - (int64_t)number->fraction_digits;
    return text.at == text.end && number->whole_digits + number->fraction_digits > 0;
}

static locale_t plain_locale;

static void make_plain_locale(void)
{
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static double to_double(const struct decimal *number, struct number_text text)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    /* When both operands are exact, one operation rounds correctly. */
    if (!number->inexact && number->digits < (uint64_t)1 << 53 &&
        llabs(number->scale) < (int64_t)COUNT_OF(powers)) {
        double digits = number->negative ? -(double)number->digits : (double)number->digits;
        return number->scale < 0 ? digits / powers[-number->scale] : digits * powers[number->scale];
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain_locale);
    AUTO(free_pointer) char *copy = xcalloc((size_t)(text.end - text.at) + 1, 1);
    for (char *out = copy; text.at < text.end; out++) {
        if (skip_sign(&text))
            *out = '-';
        else if (text.at < text.end)
            *out = skip(&text, ',') ? '.' : *text.at++;
    }
    return strtod_l(copy, NULL, plain_locale);
}

static feedline_status refuse(struct number_text text, const char *fault, feedline_dtype dtype,
                              const char *remedy, feedline_error *error)
{
    size_t size = (size_t)(text.end - text.at);
    error_set(error, FEEDLINE_BAD_RECORD, "\"%.*s%s\" %s %s\n  %s", (int)MIN(size, QUOTED_BYTES), text.at,
              size > QUOTED_BYTES ? "..." : "", fault, dtype_name(dtype), remedy);
    return FEEDLINE_BAD_RECORD;
}

static const char *remedy_for_spelling(struct number_text text, enum number_style style)
{
    size_t digits = 0, points = 0, commas = 0;
    for (const char *at = text.at; at < text.end; at++) {
        digits += is_digit(*at);
        points += *at == '.';
        commas += *at == ',';
    }
    if ((!digits || *text.at == '#') && style != NUMBER_POINT)
        return "if it marks a gap, list it in \"missing\" and give the field a \"default\"; if it is text, "
               "read it as a string";
    if (style == NUMBER_SETTING_POINT && commas == 1 && !points)
        return "if that is a decimal comma, set \"decimal\": \",\"; if it separates thousands, remove it";
    if (style == NUMBER_SETTING_COMMA && points)
        return "\"decimal\" is \",\": write numbers with a decimal comma, and no separators of thousands";
    if (commas || points > 1)
        return "write numbers as 1234.5, with a decimal point and no separators of thousands";
    return "write plain numbers such as -12.5, with no units or separators, or keep the field as a string";
}

static const char *remedy_for_value(long double value, feedline_dtype dtype)
{
    if (!dtype_is_float(dtype) && (!isfinite(value) || value != truncl(value)))
        return "it is not a whole number: use a float dtype";
    return value < 0 && dtype_is_unsigned(dtype) ? "use a signed dtype" : "use a wider dtype";
}

static feedline_status parse_integer(struct decimal number, struct number_text text, feedline_dtype dtype,
                                     void *item, feedline_error *error)
{
    if (number.fraction_digits == 3 && number.whole_digits <= 3 && !number.has_exponent &&
        number.digits >= 1000)
        return refuse(text, "is ambiguous as", dtype,
                      "remove the separator of thousands or, if it is a fraction, use a float dtype", error);
    if (number.fraction_digits && number.exponent > (int64_t)number.fraction_digits)
        return refuse(text, "has lost digits, so it is not an exact", dtype,
                      "save the number with all of its digits, or use a float dtype", error);
    struct decimal whole = number;
    for (; whole.scale < 0 && whole.digits && whole.digits % 10 == 0; whole.scale++)
        whole.digits /= 10;
    for (; whole.scale > 0 && whole.digits && whole.digits <= UINT64_MAX / 10; whole.scale--)
        whole.digits *= 10;
    long double value = whole.negative ? -(long double)whole.digits : whole.digits;
    if (whole.inexact || (whole.scale && whole.digits) || !item_store(dtype, value, item))
        return refuse(text, "does not fit", dtype, remedy_for_value(to_double(&number, text), dtype), error);
    return FEEDLINE_OK;
}

static bool parse_word(struct number_text text, feedline_dtype dtype, long double *value)
{
    if (dtype == FEEDLINE_BOOL) {
        *value = is_word(text, "true") || is_word(text, "t") || is_word(text, "yes");
        return *value != 0 || is_word(text, "false") || is_word(text, "f") || is_word(text, "no");
    }
    *value = skip_sign(&text) ? -INFINITY : INFINITY;
    if (is_word(text, "nan"))
        *value = NAN;
    return dtype_is_float(dtype) && (isnan(*value) || is_word(text, "inf") || is_word(text, "infinity"));
}

feedline_status number_parse(const char *start, size_t size, enum number_style style, feedline_dtype dtype,
                             void *item, feedline_error *error)
{
    struct number_text text = {start, start + size};
    while (text.at < text.end && is_space(*text.at))
        text.at++;
    while (text.at < text.end && is_space(text.end[-1]))
        text.end--;
    struct decimal number;
    if (!scan_decimal(text, style == NUMBER_SETTING_COMMA ? ',' : '.', &number)) {
        long double value;
        if (parse_word(text, dtype, &value))
            return number_store(value, dtype, item, error);
        const char *remedy =
            dtype == FEEDLINE_BOOL ? "write true or false, or 1 or 0" : remedy_for_spelling(text, style);
        return refuse(text, "does not parse as", dtype, remedy, error);
    }
    if (!dtype_is_float(dtype))
        return parse_integer(number, text, dtype, item, error);
    double value = to_double(&number, text);
    if (isinf(value) || !item_store(dtype, value, item))
        return refuse(text, "does not fit", dtype, remedy_for_value(value, dtype), error);
    return FEEDLINE_OK;
}

feedline_status number_store(long double value, feedline_dtype dtype, void *item, feedline_error *error)
{
    if (item_store(dtype, value, item))
        return FEEDLINE_OK;
    return FAIL(error, FEEDLINE_BAD_RECORD, "%.*Lg does not fit %s\n  %s", value == truncl(value) ? 20 : 15,
                value, dtype_name(dtype), remedy_for_value(value, dtype));
}
