/* The loops that turn a JPEG's coefficients into pixels. They round exactly as libjpeg-turbo does by default.
 * They work in whole vectors, so a row that they read, or that `widen` writes, needs JPEG_ROW_SLACK bytes to
 * spare at its end. */
#pragma once

#include "worker/media/jpeg/jpeg_blocks.h"
#include "worker/media/vectors/widths.h"

enum { JPEG_ROW_SLACK = 64 };

struct jpeg_kernels {
    /* The inverse DCT of a row of blocks, which it leaves zeroed. Each block gives a square of samples, whose
     * side is the height of `to`: 1, 2, 4 or 8. `to` has room for all the blocks of the groups. */
    void (*transform)(JCOEF *groups, size_t num_groups, const UINT16 quantizers[DCTSIZE2],
                      const struct plane *to);
    /* Makes two samples of each of `count`. It weighs `near` against `far`, and each sample against its
     * neighbour, by 3 to 1, so it also reads the sample before the first. The biases are in sixteenths.
     * It works in `sums`, which has room for `count` and the slack. */
    void (*widen)(const uint8_t *near, const uint8_t *far, size_t count, const uint16_t biases[2],
                  uint16_t *sums, uint8_t *to);
    /* Makes RGB pixels of three rows of samples: of Y, Cb and Cr, or else of R, G and B. */
    void (*to_rgb)(const uint8_t *const rows[3], bool is_ycc, size_t count, uint8_t *to);
    /* The same, but all the red comes first, then the green and the blue. `count` is at least the slack. */
    void (*to_planes)(const uint8_t *const rows[3], bool is_ycc, size_t count, uint8_t *to);
};

extern const struct jpeg_kernels VECTOR_VERSIONS(jpeg_kernels);
