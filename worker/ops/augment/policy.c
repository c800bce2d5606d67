/* rand_augment and trivial_augment, which draw from the same fourteen changes. */
#include <inttypes.h>

#include "worker/media/colour/warp.h"
#include "worker/media/portable_math.h"
#include "worker/ops/augment/augment.h"

enum policy_change {
    IDENTITY,
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    ROTATE,
    BRIGHTNESS,
    COLOR,
    CONTRAST,
    SHARPNESS,
    POSTERIZE,
    SOLARIZE,
    AUTOCONTRAST,
    EQUALIZE,
    NUM_POLICY_CHANGES
};

/* At the highest magnitude. */
struct policy_extremes {
    double shear, degrees, factor, lost_bits;
    double shift_pixels, shift_share; /* one of the two */
};

struct augment_policy {
    struct augmenter augmenter;
    struct policy_extremes extremes;
    int64_t num_changes, num_bins;
    int64_t bin; /* or -1 to draw it */
    bool is_bilinear;
    size_t num_fills;
    uint8_t fill[3];
};

/* torch's `linspace`, whose rounding decides a whole pixel or level where the exact value is one. */
static double in_bin(double first, double last, int64_t bin, int64_t num_bins)
{
    double step = ((float)last - (float)first) / (float)(num_bins - 1);
    if (bin < num_bins / 2)
        return (float)((float)first + step * (double)bin);
    return (float)((float)last - step * (double)(num_bins - 1 - bin));
}

static void warp_pixels(const struct pixel_stage *stage, const struct plane *image, struct arena *scratch)
{
    warp_apply(image, stage->parameters, scratch);
}

static void turn_about_the_middle(struct warp *warp, double degrees, double height, double width)
{
    double cosine = portable_cospi(degrees / 180), sine = portable_sinpi(degrees / 180);
    const double from[2][3] = {{cosine, -sine, (width - cosine * width + sine * height) / 2},
                               {sine, cosine, (height - sine * width - cosine * height) / 2}};
    memcpy(warp->from, from, sizeof from);
}

static struct warp make_warp(const struct augment_policy *policy, enum policy_change change, int64_t bin,
                             double sign, const int64_t *shape)
{
    const struct policy_extremes *most = &policy->extremes;
    struct warp warp = {.from = {{1, 0, 0}, {0, 1, 0}},
                        .is_bilinear = policy->is_bilinear,
                        .fill = policy->num_fills ? policy->fill : NULL};
    int axis = change == SHEAR_Y || change == TRANSLATE_Y;
    if (change == ROTATE) {
        turn_about_the_middle(&warp, sign * in_bin(0, most->degrees, bin, policy->num_bins), (double)shape[0],
                              (double)shape[1]);
    } else if (change == SHEAR_X || change == SHEAR_Y) {
        warp.from[axis][!axis] = sign * in_bin(0, most->shear, bin, policy->num_bins);
    } else {
        double pixels = most->shift_pixels + most->shift_share * (double)shape[!axis];
        warp.from[axis][2] = -sign * trunc(in_bin(0, pixels, bin, policy->num_bins));
        warp.is_bilinear = false; /* whole pixels need no blending */
    }
    return warp;
}

static double amount_of(const struct augment_policy *policy, enum policy_change change, int64_t bin,
                        double sign)
{
    if (change == POSTERIZE)
        return rintf(8 - (float)bin / (float)((double)(policy->num_bins - 1) / policy->extremes.lost_bits));
    if (change == SOLARIZE)
        return 255 * in_bin(1, 0, bin, policy->num_bins);
    return 1 + sign * in_bin(0, policy->extremes.factor, bin, policy->num_bins);
}

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    static adjustment *const adjustments[NUM_POLICY_CHANGES] = {
        [BRIGHTNESS] = adjust_brightness,     [COLOR] = adjust_saturation,    [CONTRAST] = adjust_contrast,
        [SHARPNESS] = adjust_sharpness,       [POSTERIZE] = adjust_posterize, [SOLARIZE] = adjust_solarize,
        [AUTOCONTRAST] = adjust_autocontrast, [EQUALIZE] = adjust_equalize};
    const struct augment_policy *policy = CONTAINER_OF(self, struct augment_policy, augmenter);
    if (policy->num_fills > image_pixel_size(&field->tensor))
        return FAIL(error, FEEDLINE_BAD_RECORD, "\"fill\" is for 3 channels, but field \"%s\" has 1",
                    field->name);
    for (int64_t i = 0; i < policy->num_changes; i++) {
        enum policy_change change = (enum policy_change)random_below(random, NUM_POLICY_CHANGES);
        int64_t bin =
            policy->bin < 0 ? (int64_t)random_below(random, (uint64_t)policy->num_bins) : policy->bin;
        double sign = random_below(random, 2) ? -1 : 1;
        if (adjustments[change]) {
            TRY(augment_adjust(sample, field, adjustments[change], amount_of(policy, change, bin, sign),
                               error));
        } else if (change != IDENTITY) {
            struct warp warp = make_warp(policy, change, bin, sign, FRAME_SHAPE(&field->tensor));
            TRY(recipe_add_stage(sample, field, warp_pixels, &warp, sizeof warp, error));
        }
    }
    return FEEDLINE_OK;
}

static feedline_status set_up(struct augment_policy *policy, feedline_setup *setup, const char *name,
                              const struct policies_settings *settings, feedline_error *error)
{
    policy->augmenter = (struct augmenter){.probability = 1, .draw = draw};
    policy->num_bins = settings->num_magnitude_bins;
    policy->is_bilinear = settings->interpolation == WARP_INTERPOLATION_BILINEAR;
    policy->num_fills = settings->fill.count;
    if (policy->num_fills == 2)
        return FAIL(error, FEEDLINE_INVALID, "\"fill\" must be one level or three");
    for (size_t channel = 0; policy->num_fills && channel < COUNT_OF(policy->fill); channel++)
        policy->fill[channel] = (uint8_t)rint(settings->fill.items[channel % policy->num_fills]);
    if (policy->bin >= policy->num_bins)
        return FAIL(error, FEEDLINE_INVALID,
                    "\"magnitude\" (%" PRId64 ") must be less than \"num_magnitude_bins\" (%" PRId64 ")",
                    policy->bin, policy->num_bins);
    return image_field_setup(&policy->augmenter.image, setup, name, GREY_OR_RGB, error);
}

static feedline_status create_rand(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct rand_augment_settings *settings = SETTINGS(rand_augment, setup);
    struct augment_policy *policy = *state = arena_alloc(setup->arena, sizeof *policy);
    *policy = (struct augment_policy){
        .extremes = {.shear = 0.3, .degrees = 30, .factor = 0.9, .lost_bits = 4, .shift_share = 150.0 / 331},
        .num_changes = settings->num_ops,
        .bin = settings->magnitude};
    return set_up(policy, setup, settings->field, &settings->policies, error);
}

static feedline_status create_trivial(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct trivial_augment_settings *settings = SETTINGS(trivial_augment, setup);
    struct augment_policy *policy = *state = arena_alloc(setup->arena, sizeof *policy);
    *policy = (struct augment_policy){
        .extremes = {.shear = 0.99, .degrees = 135, .factor = 0.99, .lost_bits = 6, .shift_pixels = 32},
        .num_changes = 1,
        .bin = -1};
    return set_up(policy, setup, settings->field, &settings->policies, error);
}

const feedline_operator rand_augment_operator = {
    .name = "rand_augment", .create = create_rand, .apply = augmenter_apply};

const feedline_operator trivial_augment_operator = {
    .name = "trivial_augment", .create = create_trivial, .apply = augmenter_apply};
