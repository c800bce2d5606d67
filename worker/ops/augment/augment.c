#include "worker/ops/augment/augment.h"

feedline_status augmenter_apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct augmenter *augmenter = state;
    struct field *field;
    TRY(image_field_get(&augmenter->image, sample, &field, error));
    struct random random = sample_stream(sample);
    if (random_unit(&random) >= augmenter->probability)
        return FEEDLINE_OK;
    return augmenter->draw(augmenter, &random, sample, field, error);
}

struct adjusting {
    adjustment *adjust;
    double amount;
};

static void adjust_pixels(const struct pixel_stage *stage, const struct plane *image, struct arena *scratch)
{
    const struct adjusting *adjusting = stage->parameters;
    adjusting->adjust(image, adjusting->amount, scratch);
}

feedline_status augment_adjust(feedline_sample *sample, struct field *field, adjustment *adjust,
                               double amount, feedline_error *error)
{
    struct adjusting adjusting = {.adjust = adjust, .amount = amount};
    return recipe_add_stage(sample, field, adjust_pixels, &adjusting, sizeof adjusting, error);
}
