#include <inttypes.h>

#include "worker/media/colour/blur.h"
#include "worker/ops/augment/augment.h"

struct blurring {
    size_t kernel_height, kernel_width;
    double sigma;
};

struct gaussian_blur {
    struct augmenter augmenter;
    struct blurring blurring;
    struct interval sigmas;
};

static void blur_pixels(const struct pixel_stage *stage, const struct plane *image, struct arena *scratch)
{
    const struct blurring *blurring = stage->parameters;
    blur_gaussian(image, blurring->kernel_height, blurring->kernel_width, blurring->sigma, scratch);
}

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    const struct gaussian_blur *blur = CONTAINER_OF(self, struct gaussian_blur, augmenter);
    struct blurring blurring = blur->blurring;
    blurring.sigma = interval_draw(random, blur->sigmas);
    return recipe_add_stage(sample, field, blur_pixels, &blurring, sizeof blurring, error);
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct gaussian_blur_settings *settings = SETTINGS(gaussian_blur, setup);
    VEC_EACH (side, &settings->kernel_size)
        if (*side % 2 == 0)
            return FAIL(error, FEEDLINE_INVALID, "\"kernel_size\" must be odd, not %" PRId64, *side);
    struct gaussian_blur *blur = *state = arena_alloc(setup->arena, sizeof *blur);
    *blur = (struct gaussian_blur){.augmenter = {.probability = settings->probability, .draw = draw},
                                   .blurring = {.kernel_width = (size_t)settings->kernel_size.items[0],
                                                .kernel_height = (size_t)VEC_LAST(&settings->kernel_size)}};
    TRY(interval_setting(settings->sigma, "sigma", &blur->sigmas, error));
    return image_field_setup(&blur->augmenter.image, setup, settings->field, ONLY_UINT8, error);
}

const feedline_operator gaussian_blur_operator = {
    .name = "gaussian_blur", .create = create, .apply = augmenter_apply};
