#include "worker/ops/augment/augment.h"

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    return augment_adjust(sample, field, adjust_saturation, 0, error);
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct random_grayscale_settings *settings = SETTINGS(random_grayscale, setup);
    struct augmenter *augmenter = *state = arena_alloc(setup->arena, sizeof *augmenter);
    *augmenter = (struct augmenter){.probability = settings->probability, .draw = draw};
    return image_field_setup(&augmenter->image, setup, settings->field, GREY_OR_RGB, error);
}

const feedline_operator random_grayscale_operator = {
    .name = "random_grayscale", .create = create, .apply = augmenter_apply};
