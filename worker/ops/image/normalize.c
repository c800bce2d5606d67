/* normalize works out once what each of the 256 levels becomes, in double precision. */
#include <inttypes.h>

#include "common/data/tensor.h"
#include "worker/builtins.h"
#include "worker/ops/image/image_field.h"
#include "worker/ops/image/recipe.h"

struct normalize {
    struct image_field image;
    struct normalization normalization;
};

static feedline_status build_tables(struct normalization *normalization,
                                    const struct normalize_settings *settings, struct arena *arena,
                                    feedline_error *error)
{
    size_t num_means = settings->mean.count, num_stds = settings->std.count;
    if (num_means != num_stds && num_means > 1 && num_stds > 1)
        return FAIL(error, FEEDLINE_INVALID, "\"mean\" has %zu values, but \"std\" has %zu", num_means,
                    num_stds);

    size_t item_size = dtype_size(normalization->dtype);
    normalization->num_tables = MAX(num_means, num_stds);
    uint8_t *item = normalization->tables = arena_alloc(arena, normalization->num_tables * 256 * item_size);
    for (size_t channel = 0; channel < normalization->num_tables; channel++) {
        double mean = settings->mean.items[channel % num_means],
               std = settings->std.items[channel % num_stds];
        for (int level = 0; level < 256; level++, item += item_size)
            if (!item_store(normalization->dtype, (level / 255.0 - mean) / std, item))
                return FAIL(error, FEEDLINE_INVALID,
                            "a mean of %g and a std of %g give values too large for %s", mean, std,
                            dtype_name(normalization->dtype));
    }
    return FEEDLINE_OK;
}

/* NULL unless it rounds as the tables do, at every level. */
static const struct rgb_scaling *find_scaling(const struct normalization *normalization,
                                              const struct normalize_settings *settings, struct arena *arena)
{
    if (normalization->dtype != FEEDLINE_FLOAT32)
        return NULL;
    struct rgb_scaling scaling;
    for (size_t channel = 0; channel < 3; channel++) {
        scaling.centres[channel] = 255 * settings->mean.items[channel % settings->mean.count];
        scaling.factors[channel] = 1 / (255 * settings->std.items[channel % settings->std.count]);
        const float *table = (const float *)normalization->tables + channel % normalization->num_tables * 256;
        for (int level = 0; level < 256; level++)
            if (rgb_scale(&scaling, channel, level) != table[level])
                return NULL;
    }
    return arena_copy(arena, &scaling, sizeof scaling);
}

/* -1 if it is not known. */
static int64_t channels_of(int32_t rank, const int64_t *shape)
{
    if (rank < 0)
        return -1;
    return rank > 2 ? shape[rank - 1] : 1;
}

static feedline_status check_channels(const struct normalize *normalize, int64_t channels,
                                      feedline_status fault, feedline_error *error)
{
    size_t values = normalize->normalization.num_tables;
    if (channels >= 0 && values != 1 && values != (size_t)channels)
        return FAIL(error, fault, "\"mean\" and \"std\" are for %zu channels, but field \"%s\" has %" PRId64,
                    values, normalize->image.name, channels);
    return FEEDLINE_OK;
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    struct normalize *normalize = *state = arena_alloc(setup->arena, sizeof *normalize);
    struct normalization *normalization = &normalize->normalization;
    const struct normalize_settings *settings = SETTINGS(normalize, setup);
    normalization->dtype = settings->dtype;
    normalization->channels_first = settings->layout == IMAGE_LAYOUT_CHW;
    TRY(build_tables(normalization, settings, setup->arena, error));
    normalization->scaling = find_scaling(normalization, settings, setup->arena);

    TRY(image_field_setup(&normalize->image, setup, settings->field, ONLY_UINT8, error));
    feedline_field_type type = normalize->image.type;
    int64_t channels = channels_of(type.rank, type.shape);
    TRY(check_channels(normalize, channels, FEEDLINE_INVALID, error));
    if (normalization->channels_first) {
        int64_t *shape = FRAME_SHAPE(&type);
        memcpy(shape, (int64_t[]){channels, shape[0], shape[1]}, 3 * sizeof *shape);
        type.rank = type.rank < 0 ? -1 : MAX(type.rank, 3); /* it may yet be a clip */
    }
    type.dtype = normalization->dtype;
    setup_declare(setup, normalize->image.name, &type);
    return FEEDLINE_OK;
}

static feedline_status apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct normalize *normalize = state;
    struct field *field;
    TRY(image_field_get(&normalize->image, sample, &field, error));
    TRY(check_channels(normalize, channels_of(field->tensor.rank, field->tensor.shape), FEEDLINE_BAD_RECORD,
                       error));
    return recipe_normalize(sample, field, &normalize->normalization, error);
}

const feedline_operator normalize_operator = {.name = "normalize", .create = create, .apply = apply};
