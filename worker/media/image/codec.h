/* What each image format provides, and is given. Every fault in a file is FEEDLINE_BAD_RECORD. */
#pragma once

#include "worker/media/image/stored_pixels.h"

struct encoded_image {
    const uint8_t *data; /* borrowed */
    size_t size;
    size_t channels; /* wanted: 1 or 3 of 8 bits, or else, */
    bool unchanged;  /* with this, as they are stored */

    /* From the header. */
    const struct codec *codec;
    size_t height, width; /* as stored */
    struct pixel_format format;
    const uint8_t *exif; /* within `data`, or NULL */
    size_t exif_size;
    unsigned orientation; /* by EXIF's numbers, where the format says it in its own way; or 0 */
    size_t index_size;    /* of its `decode_index`, or 0 if it would gain nothing by one */
};

/* What decoding has learned of where things are in a file, by which it can skip more of it the next time. It
 * starts as zeros. The file's own index changes no result. Any other bytes are safe, but give wrong pixels.
 */
#define DECODE_INDEX_FORMAT "image index 1" /* for stored ones: change it with their meaning */
struct decode_index {
    void *bytes;
    bool has_grown;
};

/* Takes a box's rows a band at a time, while they are still in the CPU's cache. */
struct band_sink {
    /* As wide as the box, with the channels that are wanted; the last may be part full. A row has them one
     * after another, since resampling would only part them again. */
    struct plane band;
    void (*take)(struct band_sink *sink);
};

struct decode_request {
    size_t reduction; /* shrink by this power of two, up to the codec's `max_reduction` */
    struct box box;   /* the pixels wanted, in the shrunken image */
    void *into;       /* optional, when all of the image is wanted: room for it, which the codec may use */
    struct arena *scratch;
    struct decode_index *index; /* optional */
    struct band_sink *sink;     /* optional; a codec that has used it gives its band as the pixels */
};

struct codec {
    const char *name;
    size_t max_reduction;
    bool always_turns; /* its orientation is a part of the image, and no mere note */
    bool gives_bands;  /* to a request's sink, as a rule */
    feedline_status (*read_header)(struct encoded_image *image, feedline_error *error);
    /* Gives the box's pixels. They come with the image's format, which the codec may change to one that is
     * nearer to what is wanted. */
    feedline_status (*decode)(const struct encoded_image *image, const struct decode_request *request,
                              struct stored_pixels *pixels, feedline_error *error);
};

extern const struct codec jpeg_codec, png_codec, webp_codec, gif_codec, bmp_codec, pnm_codec, tiff_codec,
    avif_codec;

/* Of the pixels that are wanted. */
static inline size_t encoded_pixel_size(const struct encoded_image *image)
{
    return image->unchanged ? pixel_format_size(&image->format) : image->channels;
}

/* Where to decode `height` rows of `width` pixels. */
static inline struct plane decode_target(const struct encoded_image *image,
                                         const struct decode_request *request, size_t height, size_t width,
                                         size_t pixel_size)
{
    if (request->into && pixel_size == encoded_pixel_size(image))
        return plane_over(request->into, height, width, pixel_size);
    return plane_new(request->scratch, height, width, pixel_size);
}
