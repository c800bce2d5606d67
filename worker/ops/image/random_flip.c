#include "worker/ops/image/geometry.h"

struct flip {
    struct geometry_fields fields;
    double probability;
};

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    struct flip *flip = *state = arena_zeroed(setup->arena, 1, sizeof *flip);
    const struct random_flip_settings *settings = SETTINGS(random_flip, setup);
    flip->probability = settings->probability;
    return geometry_setup(&flip->fields, setup, settings->field, &settings->companions, error);
}

static feedline_status apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct flip *flip = state;
    struct geometry geometry;
    TRY(geometry_begin(&flip->fields, sample, &geometry, error));
    struct random random = sample_stream(sample);
    geometry.flips = random_unit(&random) < flip->probability;
    return geometry_apply(&flip->fields, &geometry, sample, error);
}

const feedline_operator random_flip_operator = {.name = "random_flip", .create = create, .apply = apply};
