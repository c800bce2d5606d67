/* An operator that moves pixels draws one geometry, and this applies it to the image and to all the fields
 * that go with it: further images, masks, boxes, and what has a row for each box. */
#pragma once

#include "worker/builtins.h"
#include "worker/ops/image/boxes.h"
#include "worker/ops/image/image_field.h"

struct geometry_target {
    struct image_field image;
    bool is_mask;
};

struct geometry_fields {
    struct geometry_target *targets; /* the operator's own image comes first */
    size_t num_targets;
    struct box_fields boxes;
    enum interpolation interpolation; /* of all but the masks */
    bool resizes;
    double mask_fill;
};

/* Set the last three members first. */
MUST_USE feedline_status geometry_setup(struct geometry_fields *fields, feedline_setup *setup,
                                        const char *name, const struct companions_settings *companions,
                                        feedline_error *error);

/* Of the operator's own image as it arrives, -1 where that is not known. It begins with the height. */
static inline const int64_t *geometry_known_shape(const struct geometry_fields *fields)
{
    return FRAME_SHAPE(&fields->targets->image.type);
}

/* Declares the new size, -1 where it varies. */
void geometry_declare(const struct geometry_fields *fields, feedline_setup *setup, int64_t height,
                      int64_t width);

/* Gives the geometry that changes nothing, for the operator to edit. */
MUST_USE feedline_status geometry_begin(const struct geometry_fields *fields, feedline_sample *sample,
                                        struct geometry *geometry, feedline_error *error);

MUST_USE feedline_status geometry_apply(const struct geometry_fields *fields, const struct geometry *geometry,
                                        feedline_sample *sample, feedline_error *error);
