#include <float.h>
#include <math.h>
#include <resolv.h>
#include <stdio.h>

#include "client/cli/read/formats.h"
#include "common/base/json.h"
#include "common/data/tensor.h"

/* `digits`, with a point before its last `decimals`. Several times as fast as printf. */
static void write_decimal(struct stdout_buffer *output, bool negative, uint64_t digits, int decimals)
{
    char text[32], *end = text + sizeof text, *at = end;
    for (int place = 0; digits || place <= decimals; place++, digits /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + digits % 10);
    }
    if (negative)
        *--at = '-';
    output_bytes(output, at, (size_t)(end - at));
}

static bool reads_back(double decimal, double value, bool single)
{
    return (single ? (float)decimal : decimal) == value;
}

/* Up to 15 digits and their power of ten are exact doubles, so their quotient is what a parser reads. */
static bool write_everyday_float(struct stdout_buffer *output, double value, bool single)
{
    double size = fabs(value), scale = 10;
    if (size != 0 && (size < 1e-4 || size >= 1e7))
        return false;
    for (int decimals = 1; size * scale < 1e15; decimals++) {
        double digits = rint(size * scale);
        if (reads_back(digits / scale, size, single)) {
            write_decimal(output, signbit(value), (uint64_t)digits, decimals);
            return true;
        }
        scale *= 10;
    }
    return false;
}

static void write_float(struct stdout_buffer *output, double value, bool single)
{
    if (!isfinite(value)) {
        output_text(output, "null");
        return;
    }
    if (write_everyday_float(output, value, single))
        return;
    /* Any shorter decimal of a normal number shows as this many digits with zeros at the end. */
    int digits = fabs(value) < (single ? FLT_MIN : DBL_MIN) ? 1 : single ? FLT_DIG : DBL_DIG;
    char text[32];
    do
        snprintf(text, sizeof text, "%.*g", digits++, value);
    while (!reads_back(strtod(text, NULL), value, single));
    output_text(output, text);
    if (!strpbrk(text, ".e"))
        output_text(output, ".0");
}

/* The 16-bit floats are written as float32: few readers know them, and 65504 should not show as 65500. */
static void write_number(struct stdout_buffer *output, feedline_dtype dtype, long double value)
{
    if (dtype == FEEDLINE_BOOL)
        output_text(output, value != 0 ? "true" : "false");
    else if (dtype_is_float(dtype))
        write_float(output, (double)value, dtype != FEEDLINE_FLOAT64);
    else
        write_decimal(output, value < 0, (uint64_t)fabsl(value), 0);
}

static void write_bytes(struct stdout_buffer *output, const void *bytes, size_t size)
{
    output_text(output, "{\"base64\":\"");
    size_t length = (size + 2) / 3 * 4;
    VEC_RESERVE(&output->pending, output->pending.count + length + 1);
    b64_ntop(bytes, size, output->pending.items + output->pending.count, length + 1);
    output->pending.count += length;
    output_text(output, "\"}");
}

static int take_json(const char *text, size_t size, void *output)
{
    output_bytes(output, text, size);
    return 0;
}

/* A string that is not UTF-8 after all has no form in JSON but that of bytes. */
static void write_string(struct stdout_buffer *output, const char *text, size_t size)
{
    json_auto_t *string = json_stringn(size ? text : "", size);
    if (string)
        json_dump_callback(string, take_json, output, JSON_ENCODE_ANY);
    else
        write_bytes(output, text, size);
}

static void write_item(struct stdout_buffer *output, const feedline_tensor *tensor, uint64_t item)
{
    const char *data = tensor->data;
    if (!dtype_is_text(tensor->dtype)) {
        write_number(output, tensor->dtype, tensor_item(tensor, item));
        return;
    }
    size_t size = tensor->rank ? tensor->offsets[item + 1] - tensor->offsets[item] : tensor->size;
    if (tensor->rank && size)
        data += tensor->offsets[item];
    if (tensor->dtype == FEEDLINE_STRING)
        write_string(output, data, size);
    else
        write_bytes(output, data, size);
}

static void write_nested(struct stdout_buffer *output, const feedline_tensor *tensor, int32_t axis,
                         uint64_t *next_item)
{
    if (axis == tensor->rank) {
        write_item(output, tensor, (*next_item)++);
        return;
    }
    output_char(output, '[');
    for (int64_t i = 0; i < tensor->shape[axis]; i++) {
        if (i)
            output_char(output, ',');
        write_nested(output, tensor, axis + 1, next_item);
    }
    output_char(output, ']');
}

static void write_field(struct stdout_buffer *output, const feedline_field *field)
{
    write_string(output, field->name, strlen(field->name));
    output_text(output, field->is_list ? ":[" : ":");
    for (size_t i = 0; i < field->num_tensors; i++) {
        if (i)
            output_char(output, ',');
        write_nested(output, &field->tensors[i], 0, &(uint64_t){0});
    }
    if (field->is_list)
        output_char(output, ']');
}

void jsonl_write(struct stdout_buffer *output, const feedline_element *element)
{
    output_char(output, '{');
    for (size_t i = 0; i < element->num_fields; i++) {
        if (i)
            output_char(output, ',');
        write_field(output, &element->fields[i]);
    }
    output_text(output, "}\n");
}
