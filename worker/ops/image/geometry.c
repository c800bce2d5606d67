#include "worker/ops/image/geometry.h"

#include "common/base/limits.h"
#include "worker/ops/image/recipe.h"

static feedline_status check_distinct(const struct geometry_fields *fields, feedline_error *error)
{
    AUTO(vec_cleanup) text_list names = {0};
    for (size_t i = 0; i < fields->num_targets; i++)
        VEC_PUSH(&names, fields->targets[i].image.name);
    VEC_EACH (name, &fields->boxes.coordinates)
        VEC_PUSH(&names, *name);
    /* A stack of masks may have a row for each box. */
    VEC_EACH (name, &fields->boxes.rows)
        if (!text_is_among(*name, names.items + 1, fields->num_targets - 1))
            VEC_PUSH(&names, *name);
    for (size_t i = 1; i < names.count; i++)
        if (text_is_among(names.items[i], names.items, i))
            return FAIL(error, FEEDLINE_INVALID, "field \"%s\" is named twice", names.items[i]);
    return FEEDLINE_OK;
}

static feedline_status add_target(struct geometry_fields *fields, feedline_setup *setup, const char *name,
                                  bool is_mask, feedline_error *error)
{
    struct geometry_target *target = &fields->targets[fields->num_targets++];
    target->is_mask = is_mask;
    bool blends = fields->resizes && !is_mask && fields->interpolation != INTERPOLATION_NEAREST;
    return image_field_setup(&target->image, setup, name, blends ? ONLY_UINT8 : ANY_NUMBERS, error);
}

feedline_status geometry_setup(struct geometry_fields *fields, feedline_setup *setup, const char *name,
                               const struct companions_settings *companions, feedline_error *error)
{
    fields->targets = arena_zeroed(setup->arena, 1 + companions->images.count + companions->masks.count,
                                   sizeof *fields->targets);
    TRY(add_target(fields, setup, name, false, error));
    VEC_EACH (image, &companions->images)
        TRY(add_target(fields, setup, *image, false, error));
    VEC_EACH (mask, &companions->masks)
        TRY(add_target(fields, setup, *mask, true, error));
    fields->boxes = (struct box_fields){.coordinates = companions->boxes, .rows = companions->box_fields};
    TRY(check_distinct(fields, error));
    TRY(boxes_setup(&fields->boxes, setup, error));
    for (struct geometry_target *target = fields->targets + 1; target < fields->targets + fields->num_targets;
         target++)
        if (text_is_among(target->image.name, fields->boxes.rows.items, fields->boxes.rows.count))
            TRY(setup_need(setup, target->image.name, &target->image.type, error));
    return FEEDLINE_OK;
}

void geometry_declare(const struct geometry_fields *fields, feedline_setup *setup, int64_t height,
                      int64_t width)
{
    for (size_t i = 0; i < fields->num_targets; i++)
        image_field_declare(&fields->targets[i].image, setup, height, width);
}

feedline_status geometry_begin(const struct geometry_fields *fields, feedline_sample *sample,
                               struct geometry *geometry, feedline_error *error)
{
    struct field *field;
    TRY(image_field_get(&fields->targets[0].image, sample, &field, error));
    const int64_t *shape = FRAME_SHAPE(&field->tensor);
    *geometry = (struct geometry){
        .image_height = shape[0], .image_width = shape[1], .height = shape[0], .width = shape[1]};
    return FEEDLINE_OK;
}

/* Surrounds the field, to the size of the geometry's window. `inner` is where it goes. */
static feedline_status pad(const struct geometry *geometry, double fill, feedline_sample *sample,
                           struct field *field, struct box inner, feedline_error *error)
{
    feedline_tensor padded = field->tensor;
    size_t frames = image_num_frames(&padded), pixel_size = image_pixel_size(&padded);
    FRAME_SHAPE(&padded)[0] = geometry->height;
    FRAME_SHAPE(&padded)[1] = geometry->width;
    padded.size = frames * (size_t)(geometry->height * geometry->width) * pixel_size;
    if (padded.size > LIMIT_RECORD_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "the crop would have %zu bytes, and the limit is %zu",
                    padded.size, (size_t)LIMIT_RECORD_BYTES);

    TRY(sample_render(sample, field, error));
    padded.data = sample_alloc(sample, padded.size);
    uint64_t item;
    if (!item_store(padded.dtype, fill, &item))
        return FAIL(error, FEEDLINE_FAILED, "field \"%s\" is %s, which cannot hold a \"mask_fill\" of %g",
                    field->name, dtype_name(padded.dtype), fill);
    bytes_fill(padded.data, padded.size, &item, dtype_size(padded.dtype));
    struct plane canvas =
        plane_over(padded.data, (size_t)geometry->height, (size_t)geometry->width, pixel_size);
    struct plane from = plane_over(field->tensor.data, inner.height, inner.width, pixel_size);
    struct plane to = plane_part(&canvas, inner);
    for (size_t frame = 0; frame < frames; frame++) {
        plane_copy(&from, &to);
        from.data += from.height * from.stride;
        to.data += canvas.height * canvas.stride;
    }
    field->tensor = padded;
    return FEEDLINE_OK;
}

static feedline_status crop(const struct geometry *geometry, double fill, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    int64_t y = MAX(geometry->top, 0),
            height = MIN(geometry->top + geometry->height, geometry->image_height) - y;
    int64_t x = MAX(geometry->left, 0),
            width = MIN(geometry->left + geometry->width, geometry->image_width) - x;
    if (height <= 0 || width <= 0) {
        /* It is all padding. One pixel is still rendered, so that a truncated file is noticed. */
        TRY(recipe_crop(sample, field, (struct box){.height = 1, .width = 1}, error));
        return pad(geometry, fill, sample, field, (struct box){0}, error);
    }
    struct box box = {.top = (size_t)y, .left = (size_t)x, .height = (size_t)height, .width = (size_t)width};
    TRY(recipe_crop(sample, field, box, error));
    if (height == geometry->height && width == geometry->width)
        return FEEDLINE_OK;
    box.top = (size_t)(y - geometry->top);
    box.left = (size_t)(x - geometry->left);
    return pad(geometry, fill, sample, field, box, error);
}

static feedline_status move_pixels(const struct geometry_fields *fields, const struct geometry_target *target,
                                   const struct geometry *geometry, feedline_sample *sample,
                                   feedline_error *error)
{
    static const enum resample_filter filters[] = {[INTERPOLATION_BILINEAR] = FILTER_BILINEAR,
                                                   [INTERPOLATION_BICUBIC] = FILTER_BICUBIC,
                                                   [INTERPOLATION_NEAREST] = FILTER_NEAREST};
    struct field *field = sample_find(sample, target->image.name);
    if (field && target->is_mask && field->tensor.rank == 4 && !field->tensor.shape[0]) {
        /* An image with no object has a stack of no masks. */
        field->tensor.shape[1] = geometry_final_height(geometry);
        field->tensor.shape[2] = geometry_final_width(geometry);
        return FEEDLINE_OK;
    }
    TRY(image_field_get(&target->image, sample, &field, error));
    const int64_t *shape = FRAME_SHAPE(&field->tensor),
                  wanted[] = {geometry->image_height, geometry->image_width};
    if (shape[0] != wanted[0] || shape[1] != wanted[1])
        return FAIL(error, FEEDLINE_BAD_RECORD, "the size of %s \"%s\" is %s, but that of image \"%s\" is %s",
                    target->is_mask ? "mask" : "image", field->name, shape_text(2, shape).text,
                    fields->targets[0].image.name, shape_text(2, wanted).text);
    if (geometry->crops)
        TRY(crop(geometry, target->is_mask ? fields->mask_fill : 0, sample, field, error));
    if (geometry->new_height)
        TRY(recipe_resize(sample, field, geometry->new_height, geometry->new_width,
                          target->is_mask ? FILTER_NEAREST : filters[fields->interpolation], error));
    return geometry->flips ? recipe_flip(sample, field, error) : FEEDLINE_OK;
}

feedline_status geometry_apply(const struct geometry_fields *fields, const struct geometry *geometry,
                               feedline_sample *sample, feedline_error *error)
{
    for (size_t i = 0; i < fields->num_targets; i++)
        TRY(move_pixels(fields, &fields->targets[i], geometry, sample, error));
    return boxes_move(&fields->boxes, geometry, sample, error);
}
