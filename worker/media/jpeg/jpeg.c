/* JPEG. libjpeg-turbo reads the header, and decodes the rare file that is arithmetic-coded, cut off or
 * otherwise irregular. The other files of this folder decode the rest, to the same pixels. A box has exactly
 * those that decoding the whole image would give it. */
#include <setjmp.h>

#include "common/base/limits.h"
#include "worker/media/image/codec.h"
#include "worker/media/image/exif.h"
#include "worker/media/jpeg/jpeg_kernels.h"
#include "worker/media/jpeg/jpeg_pixels.h"
#include "worker/media/jpeg/jpeg_progressive.h"
#include "worker/media/jpeg/jpeg_scan.h"

#include <jerror.h>

enum { MARKER_APP1 = JPEG_APP0 + 1, MARKER_LOSSLESS_FRAME = 0xC3 };

/* One is made for each image: libjpeg would carry tables over from the last, and a file that lacks its own
 * would then decode by what the thread saw before. */
struct decoder {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    feedline_error *error;
    struct encoded_image image;
    const struct decode_request *request;
    struct plane pixels;
    bool may_lack_end, lacks_end; /* its marker */
};

static struct decoder *decoder_of(void *info)
{
    return CONTAINER_OF(info, struct decoder, info);
}

static _Noreturn void give_up(struct decoder *decoder, const char *kind, const char *reason)
{
    error_set(decoder->error, FEEDLINE_BAD_RECORD, "%s%s", kind, reason);
    longjmp(decoder->escape, 1);
}

static void on_error(j_common_ptr info)
{
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    bool end_for_restart = info->err->msg_code == JWRN_MUST_RESYNC && info->err->msg_parm.i[0] == JPEG_EOI;
    switch (end_for_restart || decoder_of(info)->lacks_end ? JWRN_JPEG_EOF : info->err->msg_code) {
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
        give_up(decoder_of(info), "JPEG data ends early", "");
    case JERR_BAD_PRECISION:
    case JERR_SOF_UNSUPPORTED:
    case JERR_CONVERSION_NOTIMPL:
    case JERR_FRACT_SAMPLE_NOTIMPL:
        give_up(decoder_of(info), "unsupported kind of JPEG: ", message);
    case JERR_OUT_OF_MEMORY: /* no fault of the record's */
        error_set(decoder_of(info)->error, FEEDLINE_FAILED, "%s", message);
        longjmp(decoder_of(info)->escape, 1);
    default:
        give_up(decoder_of(info), "damaged JPEG: ", message);
    }
}

/* libjpeg only warns where it makes pixels up. Its other warnings are of oddities that cost none. */
static void on_message(j_common_ptr info, int level)
{
    switch (level < 0 ? info->err->msg_code : JMSG_NOMESSAGE) {
    case JMSG_NOMESSAGE:
    case JWRN_ADOBE_XFORM:
    case JWRN_BOGUS_PROGRESSION:
    case JWRN_EXTRANEOUS_DATA:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return;
    case JWRN_JPEG_EOF: /* libjpeg supplies the end marker, and warns again if pixels are missing */
        decoder_of(info)->lacks_end = true;
        if (!decoder_of(info)->may_lack_end)
            on_error(info);
        return;
    default:
        on_error(info);
    }
}

static void on_progress(j_common_ptr info)
{
    struct decoder *decoder = decoder_of(info);
    if (decoder->info.input_scan_number > LIMIT_JPEG_SCANS) {
        error_set(decoder->error, FEEDLINE_BAD_RECORD, "the JPEG has more scans than the limit of %d",
                  LIMIT_JPEG_SCANS);
        longjmp(decoder->escape, 1);
    }
}

/* Notes where the EXIF data is, which jpeg_save_markers would copy. */
static boolean on_app1(j_decompress_ptr info)
{
    struct decoder *decoder = decoder_of(info);
    const uint8_t *segment = info->src->next_input_byte;
    size_t left = info->src->bytes_in_buffer;
    size_t size = left < 2 ? 2 : MAX((size_t)(segment[0] << 8 | segment[1]), 2);
    if (size > left)
        ERREXIT(info, JWRN_JPEG_EOF);
    else if (!decoder->image.exif && size >= 2 + sizeof EXIF_PREFIX &&
             memcmp(segment + 2, EXIF_PREFIX, sizeof EXIF_PREFIX) == 0) {
        decoder->image.exif = segment + 2;
        decoder->image.exif_size = size - 2;
    }
    info->src->skip_input_data(info, (long)size);
    return TRUE;
}

/* Reads the header, then does `work`, which libjpeg may leave at any point by a long jump. */
static feedline_status run(struct decoder *decoder, void (*work)(struct decoder *))
{
    j_decompress_ptr info = &decoder->info;
    info->err = jpeg_std_error(&decoder->errors);
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    if (setjmp(decoder->escape)) {
        jpeg_destroy_decompress(&decoder->info);
        return decoder->error->status;
    }
    jpeg_create_decompress(info);
    decoder->progress.progress_monitor = on_progress;
    info->progress = &decoder->progress;
    jpeg_set_marker_processor(info, MARKER_APP1, on_app1);
    jpeg_mem_src(info, decoder->image.data, decoder->image.size);
    jpeg_read_header(info, TRUE);
    work(decoder);
    jpeg_destroy_decompress(info);
    return FEEDLINE_OK;
}

static enum colour_model model_of(size_t channels)
{
    if (channels == 4)
        return COLOUR_CMYK;
    return channels == 1 ? COLOUR_GREY : COLOUR_RGB;
}

static void note_size(struct decoder *decoder)
{
    /* libjpeg-turbo 3 takes these, but only through other calls. */
    if (decoder->info.data_precision != BITS_IN_JSAMPLE)
        ERREXIT1(&decoder->info, JERR_BAD_PRECISION, decoder->info.data_precision);
    decoder->image.index_size = jpeg_scan_index_size(&decoder->info);
    decoder->image.height = decoder->info.image_height;
    decoder->image.width = decoder->info.image_width;
    size_t channels = (size_t)decoder->info.num_components;
    decoder->image.format = pixel_format_of(model_of(channels), channels, 8);
}

static feedline_status read_header(struct encoded_image *image, feedline_error *error)
{
    struct decoder decoder = {.error = error, .image = *image};
    TRY(run(&decoder, note_size));
    *image = decoder.image;
    return FEEDLINE_OK;
}

static J_COLOR_SPACE choose_colours(J_COLOR_SPACE stored, size_t channels)
{
    if (stored == JCS_CMYK || stored == JCS_YCCK)
        return JCS_CMYK;
    return stored == JCS_GRAYSCALE && channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
}

/* They are stored inverted, as Adobe's programs write them and Pillow assumes. */
static void invert_inks(const struct plane *pixels)
{
    for (size_t y = 0; y < pixels->height; y++)
        for (uint8_t *ink = plane_row(pixels, y), *end = ink + plane_row_size(pixels); ink < end; ink++)
            *ink = (uint8_t) ~*ink;
}

static bool can_crop_columns(j_decompress_ptr info)
{
    /* Where scans are missing libjpeg smooths across blocks, and would take a crop's edges for the image's.
     */
    if (info->progressive_mode)
        return false;
    /* If it both scales chroma in its IDCT and then upsamples it, it leaves half of a crop's unwritten. */
    return info->scale_num == info->scale_denom || MAX(info->max_h_samp_factor, info->max_v_samp_factor) <= 2;
}

/* Narrows libjpeg's output to take in the box, and returns the column where it now starts. Upsampling
 * takes the output's edges for the image's, so they are kept a little way off. */
static size_t crop_columns(j_decompress_ptr info, struct box box)
{
    size_t margin = info->max_h_samp_factor > 1 ? 2 * (size_t)info->max_h_samp_factor : 0;
    JDIMENSION left = (JDIMENSION)(box.left - MIN(box.left, margin));
    JDIMENSION width = (JDIMENSION)MIN(box.left + box.width + margin, info->output_width) - left;
    jpeg_crop_scanline(info, &left, &width);
    return left;
}

/* libjpeg-turbo writes aligned rows past the cache, with a fence after each. That would cost a tenth of all
 * the time when they are about to be read again, so those start a pixel off. */
static struct plane make_room(struct decoder *decoder, size_t height)
{
    const struct decode_request *request = decoder->request;
    size_t width = decoder->info.output_width, pixel_size = (size_t)decoder->info.output_components;
    if (request->into)
        return decode_target(&decoder->image, request, height, width, pixel_size);
    struct plane wider = plane_new(request->scratch, height, width + 1, pixel_size);
    return plane_part(&wider, (struct box){0, 1, height, width});
}

static void read_rows(j_decompress_ptr info, const struct plane *to)
{
    JSAMPROW rows[MAX_SAMP_FACTOR];
    for (size_t y = 0; y < to->height;) {
        JDIMENSION count = (JDIMENSION)MIN(to->height - y, (size_t)info->max_v_samp_factor);
        for (size_t i = 0; i < count; i++)
            rows[i] = plane_row(to, y + i);
        y += jpeg_read_scanlines(info, rows, count);
    }
}

/* Reads to the end of the image, to see that it is all there. jpeg_skip_scanlines would not look. */
static void read_to_end(struct decoder *decoder)
{
    j_decompress_ptr info = &decoder->info;
    JSAMPROW row = arena_alloc(decoder->request->scratch, plane_row_size(&decoder->pixels));
    while (info->output_scanline < info->output_height)
        jpeg_read_scanlines(info, &row, 1);
    jpeg_finish_decompress(info);
}

/* Has libjpeg start again, on a header that says that a progressive file has one scan. */
static bool pass_off_as_sequential(struct decoder *decoder, struct jpeg_script *script)
{
    j_decompress_ptr info = &decoder->info;
    if (!jpeg_script_read(info, decoder->image.data, decoder->image.size, script, decoder->request->scratch))
        return false;
    jpeg_abort_decompress(info);
    jpeg_mem_src(info, script->sequential_header, script->header_size);
    jpeg_read_header(info, TRUE);
    return true;
}

/* Without an end marker, only this tells a whole file from one that was cut between two scans. */
static bool has_all_scans(j_decompress_ptr info)
{
    for (int i = 0; i < info->num_components; i++) {
        if (!info->comp_info[i].quant_table) /* which its first scan sets */
            return false;
        for (int k = 0; info->progressive_mode && k < DCTSIZE2; k++)
            if (info->coef_bits[i][k] != 0)
                return false;
    }
    return true;
}

/* Arithmetic codes never run out, and the zeros that a broken download leaves would pass for pixels. */
static bool shows_missing_data(const struct decoder *decoder)
{
    static const uint8_t zeros[8];
    const uint8_t *end = decoder->image.data + decoder->image.size;
    return !decoder->info.arith_code && memcmp(end - sizeof zeros, zeros, sizeof zeros) != 0;
}

static void decode_by_libjpeg(struct decoder *decoder)
{
    j_decompress_ptr info = &decoder->info;
    struct box box = decoder->request->box;
    size_t left = can_crop_columns(info) ? crop_columns(info, box) : 0;
    decoder->pixels = make_room(decoder, box.height);
    jpeg_skip_scanlines(info, (JDIMENSION)box.top);
    read_rows(info, &decoder->pixels);
    /* If there are several scans, it read them all at the start. */
    if (!jpeg_has_multiple_scans(info))
        read_to_end(decoder);
    else if (decoder->lacks_end && !has_all_scans(info))
        ERREXIT(info, JWRN_JPEG_EOF);
    decoder->pixels = plane_part(&decoder->pixels, (struct box){0, box.left - left, box.height, box.width});
    if (decoder->pixels.pixel_size == 4)
        invert_inks(&decoder->pixels);
}

static struct jpeg_pixels *begin_pixels(struct decoder *decoder, bool is_progressive)
{
    const struct decode_request *request = decoder->request;
    size_t pixel_size = (size_t)decoder->info.output_components;
    /* A band has its channels apart, which the kernels cannot do for inks or for short rows. */
    if (request->sink && request->sink->band.pixel_size == pixel_size && pixel_size < 4 &&
        request->box.width >= JPEG_ROW_SLACK)
        decoder->pixels = request->sink->band;
    else
        decoder->pixels =
            decode_target(&decoder->image, request, request->box.height, request->box.width, pixel_size);
    return jpeg_pixels_begin(&decoder->info, is_progressive, request, &decoder->pixels);
}

static void decode_progressive(struct decoder *decoder, const struct jpeg_script *script)
{
    struct arena *scratch = decoder->request->scratch;
    struct jpeg_pixels *pixels = begin_pixels(decoder, true);
    struct jpeg_blocks blocks = jpeg_blocks_new(&decoder->info, jpeg_pixels_mcus(pixels), scratch);
    jpeg_progressive_read(script, &decoder->info, &blocks, scratch);
    jpeg_pixels_add(pixels, &blocks);
}

/* A row of MCUs at a time, which stays in the CPU's cache. */
static void decode_sequential(struct decoder *decoder, struct jpeg_scan *scan)
{
    struct jpeg_pixels *pixels = begin_pixels(decoder, false);
    struct box mcus = jpeg_pixels_mcus(pixels);
    size_t end = mcus.top + mcus.height;
    mcus.height = 1;
    struct jpeg_blocks row = jpeg_blocks_new(&decoder->info, mcus, decoder->request->scratch);
    for (; row.mcus.top < end; row.mcus.top++) {
        jpeg_scan_read(scan, &decoder->info, &row);
        jpeg_pixels_add(pixels, &row);
    }
}

static void decode_box(struct decoder *decoder)
{
    j_decompress_ptr info = &decoder->info;
    const struct decode_request *request = decoder->request;
    struct jpeg_script script;
    bool has_script = pass_off_as_sequential(decoder, &script);
    info->out_color_space = choose_colours(info->jpeg_color_space, encoded_pixel_size(&decoder->image));
    decoder->may_lack_end = shows_missing_data(decoder);
    info->scale_num = 1;
    info->scale_denom = (unsigned)request->reduction;
    const jpeg_component_info *first = info->cur_comp_info[0];
    jpeg_start_decompress(info); /* which checks the tables and the sampling */
    if (!first->quant_table)     /* only libjpeg-turbo 3 gets this far with a lossless file */
        ERREXIT1(info, JERR_SOF_UNSUPPORTED, MARKER_LOSSLESS_FRAME);

    struct jpeg_scan *scan = has_script ? NULL : jpeg_scan_open(info, request->index, request->scratch);
    if (has_script)
        decode_progressive(decoder, &script);
    else if (scan)
        decode_sequential(decoder, scan);
    else
        decode_by_libjpeg(decoder);
}

static feedline_status decode(const struct encoded_image *image, const struct decode_request *request,
                              struct stored_pixels *pixels, feedline_error *error)
{
    struct decoder decoder = {.error = error, .image = *image, .request = request};
    TRY(run(&decoder, decode_box));
    size_t channels = decoder.pixels.pixel_size;
    pixels->plane = decoder.pixels;
    pixels->format = pixel_format_of(model_of(channels), channels, 8);
    return FEEDLINE_OK;
}

const struct codec jpeg_codec = {.name = "JPEG",
                                 .max_reduction = DCTSIZE,
                                 .gives_bands = true,
                                 .read_header = read_header,
                                 .decode = decode};
