/* color_jitter: four adjustments, in a random order. */
#include "worker/ops/augment/augment.h"

enum { NUM_JITTERS = 4 };

struct jitter {
    adjustment *adjust; /* NULL if it would change nothing */
    struct interval amounts;
};

struct color_jitter {
    struct augmenter augmenter;
    struct jitter jitters[NUM_JITTERS];
};

/* One number is a distance from the amount that changes nothing. */
static feedline_status read_jitter(number_list given, const char *name, adjustment *adjust,
                                   struct jitter *jitter, feedline_error *error)
{
    double neutral = adjust == adjust_hue ? 0 : 1, reach = given.count == 1 ? given.items[0] : 0;
    jitter->amounts = (struct interval){.least = adjust == adjust_hue ? -reach : MAX(1 - reach, 0),
                                        .most = neutral + reach};
    if (given.count == 2)
        TRY(interval_setting(given, name, &jitter->amounts, error));
    jitter->adjust = jitter->amounts.least == neutral && jitter->amounts.most == neutral ? NULL : adjust;
    return FEEDLINE_OK;
}

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    struct color_jitter left = *CONTAINER_OF(self, struct color_jitter, augmenter);
    for (size_t count = NUM_JITTERS; count; count--) {
        size_t chosen = random_below(random, count);
        struct jitter jitter = left.jitters[chosen];
        left.jitters[chosen] = left.jitters[count - 1];
        if (jitter.adjust)
            TRY(augment_adjust(sample, field, jitter.adjust, interval_draw(random, jitter.amounts), error));
    }
    return FEEDLINE_OK;
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct color_jitter_settings *settings = SETTINGS(color_jitter, setup);
    struct color_jitter *jitter = *state = arena_alloc(setup->arena, sizeof *jitter);
    jitter->augmenter = (struct augmenter){.probability = settings->probability, .draw = draw};
    TRY(read_jitter(settings->brightness, "brightness", adjust_brightness, &jitter->jitters[0], error));
    TRY(read_jitter(settings->contrast, "contrast", adjust_contrast, &jitter->jitters[1], error));
    TRY(read_jitter(settings->saturation, "saturation", adjust_saturation, &jitter->jitters[2], error));
    TRY(read_jitter(settings->hue, "hue", adjust_hue, &jitter->jitters[3], error));
    return image_field_setup(&jitter->augmenter.image, setup, settings->field, GREY_OR_RGB, error);
}

const feedline_operator color_jitter_operator = {
    .name = "color_jitter", .create = create, .apply = augmenter_apply};
