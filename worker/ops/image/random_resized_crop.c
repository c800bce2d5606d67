#include "worker/ops/image/geometry.h"
#include "worker/ops/image/random_box.h"

struct resized_crop {
    struct geometry_fields fields;
    int64_t height, width;
    struct interval scale, ratio;
};

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    struct resized_crop *crop = *state = arena_alloc(setup->arena, sizeof *crop);
    const struct random_resized_crop_settings *settings = SETTINGS(random_resized_crop, setup);
    TRY(image_size_setting(settings->size, &crop->height, &crop->width, error));
    TRY(interval_setting(settings->scale, "scale", &crop->scale, error));
    TRY(interval_setting(settings->ratio, "ratio", &crop->ratio, error));
    crop->fields = (struct geometry_fields){.resizes = true, .interpolation = settings->interpolation};
    TRY(geometry_setup(&crop->fields, setup, settings->field, &settings->companions, error));
    geometry_declare(&crop->fields, setup, crop->height, crop->width);
    return FEEDLINE_OK;
}

static feedline_status apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct resized_crop *crop = state;
    struct geometry geometry;
    TRY(geometry_begin(&crop->fields, sample, &geometry, error));
    struct random random = sample_stream(sample);
    struct box box =
        random_box(&random, (size_t)geometry.height, (size_t)geometry.width, crop->scale, crop->ratio);
    geometry.crops = true;
    geometry.top = (int64_t)box.top;
    geometry.left = (int64_t)box.left;
    geometry.height = (int64_t)box.height;
    geometry.width = (int64_t)box.width;
    geometry.new_height = crop->height;
    geometry.new_width = crop->width;
    return geometry_apply(&crop->fields, &geometry, sample, error);
}

const feedline_operator random_resized_crop_operator = {
    .name = "random_resized_crop", .create = create, .apply = apply};
