/* What the operators on colour share. Each draws, and adds stages to its image's recipe. */
#pragma once

#include "worker/builtins.h"
#include "worker/media/colour/adjust.h"
#include "worker/ops/image/image_field.h"
#include "worker/ops/image/random_box.h"
#include "worker/ops/image/recipe.h"

/* How such an operator's state begins. */
struct augmenter {
    struct image_field image;
    double probability;
    /* Is called for that share of the samples. */
    feedline_status (*draw)(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error);
};

/* The operator's `apply`. */
MUST_USE feedline_status augmenter_apply(void *state, feedline_sample *sample, feedline_error *error);

MUST_USE feedline_status augment_adjust(feedline_sample *sample, struct field *field, adjustment *adjust,
                                        double amount, feedline_error *error);
