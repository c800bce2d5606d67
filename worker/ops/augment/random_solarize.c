#include "worker/ops/augment/augment.h"

struct solarize {
    struct augmenter augmenter;
    double threshold;
};

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    return augment_adjust(sample, field, adjust_solarize,
                          CONTAINER_OF(self, struct solarize, augmenter)->threshold, error);
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct random_solarize_settings *settings = SETTINGS(random_solarize, setup);
    struct solarize *solarize = *state = arena_alloc(setup->arena, sizeof *solarize);
    *solarize = (struct solarize){.augmenter = {.probability = settings->probability, .draw = draw},
                                  .threshold = settings->threshold};
    return image_field_setup(&solarize->augmenter.image, setup, settings->field, ONLY_UINT8, error);
}

const feedline_operator random_solarize_operator = {
    .name = "random_solarize", .create = create, .apply = augmenter_apply};
