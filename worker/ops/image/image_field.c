#include "worker/ops/image/image_field.h"

#include "common/base/limits.h"

/* Taken for [height, width, channels], such a tensor would be silently cut and mirrored the wrong way. */
bool image_looks_channels_first(feedline_dtype dtype, int32_t rank, const int64_t *shape)
{
    shape += rank == 4;
    return (rank == 4 || (rank == 3 && (shape[0] == 1 || shape[0] == 3))) &&
           (shape[2] > 4 || (shape[2] < 0 && dtype_is_float(dtype)));
}

static feedline_status check_type(const struct image_field *image, const feedline_field_type *type,
                                  feedline_status fault, feedline_error *error)
{
    if (dtype_is_text(type->dtype)) {
        error_set(error, fault, "field \"%s\" must be an image, but it is %s", image->name,
                  dtype_name(type->dtype));
        return error_hint(error, "put decode_image before this operator");
    }
    if (type->rank >= 0 && (type->rank < 2 || type->rank > 4))
        return FAIL(error, fault,
                    "field \"%s\" must be [height, width, channels], [height, width] or "
                    "[frames, height, width, channels], but it is %s",
                    image->name, shape_text(type->rank, type->shape).text);
    if (image->dtypes != ANY_LAYOUT && image_looks_channels_first(type->dtype, type->rank, type->shape)) {
        error_set(error, fault, "field \"%s\" is %s, which looks like [channels, height, width]", image->name,
                  shape_text(type->rank, type->shape).text);
        return error_hint(error,
                          "image operators take channels last: make \"layout\": \"chw\" the last of them");
    }
    if (image->dtypes >= ONLY_UINT8 && type->dtype != FEEDLINE_UINT8 && type->dtype != FEEDLINE_ANY_DTYPE) {
        error_set(error, fault, "field \"%s\" must be uint8, but it is %s", image->name,
                  dtype_name(type->dtype));
        return error_hint(error, "put this operator before any normalize, or cast the field to uint8");
    }
    int64_t channels = type->rank > 2 ? type->shape[type->rank - 1] : -1;
    if (image->dtypes == GREY_OR_RGB && channels >= 0 && channels != 1 && channels != 3)
        return FAIL(error, fault, "field \"%s\" must be grey or RGB, but it has %" PRId64 " channels",
                    image->name, channels);
    return FEEDLINE_OK;
}

feedline_status image_field_setup(struct image_field *image, const feedline_setup *setup, const char *name,
                                  enum image_dtypes dtypes, feedline_error *error)
{
    *image = (struct image_field){.name = name, .dtypes = dtypes};
    feedline_field_type *type = &image->type;
    TRY(setup_need(setup, image->name, type, error));
    TRY(check_type(image, type, FEEDLINE_INVALID, error));
    if (dtypes >= ONLY_UINT8)
        type->dtype = FEEDLINE_UINT8;
    if (type->rank < 0)
        type->shape[0] = type->shape[1] = -1;
    return FEEDLINE_OK;
}

void image_field_declare(const struct image_field *image, feedline_setup *setup, int64_t height,
                         int64_t width)
{
    feedline_field_type type = image->type;
    FRAME_SHAPE(&type)[0] = height;
    FRAME_SHAPE(&type)[1] = width;
    type.ragged = type.ragged && (height < 0 || width < 0 || type.shape[0] < 0);
    setup_declare(setup, image->name, &type);
}

feedline_status image_field_get(const struct image_field *image, feedline_sample *sample,
                                struct field **field, feedline_error *error)
{
    TRY(sample_need(sample, image->name, field, error));
    const feedline_tensor *tensor = &(*field)->tensor;
    feedline_field_type type = {.dtype = tensor->dtype, .rank = tensor->rank};
    memcpy(type.shape, tensor->shape, (size_t)tensor->rank * sizeof *type.shape);
    /* The wrong kind of field is the pipeline's fault, and skipping would hide it. */
    TRY(check_type(image, &type, FEEDLINE_FAILED, error));
    if (!tensor->size)
        return FAIL(error, FEEDLINE_BAD_RECORD, "field \"%s\" is %s, and has no pixels", image->name,
                    shape_text(tensor->rank, tensor->shape).text);
    return FEEDLINE_OK;
}

feedline_status image_size_setting(integer_list size, int64_t *height, int64_t *width, feedline_error *error)
{
    *height = size.items[0];
    *width = size.items[1];
    if ((uint64_t)(*height * *width) > LIMIT_IMAGE_PIXELS)
        return FAIL(error, FEEDLINE_INVALID, "\"size\" is past the limit of %zu pixels",
                    (size_t)LIMIT_IMAGE_PIXELS);
    return FEEDLINE_OK;
}
