/* The reference is libjpeg itself, decoding whole images with its own Huffman decoder. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

#include <jpeglib.h>

#include "common/base/random.h"
#include "worker/media/image/codecs.h"
#include "worker/media/jpeg/jpeg_kernels.h"

TestSuite(jpeg, .timeout = 240);

enum coding { STANDARD_TABLES, OPTIMIZED_TABLES, PROGRESSIVE, ANY_PROGRESSION, SEPARATE_SCANS, ARITHMETIC };

struct style {
    size_t height, width;
    J_COLOR_SPACE colours;
    int across, down; /* the first component's sampling */
    int quality, noise;
    unsigned restart_interval;
    enum coding coding;
};

struct file {
    uint8_t *data;
    unsigned long size;
};

static void free_file(struct file *file)
{
    free(file->data);
}

/* Each component has scans of its own, of bands of any width, in up to four steps of precision. */
static void draw_progression(j_compress_ptr info)
{
    static jpeg_scan_info scans[4 * DCTSIZE2 * 4];
    struct random random = {(uint64_t)info->image_height * info->image_width};
    info->scan_info = scans;
    for (int i = 0; i < info->num_components; i++) {
        for (int first = 0, last; first < DCTSIZE2; first = last + 1) {
            last = first ? first + (int)random_below(&random, 90) : 0;
            last = MIN(last, DCTSIZE2 - 1);
            for (int bit = (int)random_below(&random, 4), before = 0; bit >= 0; before = bit--)
                scans[info->num_scans++] = (jpeg_scan_info){1, {i}, first, last, before, bit};
        }
    }
}

static void set_coding(j_compress_ptr info, enum coding coding)
{
    static jpeg_scan_info scans[4];
    info->optimize_coding = coding == OPTIMIZED_TABLES;
    info->arith_code = coding == ARITHMETIC;
    if (coding == PROGRESSIVE)
        jpeg_simple_progression(info);
    if (coding == ANY_PROGRESSION)
        draw_progression(info);
    if (coding != SEPARATE_SCANS)
        return;
    for (int i = 0; i < info->num_components; i++)
        scans[i] = (jpeg_scan_info){1, {i}, .Se = DCTSIZE2 - 1};
    info->scan_info = scans;
    info->num_scans = info->num_components;
}

static void set_style(j_compress_ptr info, const struct style *style)
{
    bool inks = style->colours == JCS_CMYK || style->colours == JCS_YCCK;
    info->image_height = (JDIMENSION)style->height;
    info->image_width = (JDIMENSION)style->width;
    info->input_components = inks ? 4 : 3;
    info->in_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_set_defaults(info);
    jpeg_set_colorspace(info, style->colours);
    jpeg_set_quality(info, style->quality, FALSE);
    for (int i = 0; i < info->num_components; i++) {
        info->comp_info[i].h_samp_factor = i ? 1 : style->across;
        info->comp_info[i].v_samp_factor = i ? 1 : style->down;
    }
    info->restart_interval = style->restart_interval;
    set_coding(info, style->coding);
}

static void ignore_message(j_common_ptr info)
{
}

/* Ramps with noise on them: more noise gives longer codes, larger numbers and blocks that are full. */
static struct file encode(struct style style)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    errors.output_message = ignore_message;
    struct file file = {0};
    jpeg_create_compress(&info);
    jpeg_mem_dest(&info, &file.data, &file.size);
    set_style(&info, &style);
    jpeg_start_compress(&info, TRUE);
    struct random random = {style.width};
    size_t channels = (size_t)info.input_components;
    AUTO(free_pointer) uint8_t *row = xmalloc(style.width * channels);
    for (size_t y = 0; y < style.height; y++) {
        for (size_t i = 0; i < style.width * channels; i++)
            row[i] = (uint8_t)(i * (i % channels) + 3 * y + random_below(&random, (uint64_t)style.noise + 1));
        jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return file;
}

static struct plane decode_reference(const struct file *file, size_t reduction, struct arena *arena)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct info = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file->data, file->size);
    jpeg_read_header(&info, TRUE);
    bool inks = info.num_components == 4;
    info.out_color_space = inks ? JCS_CMYK : JCS_RGB;
    info.scale_num = 1;
    info.scale_denom = (unsigned)reduction;
    jpeg_start_decompress(&info);
    struct plane all = plane_new(arena, info.output_height, info.output_width, 3);
    uint8_t *row = arena_alloc(arena, all.width * 4);
    for (size_t y = 0; y < all.height; y++) {
        jpeg_read_scanlines(&info, &row, 1);
        for (size_t i = 0; i < all.width * 3; i++) {
            const uint8_t *cmyk = row + i / 3 * 4;
            plane_row(&all, y)[i] = inks ? (uint8_t)lround(cmyk[i % 3] * cmyk[3] / 255.0) : row[i];
        }
    }
    jpeg_destroy_decompress(&info);
    return all;
}

static struct style draw_style(struct random *random)
{
    static const J_COLOR_SPACE colours[] = {JCS_YCbCr, JCS_YCbCr, JCS_YCbCr, JCS_GRAYSCALE,
                                            JCS_RGB,   JCS_CMYK,  JCS_YCCK};
    static const int samplings[][2] = {{1, 1}, {2, 2}, {2, 2}, {2, 1}, {1, 2},
                                       {4, 1}, {1, 4}, {3, 1}, {3, 2}};
    static const int qualities[] = {1, 50, 90, 100}, noises[] = {0, 6, 40, 255};
    const int *sampling = samplings[random_below(random, COUNT_OF(samplings))];
    struct style style = {.across = sampling[0], .down = sampling[1]};
    style.height = 1 + random_below(random, 120);
    style.width = 1 + random_below(random, 120);
    style.colours = colours[random_below(random, COUNT_OF(colours))];
    style.quality = qualities[random_below(random, COUNT_OF(qualities))];
    style.noise = noises[random_below(random, COUNT_OF(noises))];
    style.restart_interval = random_below(random, 3) ? 0 : (unsigned)random_below(random, 12);
    style.coding = (enum coding)random_below(random, ARITHMETIC + 1);
    return style;
}

static struct box draw_box(struct random *random, size_t height, size_t width)
{
    struct box box;
    box.top = random_below(random, height);
    box.left = random_below(random, width);
    box.height = 1 + random_below(random, height - box.top);
    box.width = 1 + random_below(random, width - box.left);
    return box;
}

static bool are_equal(const struct plane *a, const struct plane *b)
{
    for (size_t y = 0; y < a->height; y++)
        if (memcmp(plane_row(a, y), plane_row(b, y), plane_row_size(a)) != 0)
            return false;
    return true;
}

Test(jpeg, any_box_has_the_pixels_of_the_whole_image)
{
    for (uint64_t seed = 0; seed < 1200; seed++) {
        struct random random = {random_mix(seed)};
        AUTO(arena_free) struct arena arena = {0};
        AUTO(free_file) struct file file = encode(draw_style(&random));
        size_t reduction = seed % 2 ? 1 : (size_t)2 << random_below(&random, 3);
        struct plane all = decode_reference(&file, reduction, &arena), pixels;
        struct encoded_image image = {file.data, file.size, 3};
        feedline_error error;
        cr_assert_eq(image_read_header(&image, &error), FEEDLINE_OK, "%s", error.message);

        for (int i = 0; i < 4; i++) {
            struct box box =
                i ? draw_box(&random, all.height, all.width) : (struct box){0, 0, all.height, all.width};
            struct decode_request request = {reduction, box, .scratch = &arena};
            cr_assert_eq(image_decode(&image, &request, &pixels, &error), FEEDLINE_OK, "%s", error.message);
            struct plane expected = plane_part(&all, box);
            cr_assert(are_equal(&pixels, &expected), "seed %d, box %d", (int)seed, i);
        }
    }
}

#ifdef __x86_64__ /* elsewhere libjpeg-turbo overflows in other ways */
Test(jpeg, a_file_whose_numbers_overflow_has_libjpegs_pixels)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct random random = {random_mix(seed)};
        AUTO(arena_free) struct arena arena = {0};
        AUTO(free_file)
        struct file file = encode((struct style){40, 40 + seed, JCS_GRAYSCALE, 1, 1, 100, 90});
        uint8_t *quantizers = (uint8_t *)memmem(file.data, file.size, "\xFF\xDB", 2) + 5;
        for (size_t i = 0; i < DCTSIZE2; i++)
            quantizers[i] = (uint8_t)random_below(&random, 256);
        size_t reduction = (size_t)1 << seed % 4;
        struct plane expected = decode_reference(&file, reduction, &arena), pixels;
        struct encoded_image image = {file.data, file.size, 3};
        struct decode_request request = {
            reduction, {0, 0, expected.height, expected.width}, .scratch = &arena};
        feedline_error error;
        cr_assert_eq(image_read_header(&image, &error), FEEDLINE_OK);
        cr_assert_eq(image_decode(&image, &request, &pixels, &error), FEEDLINE_OK, "%s", error.message);
        cr_assert(are_equal(&pixels, &expected), "seed %d", (int)seed);
    }
}
#endif

/* A file that is large enough for an index. */
static struct file encode_indexed(struct random *random, struct encoded_image *image)
{
    for (;;) {
        struct style style = draw_style(random);
        style.height += 100;
        style.width += 150;
        style.quality = MAX(style.quality, 90);
        style.noise = MAX(style.noise, 20);
        style.restart_interval *= 1 + (unsigned)random_below(random, 12);
        style.coding %= PROGRESSIVE;
        struct file file = encode(style);
        *image = (struct encoded_image){file.data, file.size, 3};
        feedline_error error;
        cr_assert_eq(image_read_header(image, &error), FEEDLINE_OK, "%s", error.message);
        if (image->index_size)
            return file;
        free_file(&file);
    }
}

Test(jpeg, an_index_changes_neither_pixels_nor_errors)
{
    size_t refused = 0;
    for (uint64_t seed = 0; seed < 150; seed++) {
        struct random random = {random_mix(seed)};
        struct encoded_image image;
        AUTO(free_file) struct file file = encode_indexed(&random, &image);
        cr_assert_lt(image.index_size, file.size / 6);
        for (uint64_t damage = seed % 3; damage; damage--)
            memcpy(file.data + 1000 + random_below(&random, file.size - 1010), "\0\xFF\0\xFF\0\xFF\0", 7);
        AUTO(free_pointer) void *bytes = xcalloc(1, image.index_size);
        for (int i = 0; i < 12; i++) {
            AUTO(arena_free) struct arena arena = {0};
            struct decode_request request = {1, draw_box(&random, image.height, image.width),
                                             .scratch = &arena};
            struct plane expected, pixels;
            feedline_error expected_error, error;
            feedline_status status = image_decode(&image, &request, &expected, &expected_error);
            refused += status != FEEDLINE_OK;
            for (int again = 0; again < 2; again++) {
                request.index = &(struct decode_index){bytes};
                cr_assert_eq(image_decode(&image, &request, &pixels, &error), status, "seed %d", (int)seed);
                cr_assert(status == FEEDLINE_OK ? are_equal(&pixels, &expected)
                                                : strcmp(error.message, expected_error.message) == 0,
                          "seed %d, box %d", (int)seed, i);
                cr_assert(!again || !request.index->has_grown, "seed %d, box %d", (int)seed, i);
            }
        }
    }
    cr_assert_gt(refused, 50);
}

Test(jpeg, with_an_index_the_rows_above_a_box_are_not_decoded)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(free_file) struct file file = encode((struct style){256, 256, JCS_YCbCr, 2, 2, 95, 40});
    struct encoded_image image = {file.data, file.size, 3};
    feedline_error error;
    cr_assert_eq(image_read_header(&image, &error), FEEDLINE_OK);
    struct decode_index index = {arena_zeroed(&arena, 1, image.index_size)};
    struct decode_request request = {1, {160, 100, 90, 90}, .scratch = &arena, .index = &index};
    struct plane expected, pixels;
    cr_assert_eq(image_decode(&image, &request, &expected, &error), FEEDLINE_OK);
    cr_assert(index.has_grown);

    for (uint8_t *byte = file.data + 1000; byte < file.data + file.size / 2; byte++)
        if (byte[0] != 0xFF && byte[-1] != 0xFF)
            *byte = 0;
    cr_assert_eq(image_decode(&image, &request, &pixels, &error), FEEDLINE_OK);
    cr_assert(are_equal(&pixels, &expected));
    request.index = NULL;
    cr_assert(image_decode(&image, &request, &pixels, &error) != FEEDLINE_OK ||
              !are_equal(&pixels, &expected));
}

static void *draw_bytes(struct random *random, size_t size, struct arena *arena)
{
    uint8_t *bytes = arena_alloc(arena, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_below(random, 256);
    return bytes;
}

Test(jpeg, an_index_of_any_bytes_gives_pixels_or_a_bad_record)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct random random = {random_mix(seed)};
        AUTO(arena_free) struct arena arena = {0};
        struct encoded_image image;
        AUTO(free_file) struct file file = encode_indexed(&random, &image);
        uint32_t *words = draw_bytes(&random, image.index_size, &arena);
        for (size_t i = 0; seed % 4 && i < image.index_size / sizeof *words; i++)
            words[i] %= 8 * file.size;
        struct decode_request request = {1, draw_box(&random, image.height, image.width), .scratch = &arena,
                                         .index = &(struct decode_index){words}};
        struct plane pixels;
        feedline_error error;
        feedline_status status = image_decode(&image, &request, &pixels, &error);
        cr_assert(status == FEEDLINE_OK || status == FEEDLINE_BAD_RECORD, "seed %d", (int)seed);
    }
}

enum { KERNEL_GROUPS = 5, KERNEL_ROW = KERNEL_GROUPS * GROUP_WIDTH };

/* A row from each kernel, and eight from the transform, of numbers that overflow as well as those that fit.
 */
static struct plane run_kernels(const struct jpeg_kernels *kernels, uint64_t seed, struct arena *arena)
{
    struct random random = {random_mix(seed)};
    size_t width = 3 * (size_t)KERNEL_ROW, count = 1 + random_below(&random, KERNEL_ROW);
    struct plane made = plane_over(arena_zeroed(arena, 2 + DCTSIZE, width), 2 + DCTSIZE, width, 1);
    const uint8_t *samples = draw_bytes(&random, width, arena);
    kernels->to_rgb((const uint8_t *[]){samples, samples + 70, samples + 140}, seed % 3, count, made.data);
    if (count >= JPEG_ROW_SLACK) {
        uint8_t planes[3 * KERNEL_ROW];
        kernels->to_planes((const uint8_t *[]){samples, samples + 70, samples + 140}, seed % 3, count,
                           planes);
        for (size_t i = 0; i < 3 * count; i++)
            cr_assert_eq(planes[i % 3 * count + i / 3], made.data[i]);
    }
    kernels->widen(samples + 1, samples + 99, count, (uint16_t[]){8, 7},
                   (uint16_t[KERNEL_ROW + JPEG_ROW_SLACK]){0}, plane_row(&made, 1));
    memset(plane_row(&made, 1) + 2 * count, 0, width - 2 * count);

    JCOEF coefficients[KERNEL_GROUPS * GROUP_SIZE];
    UINT16 quantizers[DCTSIZE2];
    uint64_t range = 2U << random_below(&random, 16), rarity = 1 + random_below(&random, 60);
    for (size_t i = 0; i < COUNT_OF(coefficients); i++)
        coefficients[i] =
            (JCOEF)(random_below(&random, rarity) ? 0 : random_below(&random, range) - range / 2);
    for (size_t i = 0; i < DCTSIZE2; i++)
        quantizers[i] = (UINT16)(1 + random_below(&random, 20));
    struct plane squares = plane_part(&made, (struct box){2, 0, (size_t)1 << seed % 4, width});
    kernels->transform(coefficients, KERNEL_GROUPS, quantizers, &squares);
    return made;
}

Test(jpeg, every_width_of_vector_gives_the_bytes_of_plain_loops)
{
    if (!vector_widest())
        cr_skip_test("there are no vector kernels for this CPU");
    for (uint64_t seed = 0; seed < 1000; seed++) {
        AUTO(arena_free) struct arena arena = {0};
        struct plane plain = run_kernels(&jpeg_kernels_0, seed, &arena);
        for (unsigned bits = vector_widest(); bits; bits = vector_narrower(bits)) {
            struct plane made = run_kernels(VECTOR_VERSION(jpeg_kernels, bits), seed, &arena);
            cr_assert(are_equal(&plain, &made), "seed %d, %u bits", (int)seed, bits);
        }
    }
}

static uint8_t libjpeg_level(int y, int sixteen_bit_offset)
{
    return (uint8_t)MIN(MAX(y + ((sixteen_bit_offset + (1 << 15)) >> 16), 0), 255);
}

Test(jpeg, every_colour_is_converted_as_libjpeg_does)
{
    unsigned bits = vector_widest();
    uint8_t rows[3][256], made[256][3], expected[256][3];
    for (int chroma = 0; chroma < 1 << 16; chroma++) {
        int cb = chroma / 256 - 128, cr = chroma % 256 - 128;
        memset(rows[1], cb + 128, 256);
        memset(rows[2], cr + 128, 256);
        for (int y = 0; y < 256; y++) {
            rows[0][y] = (uint8_t)y;
            expected[y][0] = libjpeg_level(y, 91881 * cr);
            expected[y][1] = libjpeg_level(y, -22554 * cb - 46802 * cr);
            expected[y][2] = libjpeg_level(y, 116130 * cb);
        }
        VECTOR_VERSION(jpeg_kernels, bits)
            ->to_rgb((const uint8_t *[]){rows[0], rows[1], rows[2]}, true, 256, (uint8_t *)made);
        if (memcmp(made, expected, sizeof made) != 0)
            cr_assert_fail("Cb %d, Cr %d", cb, cr);
    }
}

/* Decodes the first pixel or the last, from a copy that a sanitizer can watch the end of. */
static feedline_status decode_corner(const uint8_t *data, size_t size, bool last, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(free_pointer) uint8_t *copy = xmemdup(data, size);
    struct encoded_image image = {copy, size, 3};
    TRY(image_read_header(&image, error));
    struct box box = {last ? image.height - 1 : 0, last ? image.width - 1 : 0, 1, 1};
    struct plane pixels;
    return image_decode(&image, &(struct decode_request){1, box, .scratch = &arena}, &pixels, error);
}

Test(jpeg, a_file_cut_before_its_last_pixel_ends_early_even_for_its_first_pixel)
{
    for (int i = 0; i < 2 * (ARITHMETIC + 1); i++) {
        AUTO(free_file)
        struct file file = encode((struct style){64, 32, JCS_YCbCr, 2, 2, 50, 20, i % 2 * 3, i / 2});
        for (size_t size = 3; size < file.size; size++) {
            feedline_error error;
            if (size >= file.size - 2 && i / 2 != ARITHMETIC) { /* only the end marker is missing */
                cr_assert_eq(decode_corner(file.data, size, true, &error), FEEDLINE_OK, "%d: %zu", i, size);
                continue;
            }
            cr_assert_eq(decode_corner(file.data, size, false, &error), FEEDLINE_BAD_RECORD, "%d: %zu", i,
                         size);
            cr_assert_str_eq(error.message, "JPEG data ends early", "%d: %zu: %s", i, size, error.message);
        }
    }
}

Test(jpeg, a_cut_file_that_was_given_an_end_marker_still_ends_early)
{
    for (int i = 0; i < 2 * (PROGRESSIVE + 1); i++) {
        AUTO(free_file)
        struct file file = encode((struct style){64, 64, JCS_YCbCr, 1, 1, 95, 255, i % 2 * 3, i / 2});
        size_t size = file.size - 100;
        memmove(file.data + size - 2, file.data + file.size - 2, 2);
        feedline_error error;
        cr_assert_eq(decode_corner(file.data, size, true, &error), FEEDLINE_BAD_RECORD, "%d", i);
        cr_assert_str_eq(error.message, "JPEG data ends early");
    }
}

Test(jpeg, a_progressive_file_without_its_last_scan_has_libjpegs_pixels)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(free_file)
    struct file file = encode((struct style){64, 64, JCS_YCbCr, 2, 2, 90, 40, 0, PROGRESSIVE});
    while (memcmp(file.data + file.size - 2, "\xFF\xDA", 2) != 0)
        file.size--;
    file.data[file.size - 1] = JPEG_EOI;
    struct plane expected = decode_reference(&file, 1, &arena), pixels;
    struct encoded_image image = {file.data, file.size, 3};
    struct decode_request request = {1, {0, 0, 64, 64}, .scratch = &arena};
    feedline_error error;
    cr_assert_eq(image_read_header(&image, &error), FEEDLINE_OK);
    cr_assert_eq(image_decode(&image, &request, &pixels, &error), FEEDLINE_OK, "%s", error.message);
    cr_assert(are_equal(&pixels, &expected));
}

Test(jpeg, lossless_and_12_bit_files_are_unsupported_whatever_the_library)
{
    for (int is_lossless = 0; is_lossless < 2; is_lossless++) {
        AUTO(free_file) struct file file = encode((struct style){16, 16, JCS_GRAYSCALE, 1, 1, 90, 40});
        uint8_t *frame = memmem(file.data, file.size, "\xFF\xC0", 2),
                *scan = memmem(file.data, file.size, "\xFF\xDA", 2);
        if (is_lossless) {
            frame[1] = 0xC3;
            memcpy(scan + 7, (uint8_t[]){1, 0}, 2); /* its predictor */
        } else {
            frame[4] = 12;
        }
        feedline_error error;
        cr_assert_eq(decode_corner(file.data, file.size, false, &error), FEEDLINE_BAD_RECORD);
        cr_assert(strstr(error.message, "unsupported kind of JPEG: "), "%s", error.message);
    }
}

Test(jpeg, changed_bytes_give_pixels_or_a_bad_record)
{
    size_t refused = 0;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct random random = {random_mix(seed)};
        AUTO(free_file) struct file file = encode(draw_style(&random));
        for (int i = 0; i < 3; i++) {
            size_t at = random_below(&random, seed % 2 ? file.size : MIN(file.size, 700));
            file.data[at] ^= (uint8_t)(1 << random_below(&random, 8));
        }
        feedline_error error;
        feedline_status status = decode_corner(file.data, file.size, true, &error);
        cr_assert(status == FEEDLINE_OK || status == FEEDLINE_BAD_RECORD, "seed %d", (int)seed);
        refused += status == FEEDLINE_BAD_RECORD;
    }
    cr_assert_gt(refused, 100);
}

Test(jpeg, the_versions_name_every_codec)
{
    const char *versions = image_codec_versions();
    cr_assert(strstr(versions, "libjpeg-turbo ") && strstr(versions, "libpng 1.") &&
              strstr(versions, "libwebp "));
}
