/* BMP: with a palette, perhaps in runs, or with 16, 24 or 32 bits a pixel. */
#include "worker/media/byte_order.h"
#include "worker/media/image/codec.h"

enum { INFO_AT = 14, CORE_INFO_SIZE = 12, PLAIN_INFO_SIZE = 40, MASKS_AT = INFO_AT + PLAIN_INFO_SIZE };
enum bmp_compression { BMP_PLAIN, BMP_RUNS_8, BMP_RUNS_4, BMP_MASKS };
enum { END_OF_ROW, END_OF_IMAGE, JUMP };

struct bmp_header {
    size_t height, width;
    bool is_top_down;
    uint32_t bits, compression;
    uint32_t masks[4]; /* of red, green, blue and alpha */
    size_t palette_at, colours, colour_size, pixels_at;
};

static feedline_status ends_early(feedline_error *error)
{
    return FAIL(error, FEEDLINE_BAD_RECORD, "BMP data ends early");
}

static bool is_supported(const struct bmp_header *header)
{
    uint32_t bits = header->bits;
    switch (header->compression) {
    case BMP_PLAIN:
        return bits == 24 || (bits <= 32 && __builtin_popcount(bits) == 1);
    case BMP_RUNS_8:
    case BMP_RUNS_4:
        return bits == (header->compression == BMP_RUNS_8 ? 8 : 4);
    default:
        return header->compression == BMP_MASKS && (bits == 16 || bits == 24 || bits == 32);
    }
}

static void read_info(const uint8_t *info, size_t size, struct bmp_header *header)
{
    if (size == CORE_INFO_SIZE) {
        *header = (struct bmp_header){.width = little_endian(info + 4, 2),
                                      .height = little_endian(info + 6, 2),
                                      .bits = little_endian(info + 10, 2),
                                      .colour_size = 3};
        return;
    }
    int64_t height = (int32_t)little_endian(info + 8, 4);
    *header = (struct bmp_header){.width = little_endian(info + 4, 4),
                                  .height = (size_t)labs(height),
                                  .is_top_down = height < 0,
                                  .bits = little_endian(info + 14, 2),
                                  .compression = little_endian(info + 16, 4),
                                  .colours = little_endian(info + 32, 4),
                                  .colour_size = 4};
}

static feedline_status parse_header(const struct encoded_image *image, struct bmp_header *header,
                                    feedline_error *error)
{
    if (image->size < INFO_AT + CORE_INFO_SIZE)
        return ends_early(error);
    size_t info_size = little_endian(image->data + INFO_AT, 4);
    if (info_size != CORE_INFO_SIZE && (info_size < PLAIN_INFO_SIZE || info_size > 124))
        return FAIL(error, FEEDLINE_BAD_RECORD, "damaged BMP: its header has %zu bytes", info_size);
    if (image->size < INFO_AT + info_size)
        return ends_early(error);
    read_info(image->data + INFO_AT, info_size, header);
    if (!is_supported(header))
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "unsupported kind of BMP: %u bits a pixel, with compression %u", header->bits,
                    header->compression);

    size_t num_masks = header->compression != BMP_MASKS ? 0 : 3 + (info_size >= PLAIN_INFO_SIZE + 16);
    header->palette_at = MAX(INFO_AT + info_size, num_masks ? MASKS_AT + 4 * num_masks : 0);
    size_t most_colours = header->bits <= 8 ? (size_t)1 << header->bits : 0;
    header->colours = MIN(header->colours ?: most_colours, most_colours);
    header->pixels_at = little_endian(image->data + 10, 4);
    /* Some programs leave the offset out, or leave the palette out of it. */
    if (header->pixels_at <= header->palette_at)
        header->pixels_at = header->palette_at + header->colours * header->colour_size;
    if (header->pixels_at > image->size)
        return ends_early(error);
    header->colours = MIN(header->colours, (header->pixels_at - header->palette_at) / header->colour_size);
    for (size_t i = 0; i < 3; i++)
        header->masks[i] = header->bits == 16 ? 0x7C00U >> 5 * i : 0xFF0000U >> 8 * i;
    for (size_t i = 0; i < num_masks; i++)
        header->masks[i] = little_endian(image->data + MASKS_AT + 4 * i, 4);
    return FEEDLINE_OK;
}

static feedline_status read_header(struct encoded_image *image, feedline_error *error)
{
    struct bmp_header header;
    TRY(parse_header(image, &header, error));
    image->height = header.height;
    image->width = header.width;
    image->format = header.bits <= 8 ? pixel_format_of(COLOUR_PALETTE, 1, 8)
                                     : pixel_format_of(COLOUR_RGB, header.masks[3] ? 4 : 3, 8);
    return FEEDLINE_OK;
}

/* Pixels that the runs jump over are 0, and those past a row's end are dropped. */
static feedline_status read_runs(const uint8_t *next, const uint8_t *end, bool has_nibbles,
                                 const struct plane *to, feedline_error *error)
{
    for (size_t x = 0, y = 0; y + 1 < to->height || (y < to->height && x < to->width);) {
        if (end - next < 2)
            return ends_early(error);
        bool repeats = next[0] > 0;
        size_t count = repeats ? next[0] : next[1];
        if (!repeats && count == END_OF_IMAGE)
            break;
        size_t more = repeats ? 0 : roundup(count == JUMP || !has_nibbles ? count : howmany(count, 2), 2);
        if ((size_t)(end - next) < 2 + more)
            return ends_early(error);
        if (!repeats && count <= JUMP) {
            x = count == END_OF_ROW ? 0 : x + next[2];
            y += count == END_OF_ROW ? 1 : next[3];
            count = 0;
        }
        for (size_t i = 0; i < count && x < to->width; i++, x++) {
            uint8_t byte = repeats ? next[1] : next[2 + (i >> has_nibbles)];
            plane_row(to, y)[x] = has_nibbles ? (byte >> (i % 2 ? 0 : 4)) & 15 : byte;
        }
        next += 2 + more;
    }
    return FEEDLINE_OK;
}

static void unmask(const struct plane *from, const uint32_t *masks, const struct plane *to)
{
    for (size_t channel = 0; channel < to->pixel_size; channel++) {
        unsigned shift = masks[channel] ? (unsigned)__builtin_ctz(masks[channel]) : 0;
        uint64_t highest = masks[channel] >> shift;
        for (size_t y = 0; y < to->height; y++) {
            const uint8_t *pixel = plane_row(from, y);
            for (size_t x = 0; x < to->width; x++, pixel += from->pixel_size) {
                uint64_t value = little_endian(pixel, from->pixel_size) >> shift & highest;
                plane_row(to, y)[x * to->pixel_size + channel] =
                    (uint8_t)(highest == 255 ? value : value * 255 / MAX(highest, 1));
            }
        }
    }
}

/* The box's rows, in the order in which they are stored. */
static feedline_status read_box(const struct encoded_image *image, const struct bmp_header *header,
                                struct box box, struct arena *scratch, struct plane *part,
                                feedline_error *error)
{
    struct plane rows = {.data = (uint8_t *)image->data + header->pixels_at,
                         .stride = howmany(header->width * header->bits, 32) * 4,
                         .pixel_size = header->bits / 8};
    if (header->compression == BMP_RUNS_8 || header->compression == BMP_RUNS_4) {
        struct plane all = plane_over(arena_zeroed(scratch, header->height, header->width), header->height,
                                      header->width, 1);
        *part = plane_part(&all, box);
        return read_runs(rows.data, image->data + image->size, header->bits == 4, &all, error);
    }
    if ((header->height - 1) * rows.stride + howmany(header->width * header->bits, 8) >
        image->size - header->pixels_at)
        return ends_early(error);
    if (header->bits <= 8) {
        *part = samples_unpack(&rows, header->bits, 1, box, scratch);
        return FEEDLINE_OK;
    }
    rows = plane_part(&rows, box);
    *part = plane_new(scratch, box.height, box.width, image->format.channels);
    unmask(&rows, header->masks, part);
    return FEEDLINE_OK;
}

static feedline_status decode(const struct encoded_image *image, const struct decode_request *request,
                              struct stored_pixels *pixels, feedline_error *error)
{
    struct bmp_header header;
    TRY(parse_header(image, &header, error));
    for (size_t i = 0; i < header.colours; i++)
        for (size_t channel = 0; channel < 3; channel++)
            pixels->palette[i][channel] =
                image->data[header.palette_at + i * header.colour_size + 2 - channel];
    struct box box = request->box;
    if (header.is_top_down)
        return read_box(image, &header, box, request->scratch, &pixels->plane, error);

    struct plane part;
    box.top = header.height - box.top - box.height;
    TRY(read_box(image, &header, box, request->scratch, &part, error));
    pixels->plane = plane_new(request->scratch, box.height, box.width, part.pixel_size);
    for (size_t y = 0; y < box.height; y++)
        memcpy(plane_row(&pixels->plane, y), plane_row(&part, box.height - 1 - y), plane_row_size(&part));
    return FEEDLINE_OK;
}

const struct codec bmp_codec = {
    .name = "BMP", .max_reduction = 1, .read_header = read_header, .decode = decode};
