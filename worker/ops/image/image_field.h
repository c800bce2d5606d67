/* The field that an image operator works on: [height, width, channels], [height, width], or a clip of
 * [frames, height, width, channels]. It is checked when the pipeline is set up, as far as its type is known,
 * and again in each sample. */
#pragma once

#include "common/data/tensor.h"
#include "common/pipeline/setting_values.h"
#include "worker/step/sample.h"
#include "worker/step/setup.h"

/* Each asks for more than the one before it. */
enum image_dtypes { ANY_LAYOUT, ANY_NUMBERS, ONLY_UINT8, GREY_OR_RGB };

struct image_field {
    const char *name;
    enum image_dtypes dtypes;
    feedline_field_type type; /* as it reaches the operator */
};

/* The shape of one frame of a tensor or a field's type: it begins with the height. */
#define FRAME_SHAPE(of) ((of)->shape + ((of)->rank == 4))

/* 1, unless it is a clip. */
static inline size_t image_num_frames(const feedline_tensor *tensor)
{
    return tensor->rank == 4 ? (size_t)tensor->shape[0] : 1;
}

/* In bytes, with all its channels. */
static inline size_t image_pixel_size(const feedline_tensor *tensor)
{
    return dtype_size(tensor->dtype) * (tensor->rank > 2 ? (size_t)FRAME_SHAPE(tensor)[2] : 1);
}

bool image_looks_channels_first(feedline_dtype dtype, int32_t rank, const int64_t *shape);

MUST_USE feedline_status image_field_setup(struct image_field *image, const feedline_setup *setup,
                                           const char *name, enum image_dtypes dtypes, feedline_error *error);

/* Declares the field with a new size, -1 where it varies. */
void image_field_declare(const struct image_field *image, feedline_setup *setup, int64_t height,
                         int64_t width);

/* The field as it is, perhaps deferred. It has at least one pixel. */
MUST_USE feedline_status image_field_get(const struct image_field *image, feedline_sample *sample,
                                         struct field **field, feedline_error *error);

/* Checks and takes apart a `size` that is [height, width]. */
MUST_USE feedline_status image_size_setting(integer_list size, int64_t *height, int64_t *width,
                                            feedline_error *error);
