/* center_crop and random_crop, which place and pad their windows as torchvision does. */
#include <inttypes.h>

#include "worker/ops/image/geometry.h"

struct crop {
    struct geometry_fields fields;
    int64_t height, width, padding;
};

static feedline_status set_up(struct crop *crop, feedline_setup *setup, const char *name, integer_list size,
                              const struct companions_settings *companions, feedline_error *error)
{
    TRY(image_size_setting(size, &crop->height, &crop->width, error));
    TRY(geometry_setup(&crop->fields, setup, name, companions, error));
    geometry_declare(&crop->fields, setup, crop->height, crop->width);
    return FEEDLINE_OK;
}

static feedline_status begin(const struct crop *crop, feedline_sample *sample, struct geometry *geometry,
                             feedline_error *error)
{
    TRY(geometry_begin(&crop->fields, sample, geometry, error));
    geometry->crops = true;
    geometry->height = crop->height;
    geometry->width = crop->width;
    return FEEDLINE_OK;
}

static feedline_status create_center(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct center_crop_settings *settings = SETTINGS(center_crop, setup);
    struct crop *crop = *state = arena_zeroed(setup->arena, 1, sizeof *crop);
    crop->fields.mask_fill = settings->mask_fill;
    return set_up(crop, setup, settings->field, settings->size, &settings->companions, error);
}

/* Half a margin rounds to even; half the padding rounds down. */
static int64_t centred(int64_t length, int64_t wanted)
{
    int64_t margin = length - wanted;
    return margin / 2 + (margin % 4 == 3);
}

static feedline_status apply_center(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct crop *crop = state;
    struct geometry geometry;
    TRY(begin(crop, sample, &geometry, error));
    geometry.top = centred(geometry.image_height, crop->height);
    geometry.left = centred(geometry.image_width, crop->width);
    return geometry_apply(&crop->fields, &geometry, sample, error);
}

static feedline_status check_fits(const struct crop *crop, int64_t height, int64_t width,
                                  feedline_status fault, feedline_error *error)
{
    int64_t padded[] = {height + 2 * crop->padding, width + 2 * crop->padding};
    if (padded[0] >= crop->height && padded[1] >= crop->width)
        return FEEDLINE_OK;
    error_set(error, fault, "the crop of [%" PRId64 ", %" PRId64 "] is larger than the image, which is %s%s",
              crop->height, crop->width, shape_text(2, padded).text,
              crop->padding ? " with its padding" : "");
    return error_hint(error, "resize the image first, or set \"padding\"");
}

static feedline_status create_random(feedline_setup *setup, void **state, feedline_error *error)
{
    struct crop *crop = *state = arena_zeroed(setup->arena, 1, sizeof *crop);
    const struct random_crop_settings *settings = SETTINGS(random_crop, setup);
    crop->padding = settings->padding;
    crop->fields.mask_fill = settings->mask_fill;
    TRY(set_up(crop, setup, settings->field, settings->size, &settings->companions, error));
    const int64_t *shape = geometry_known_shape(&crop->fields);
    if (shape[0] >= 0 && shape[1] >= 0)
        TRY(check_fits(crop, shape[0], shape[1], FEEDLINE_INVALID, error));
    return FEEDLINE_OK;
}

static int64_t draw_offset(struct random *random, int64_t length, int64_t wanted, int64_t padding)
{
    return (int64_t)random_below(random, (uint64_t)(length + 2 * padding - wanted + 1)) - padding;
}

static feedline_status apply_random(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct crop *crop = state;
    struct geometry geometry;
    TRY(begin(crop, sample, &geometry, error));
    TRY(check_fits(crop, geometry.image_height, geometry.image_width, FEEDLINE_BAD_RECORD, error));
    struct random random = sample_stream(sample);
    geometry.top = draw_offset(&random, geometry.image_height, crop->height, crop->padding);
    geometry.left = draw_offset(&random, geometry.image_width, crop->width, crop->padding);
    return geometry_apply(&crop->fields, &geometry, sample, error);
}

const feedline_operator center_crop_operator = {
    .name = "center_crop", .create = create_center, .apply = apply_center};

const feedline_operator random_crop_operator = {
    .name = "random_crop", .create = create_random, .apply = apply_random};
