#include "worker/media/image_formats/png_rows.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <png.h>

#include "worker/media/vectors/clones.h"

enum { MOST_PIXEL_BYTES = 8, MOST_DEFLATE_RATIO = 1032 };

static bool inflate_chunks(const uint8_t *chunk, size_t left, uint8_t *into, size_t size,
                           struct arena *scratch)
{
    struct inflate_state *state = arena_alloc(scratch, sizeof *state);
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    state->next_out = into;
    state->avail_out = (uint32_t)size + 1; /* to see that nothing follows */
    while (state->block_state != ISAL_BLOCK_FINISH) {
        if (left < CHUNK_FRAME_SIZE || memcmp(chunk + 4, "IDAT", 4) != 0)
            return false;
        uint32_t length = png_get_uint_32(chunk);
        if (length > left - CHUNK_FRAME_SIZE ||
            crc32_gzip_refl(0, chunk + 4, (uint64_t)length + 4) != png_get_uint_32(chunk + 8 + length))
            return false;
        state->next_in = (uint8_t *)chunk + 8;
        state->avail_in = length;
        if (isal_inflate(state) != ISAL_DECOMP_OK || !state->avail_out)
            return false;
        chunk += CHUNK_FRAME_SIZE + (size_t)length;
        left -= CHUNK_FRAME_SIZE + (size_t)length;
    }
    return state->avail_out == 1;
}

/* Each pixel waits for the one before it, so only its own bytes can be worked on side by side. */
typedef uint8_t pixel_bytes __attribute__((vector_size(MOST_PIXEL_BYTES)));
typedef int16_t pixel_lanes __attribute__((vector_size(2 * MOST_PIXEL_BYTES)));

ALWAYS_INLINE pixel_lanes load_pixel(const uint8_t *from)
{
    pixel_bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return __builtin_convertvector(bytes, pixel_lanes);
}

ALWAYS_INLINE pixel_lanes magnitude(pixel_lanes lanes)
{
    return (lanes ^ (lanes >> 15)) - (lanes >> 15);
}

ALWAYS_INLINE pixel_lanes predict_paeth(pixel_lanes left, pixel_lanes up, pixel_lanes corner)
{
    pixel_lanes to_left = magnitude(up - corner), to_up = magnitude(left - corner);
    pixel_lanes to_corner = magnitude(up - corner + left - corner);
    pixel_lanes not_left = (to_left > to_up) | (to_left > to_corner), not_up = to_up > to_corner;
    return (left & ~not_left) | (((up & ~not_up) | (corner & not_up)) & not_left);
}

ALWAYS_INLINE void unfilter_pixels(int filter, uint8_t *row, const uint8_t *above, size_t size, size_t step)
{
    pixel_lanes left = {0}, corner = {0};
    for (size_t at = 0; at < size; at += step) {
        pixel_lanes up = load_pixel(above + at);
        if (filter == PNG_FILTER_VALUE_PAETH)
            left = predict_paeth(left, up, corner);
        else if (filter == PNG_FILTER_VALUE_AVG)
            left = (left + up) >> 1;
        left = (left + load_pixel(row + at)) & 0xFF;
        corner = up;
        pixel_bytes bytes = __builtin_convertvector(left, pixel_bytes);
        memcpy(row + at, &bytes, step);
    }
}

ALWAYS_INLINE void unfilter_by(int filter, uint8_t *row, const uint8_t *above, size_t size, size_t step)
{
    if (filter == PNG_FILTER_VALUE_UP)
        for (size_t at = 0; at < size; at++)
            row[at] += above[at];
    else if (filter == PNG_FILTER_VALUE_SUB)
        unfilter_pixels(PNG_FILTER_VALUE_SUB, row, above, size, step);
    else if (filter == PNG_FILTER_VALUE_AVG)
        unfilter_pixels(PNG_FILTER_VALUE_AVG, row, above, size, step);
    else if (filter == PNG_FILTER_VALUE_PAETH)
        unfilter_pixels(PNG_FILTER_VALUE_PAETH, row, above, size, step);
}

/* With a constant step, a pixel is stored in a move or two. */
ALWAYS_INLINE void unfilter_body(int filter, uint8_t *row, const uint8_t *above, size_t size, size_t step)
{
    if (step == 1)
        unfilter_by(filter, row, above, size, 1);
    else if (step == 2)
        unfilter_by(filter, row, above, size, 2);
    else if (step == 3)
        unfilter_by(filter, row, above, size, 3);
    else if (step == 4)
        unfilter_by(filter, row, above, size, 4);
    else
        unfilter_by(filter, row, above, size, step);
}
VECTOR_CLONES(unfilter, (int filter, uint8_t *row, const uint8_t *above, size_t size, size_t step),
              (filter, row, above, size, step))

/* A row follows the byte that names its filter. */
static int filter_of(const struct plane *rows, size_t y)
{
    return plane_row(rows, y)[-1];
}

bool png_rows_read(const uint8_t *chunks, size_t size, struct png_layout layout, struct box box,
                   struct arena *scratch, struct plane *rows)
{
    size_t stride = 1 + howmany(layout.width * layout.pixel_bits, 8), all = layout.height * stride;
    if (all >= UINT32_MAX || all / MOST_DEFLATE_RATIO > size)
        return false;
    uint8_t *zeros = arena_alloc(scratch, stride + all + MOST_PIXEL_BYTES), *inflated = zeros + stride;
    memset(zeros, 0, stride);
    if (!inflate_chunks(chunks, size, inflated, all, scratch))
        return false;
    *rows = (struct plane){.data = inflated + 1, .stride = stride};
    for (size_t y = 0; y < layout.height; y++)
        if (filter_of(rows, y) >= PNG_FILTER_VALUE_LAST)
            return false;

    size_t first = box.top, needed = howmany((box.left + box.width) * layout.pixel_bits, 8);
    while (first && filter_of(rows, first) >= PNG_FILTER_VALUE_UP)
        first--;
    for (size_t y = first; y < box.top + box.height; y++)
        unfilter(filter_of(rows, y), plane_row(rows, y), plane_row(rows, y) - stride, needed,
                 howmany(layout.pixel_bits, 8));
    return true;
}
