#include "worker/media/resample/resample.h"

static struct band_resampler make_room(const struct kernels *kernels, const struct resample_weights *across,
                                       size_t column_size, struct arena *scratch)
{
    return (struct band_resampler){.kernels = kernels,
                                   .across = across,
                                   .before = plane_new(scratch, 1, across->source_count, column_size).data,
                                   .after = plane_new(scratch, 1, across->count, column_size).data};
}

/* Blending whole rows needs no shuffles and fills every lane, whatever the scale and the number of channels.
 * So a band of rows is turned on its side, blended as rows, and turned back, all within the cache. */
static void blend_turned(const struct band_resampler *resampler, size_t width, const struct plane *to)
{
    size_t rows = to->height, pixel_size = to->pixel_size;
    struct plane pixels_before = plane_over(resampler->before, width, rows, pixel_size);
    struct plane pixels_after = plane_over(resampler->after, to->width, rows, pixel_size);
    struct plane bytes_after = plane_over(resampler->after, plane_row_size(to), rows, 1);
    resampler->kernels->blend(&pixels_before, resampler->across, &pixels_after);
    resampler->kernels->transpose(&bytes_after, to);
}

static void blend_columns(const struct kernels *kernels, const struct plane *from,
                          const struct resample_weights *filter, const struct plane *to,
                          struct arena *scratch)
{
    size_t rows = MIN(from->height, kernels->band_rows);
    struct band_resampler resampler = make_room(kernels, filter, rows * from->pixel_size, scratch);
    for (size_t y = 0; y < from->height; y += rows) {
        size_t top = MIN(y, from->height - rows);
        struct plane source = plane_part(from, (struct box){top, 0, rows, from->width});
        struct plane target = plane_part(to, (struct box){top, 0, rows, to->width});
        struct plane turned = plane_over(resampler.before, plane_row_size(from), rows, 1);
        kernels->transpose(&source, &turned);
        blend_turned(&resampler, from->width, &target);
    }
}

static inline void pick_row(const uint8_t *from, const uint32_t *columns, size_t count, size_t size,
                            uint8_t *to)
{
#pragma GCC unroll 4
    for (size_t x = 0; x < count; x++)
        memcpy(to + x * size, from + columns[x] * size, size);
}

static void pick(const struct plane *from, const uint32_t *rows, const uint32_t *columns,
                 const struct plane *to)
{
    for (size_t y = 0; y < to->height; y++) {
        const uint8_t *source = plane_row(from, rows[y]);
        if (to->pixel_size == 1)
            pick_row(source, columns, to->width, 1, plane_row(to, y));
        else if (to->pixel_size == 2)
            pick_row(source, columns, to->width, 2, plane_row(to, y));
        else if (to->pixel_size == 3)
            pick_row(source, columns, to->width, 3, plane_row(to, y));
        else
            pick_row(source, columns, to->width, to->pixel_size, plane_row(to, y));
    }
}

/* Each pass rounds, so their order shows in the last bit. A cubic's overshoot is clipped too, which shows far
 * more, so it takes Pillow 13's order. The triangle's is permanent: across first, unless that would blow a
 * tall, thin image up on the way. */
static bool goes_across_first(const struct resample_weights *down, const struct resample_weights *across)
{
    if (!down->signed_weights)
        return down->source_count * across->count / 16 <= down->count * across->source_count;
    return down->shrinkage <= 0 || down->shrinkage <= 2 * across->shrinkage;
}

void resample(const struct kernels *kernels, const struct plane *from, const struct resample_weights *down,
              const struct resample_weights *across, const struct plane *to, struct arena *scratch)
{
    if (down->copies && across->copies) {
        plane_copy(from, to);
    } else if (down->picks) {
        pick(from, down->firsts, across->firsts, to);
    } else if (across->copies) {
        kernels->blend(from, down, to);
    } else if (down->copies) {
        blend_columns(kernels, from, across, to, scratch);
    } else if (goes_across_first(down, across)) {
        struct plane between = plane_new(scratch, from->height, to->width, to->pixel_size);
        blend_columns(kernels, from, across, &between, scratch);
        kernels->blend(&between, down, to);
    } else {
        struct plane between = plane_new(scratch, to->height, from->width, to->pixel_size);
        kernels->blend(from, down, &between);
        blend_columns(kernels, &between, across, to, scratch);
    }
}

bool resample_begin_bands(struct band_resampler *resampler, const struct kernels *kernels,
                          const struct resample_weights *down, const struct resample_weights *across,
                          size_t pixel_size, struct arena *scratch)
{
    size_t rows = kernels->band_rows;
    if (down->source_count < rows || down->picks || down->copies || across->copies ||
        !goes_across_first(down, across))
        return false;
    *resampler = make_room(kernels, across, rows * pixel_size, scratch);
    resampler->down = down;
    resampler->between = plane_new(scratch, roundup(down->source_count, rows), across->count, pixel_size);
    resampler->between.height = 0;
    return true;
}

void resample_add_band(struct band_resampler *resampler, const struct plane *band)
{
    struct plane *between = &resampler->between;
    struct plane target = plane_part(between, (struct box){between->height, 0, band->height, between->width});
    for (size_t channel = 0; channel < band->pixel_size; channel++) {
        struct plane samples = plane_over(band->data + channel * band->width, band->height, band->width, 1);
        struct plane turned =
            plane_over(resampler->before + channel * band->height, band->width, band->height, 1);
        samples.stride = band->stride;
        turned.stride *= band->pixel_size;
        resampler->kernels->transpose(&samples, &turned);
    }
    blend_turned(resampler, band->width, &target);
    between->height += band->height;
}

void resample_end_bands(const struct band_resampler *resampler, const struct plane *to)
{
    resampler->kernels->blend(&resampler->between, resampler->down, to);
}
