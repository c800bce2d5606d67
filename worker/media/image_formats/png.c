/* PNG. libpng reads the chunks before the pixels, and any pixels that png_rows.h declines. It is always
 * inflated whole, so that its checksums are checked. */
#include <png.h>

#include "worker/media/image/codec.h"
#include "worker/media/image_formats/png_rows.h"

enum { SIGNATURE_SIZE = 8, HEADER_CHUNK_SIZE = 13 };

struct png_input {
    const uint8_t *next;
    size_t left;
    feedline_error *error;
};

/* libpng refuses odd depths and colour types, later. */
static struct pixel_format format_of(unsigned depth, unsigned type)
{
    bool has_colour = type & PNG_COLOR_MASK_COLOR, has_alpha = type & PNG_COLOR_MASK_ALPHA;
    if (type == PNG_COLOR_TYPE_PALETTE)
        return pixel_format_of(COLOUR_PALETTE, 1, 8);
    return pixel_format_of(has_colour ? COLOUR_RGB : COLOUR_GREY, (has_colour ? 3 : 1) + has_alpha,
                           MIN(MAX(depth, 1), 16));
}

static feedline_status read_header(struct encoded_image *image, feedline_error *error)
{
    for (size_t at = SIGNATURE_SIZE; image->size - at >= CHUNK_FRAME_SIZE;) {
        const uint8_t *type = image->data + at + 4, *body = type + 4;
        size_t size = png_get_uint_32(image->data + at);
        if (size > image->size - at - CHUNK_FRAME_SIZE || memcmp(type, "IEND", 4) == 0)
            break;
        if (at == SIGNATURE_SIZE && size == HEADER_CHUNK_SIZE && memcmp(type, "IHDR", 4) == 0) {
            image->width = png_get_uint_32(body);
            image->height = png_get_uint_32(body + 4);
            image->format = format_of(body[8], body[9]);
        } else if (memcmp(type, "eXIf", 4) == 0) {
            image->exif = body;
            image->exif_size = size;
        }
        at += CHUNK_FRAME_SIZE + size;
    }
    if (image->size < SIGNATURE_SIZE + CHUNK_FRAME_SIZE + HEADER_CHUNK_SIZE)
        return FAIL(error, FEEDLINE_BAD_RECORD, "PNG data ends early");
    if (!image->width || !image->height)
        return FAIL(error, FEEDLINE_BAD_RECORD, "damaged PNG: it does not start with the image's size");
    return FEEDLINE_OK;
}

static void on_error(png_structp png, const char *message)
{
    const struct png_input *reader = png_get_error_ptr(png);
    error_set(reader->error, FEEDLINE_BAD_RECORD, "damaged PNG: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message)
{
}

static void read_bytes(png_structp png, uint8_t *into, size_t size)
{
    struct png_input *reader = png_get_io_ptr(png);
    if (size > reader->left) {
        error_set(reader->error, FEEDLINE_BAD_RECORD, "PNG data ends early");
        png_longjmp(png, 1);
    }
    memcpy(into, reader->next, size);
    reader->next += size;
    reader->left -= size;
}

static void *allocate(png_structp png, png_alloc_size_t size)
{
    return arena_alloc(png_get_mem_ptr(png), size);
}

static void release(png_structp png, void *memory)
{
}

static struct plane read_rows(png_structp png, png_infop info, size_t height, struct arena *scratch)
{
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    struct plane rows = plane_new(scratch, height, png_get_rowbytes(png, info), 1);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(png, plane_row(&rows, y), NULL);
    return rows;
}

static void read_pixels(png_structp png, const struct encoded_image *image,
                        const struct decode_request *request, struct stored_pixels *pixels)
{
    png_infop info = png_create_info_struct(png);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* LIMIT_IMAGE_PIXELS is the limit */
    png_set_chunk_malloc_max(png, 0); /* the chunks that can be large are not kept */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* text, gamma, colour profiles */
    png_read_info(png, info);

    png_colorp colours;
    int num_colours;
    if (png_get_PLTE(png, info, &colours, &num_colours))
        memcpy(pixels->palette, colours, (size_t)num_colours * sizeof *pixels->palette);

    /* libpng has just read the length and the type of the first IDAT. */
    const struct png_input *reader = png_get_io_ptr(png);
    unsigned depth = png_get_bit_depth(png, info);
    struct png_layout layout = {
        .height = image->height, .width = image->width, .pixel_bits = depth * image->format.channels};
    struct plane rows;
    if (png_get_interlace_type(png, info) != PNG_INTERLACE_NONE ||
        !png_rows_read(reader->next - 8, reader->left + 8, layout, request->box, request->scratch, &rows))
        rows = read_rows(png, info, image->height, request->scratch);
    pixels->plane = samples_unpack(&rows, depth, image->format.channels, request->box, request->scratch);
}

/* All that libpng allocates is in the scratch arena, so there is nothing to destroy. */
static feedline_status decode(const struct encoded_image *image, const struct decode_request *request,
                              struct stored_pixels *pixels, feedline_error *error)
{
    struct png_input reader = {.next = image->data, .left = image->size, .error = error};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &reader, on_error, on_warning,
                                               request->scratch, allocate, release);
    if (!png)
        return FAIL(error, FEEDLINE_FAILED, "libpng is not the version that this worker was built for");
    if (setjmp(png_jmpbuf(png)))
        return FEEDLINE_BAD_RECORD;
    png_set_read_fn(png, &reader, read_bytes);
    read_pixels(png, image, request, pixels);
    return FEEDLINE_OK;
}

const struct codec png_codec = {
    .name = "PNG", .max_reduction = 1, .read_header = read_header, .decode = decode};
