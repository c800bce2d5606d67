/* Applies a filter to each axis of an image. A filter that only crops, mirrors or picks keeps every byte, so
 * it suits pixels of any dtype. */
#pragma once

#include "worker/media/resample/kernels.h"

/* `from` holds just the pixels that the filters read. Either both of them pick, or neither. */
void resample(const struct kernels *kernels, const struct plane *from, const struct resample_weights *down,
              const struct resample_weights *across, const struct plane *to, struct arena *scratch);

/* The same in steps, for a source that comes in bands of `kernels->band_rows`. */
struct band_resampler {
    const struct kernels *kernels;
    const struct resample_weights *down, *across;
    uint8_t *before, *after; /* a band on its side */
    struct plane between;    /* the rows so far, resampled across */
};

/* False if these filters do not start by resampling whole bands across. */
bool resample_begin_bands(struct band_resampler *resampler, const struct kernels *kernels,
                          const struct resample_weights *down, const struct resample_weights *across,
                          size_t pixel_size, struct arena *scratch);
/* Each row has all of its first channel, then its second, and so on. */
void resample_add_band(struct band_resampler *resampler, const struct plane *band);
void resample_end_bands(const struct band_resampler *resampler, const struct plane *to);
