#include "worker/ops/image/geometry.h"

struct resize {
    struct geometry_fields fields;
    int64_t height, width;
    int64_t shorter_side; /* instead, unless it is 0 */
};

/* Of one side; -1 if that depends on a size that is not known. The longer side is rounded down. */
static int64_t new_length(const struct resize *resize, const int64_t *shape, int axis)
{
    if (!resize->shorter_side)
        return axis == 0 ? resize->height : resize->width;
    int64_t shorter = MIN(shape[0], shape[1]);
    return shorter > 0 ? resize->shorter_side * shape[axis] / shorter : -1;
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    struct resize *resize = *state = arena_zeroed(setup->arena, 1, sizeof *resize);
    const struct resize_settings *settings = SETTINGS(resize, setup);
    if (settings->size.count == 1)
        resize->shorter_side = settings->size.items[0];
    else
        TRY(image_size_setting(settings->size, &resize->height, &resize->width, error));
    resize->fields = (struct geometry_fields){.resizes = true, .interpolation = settings->interpolation};
    TRY(geometry_setup(&resize->fields, setup, settings->field, &settings->companions, error));
    const int64_t *shape = geometry_known_shape(&resize->fields);
    geometry_declare(&resize->fields, setup, new_length(resize, shape, 0), new_length(resize, shape, 1));
    return FEEDLINE_OK;
}

static feedline_status apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct resize *resize = state;
    struct geometry geometry;
    TRY(geometry_begin(&resize->fields, sample, &geometry, error));
    const int64_t shape[] = {geometry.height, geometry.width};
    geometry.new_height = new_length(resize, shape, 0);
    geometry.new_width = new_length(resize, shape, 1);
    return geometry_apply(&resize->fields, &geometry, sample, error);
}

const feedline_operator resize_operator = {.name = "resize", .create = create, .apply = apply};
