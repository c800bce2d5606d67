#include "worker/ops/image/recipe.h"

#include <inttypes.h>

#include "common/base/limits.h"
#include "worker/ops/image/image_field.h"

static struct axis *rows_of(struct recipe *recipe)
{
    return recipe->transposed ? &recipe->across : &recipe->down;
}

static struct axis *columns_of(struct recipe *recipe)
{
    return recipe->transposed ? &recipe->down : &recipe->across;
}

static bool is_resized(const struct recipe *recipe)
{
    return recipe->down.length != recipe->down.scaled || recipe->across.length != recipe->across.scaled;
}

static void update_size(feedline_tensor *tensor)
{
    tensor->size = tensor_items(tensor) * dtype_size(tensor->dtype);
}

static void update_shape(struct field *field, struct recipe *recipe)
{
    FRAME_SHAPE(&field->tensor)[0] = rows_of(recipe)->count;
    FRAME_SHAPE(&field->tensor)[1] = columns_of(recipe)->count;
    update_size(&field->tensor);
}

static struct recipe *attach_recipe(feedline_sample *sample, struct field *field, size_t height, size_t width)
{
    struct recipe *recipe = sample_alloc(sample, sizeof *recipe);
    *recipe = (struct recipe){.deferred = {.render = recipe_render, .stage = meter_stage(sample->meter)},
                              .shaped_by = meter_stage(sample->meter),
                              .num_frames = image_num_frames(&field->tensor),
                              .down = axis_whole((int64_t)height),
                              .across = axis_whole((int64_t)width)};
    field->deferred = &recipe->deferred;
    field->tensor.data = NULL;
    return recipe;
}

static void orient(struct field *field, struct recipe *recipe, struct orientation orientation)
{
    recipe->down.reversed = orientation.mirror_rows;
    recipe->across.reversed = orientation.mirror_columns;
    recipe->transposed = orientation.transpose;
    update_shape(field, recipe);
}

void recipe_start(feedline_sample *sample, struct field *field, const struct encoded_image *file,
                  struct orientation orientation, struct cache *cache)
{
    field->tensor =
        (feedline_tensor){.dtype = file->unchanged ? file->format.dtype : FEEDLINE_UINT8,
                          .rank = 3,
                          .shape[2] = (int64_t)(file->unchanged ? file->format.channels : file->channels)};
    struct recipe *recipe = attach_recipe(sample, field, file->height, file->width);
    recipe->file = *file;
    recipe->cache = cache;
    orient(field, recipe, orientation);
}

void recipe_start_clip(feedline_sample *sample, struct field *field, struct frame_source *frames,
                       struct orientation orientation)
{
    field->tensor =
        (feedline_tensor){.dtype = FEEDLINE_UINT8,
                          .rank = 4,
                          .shape = {[0] = (int64_t)frames->count, [3] = (int64_t)frames->channels}};
    struct recipe *recipe = attach_recipe(sample, field, frames->height, frames->width);
    recipe->frames = frames;
    orient(field, recipe, orientation);
}

/* Renders the field, and starts a recipe from its pixels. */
static feedline_status start_afresh(feedline_sample *sample, struct field *field, struct recipe **recipe,
                                    feedline_error *error)
{
    TRY(sample_render(sample, field, error));
    const feedline_tensor *tensor = &field->tensor;
    size_t height = (size_t)FRAME_SHAPE(tensor)[0], width = (size_t)FRAME_SHAPE(tensor)[1];
    struct plane pixels = plane_over(tensor->data, height, width, image_pixel_size(tensor));
    *recipe = attach_recipe(sample, field, height, width);
    (*recipe)->pixels = pixels;
    return FEEDLINE_OK;
}

struct recipe *recipe_of(const struct field *field)
{
    bool has_one = field->deferred && field->deferred->render == recipe_render;
    return has_one ? CONTAINER_OF(field->deferred, struct recipe, deferred) : NULL;
}

static feedline_status open_recipe(feedline_sample *sample, struct field *field, struct recipe **recipe,
                                   feedline_error *error)
{
    if (!(*recipe = recipe_of(field)))
        return start_afresh(sample, field, recipe, error);
    if ((*recipe)->normalization && (*recipe)->normalization->channels_first)
        return FAIL(error, FEEDLINE_FAILED,
                    "image operators take channels last: put this one before normalize");
    return FEEDLINE_OK;
}

/* A stage may look at all the pixels, so they are not moved or cut after one has been added. */
static feedline_status open_axes(feedline_sample *sample, struct field *field, struct recipe **recipe,
                                 feedline_error *error)
{
    TRY(open_recipe(sample, field, recipe, error));
    return (*recipe)->num_stages ? start_afresh(sample, field, recipe, error) : FEEDLINE_OK;
}

/* One pass crops, resizes and flips. Its time is the resize's, or else the last of the others'. */
static void note_shaper(const feedline_sample *sample, struct recipe *recipe)
{
    if (!is_resized(recipe))
        recipe->shaped_by = meter_stage(sample->meter);
}

static void crop_axis(struct axis *axis, int64_t offset, int64_t count)
{
    axis->first += axis->reversed ? axis->count - offset - count : offset;
    axis->count = count;
}

feedline_status recipe_crop(feedline_sample *sample, struct field *field, struct box box,
                            feedline_error *error)
{
    struct recipe *recipe;
    TRY(open_axes(sample, field, &recipe, error));
    note_shaper(sample, recipe);
    crop_axis(rows_of(recipe), (int64_t)box.top, (int64_t)box.height);
    crop_axis(columns_of(recipe), (int64_t)box.left, (int64_t)box.width);
    update_shape(field, recipe);
    return FEEDLINE_OK;
}

static void resize_axis(struct axis *axis, int64_t size, enum resample_filter filter)
{
    *axis = (struct axis){.start = axis->start + axis->first,
                          .length = axis->count,
                          .scaled = size,
                          .count = size,
                          .reversed = axis->reversed,
                          .filter = filter,
                          .was_reversed = axis->reversed};
}

feedline_status recipe_resize(feedline_sample *sample, struct field *field, int64_t height, int64_t width,
                              enum resample_filter filter, feedline_error *error)
{
    if ((uint64_t)(height * width) > LIMIT_IMAGE_PIXELS)
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the result would be %" PRId64 " pixels high and %" PRId64
                    " wide, and the limit is %zu in all",
                    height, width, (size_t)LIMIT_IMAGE_PIXELS);
    struct recipe *recipe;
    TRY(open_axes(sample, field, &recipe, error));
    if (is_resized(recipe))
        TRY(start_afresh(sample, field, &recipe, error));
    note_shaper(sample, recipe);
    resize_axis(rows_of(recipe), height, filter);
    resize_axis(columns_of(recipe), width, filter);
    update_shape(field, recipe);
    return FEEDLINE_OK;
}

feedline_status recipe_flip(feedline_sample *sample, struct field *field, feedline_error *error)
{
    struct recipe *recipe;
    TRY(open_axes(sample, field, &recipe, error));
    note_shaper(sample, recipe);
    columns_of(recipe)->reversed ^= true;
    return FEEDLINE_OK;
}

feedline_status recipe_add_stage(feedline_sample *sample, struct field *field, stage_function *apply,
                                 const void *parameters, size_t size, feedline_error *error)
{
    struct recipe *recipe;
    TRY(open_recipe(sample, field, &recipe, error));
    struct pixel_stage *stages = sample_alloc(sample, (recipe->num_stages + 1) * sizeof *stages);
    for (size_t i = 0; i < recipe->num_stages; i++)
        stages[i] = recipe->stages[i];
    stages[recipe->num_stages++] =
        (struct pixel_stage){.apply = apply,
                             .parameters = arena_copy(sample->arena, parameters, size),
                             .step = meter_stage(sample->meter)};
    recipe->stages = stages;
    return FEEDLINE_OK;
}

feedline_status recipe_copy(feedline_sample *sample, struct field *field, struct field *copy,
                            feedline_error *error)
{
    struct recipe *recipe = recipe_of(field);
    if (!recipe || !recipe->file.codec) {
        TRY(sample_render(sample, field, error));
        *copy = *field;
        return FEEDLINE_OK;
    }
    if (!recipe->shared)
        recipe->shared = arena_zeroed(sample->arena, 1, sizeof *recipe->shared);
    *copy = *field;
    copy->deferred = arena_copy(sample->arena, recipe, sizeof *recipe);
    return FEEDLINE_OK;
}

feedline_status recipe_normalize(feedline_sample *sample, struct field *field,
                                 const struct normalization *normalization, feedline_error *error)
{
    struct recipe *recipe;
    TRY(open_recipe(sample, field, &recipe, error));
    recipe->normalization = normalization;
    recipe->normalized_by = meter_stage(sample->meter);
    feedline_tensor *tensor = &field->tensor;
    if (normalization->channels_first) {
        int64_t *shape = FRAME_SHAPE(tensor);
        memcpy(shape, (int64_t[]){tensor->rank > 2 ? shape[2] : 1, shape[0], shape[1]}, 3 * sizeof *shape);
        tensor->rank = MAX(tensor->rank, 3);
    }
    tensor->dtype = normalization->dtype;
    update_size(tensor);
    return FEEDLINE_OK;
}
