/* Applies a filter to each axis of an image. A filter that only crops or mirrors keeps every byte, so it
 * suits pixels of any dtype. */
#pragma once

#include "worker/ops/image/kernels.h"

/* `from` holds just the pixels that the filters read. */
void resample(const struct kernels *kernels, const struct plane *from, const struct filter *down,
              const struct filter *across, const struct plane *to, struct arena *scratch);
