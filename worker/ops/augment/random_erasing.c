/* random_erasing paints over the field once that is rendered, so it suits any dtype and either layout. */
#include "worker/media/portable_math.h"
#include "worker/ops/augment/augment.h"

enum { ATTEMPTS = 10, NOISE_BITS = 12, NOISE_VALUES = 1 << NOISE_BITS };

struct erasing {
    struct augmenter augmenter;
    struct interval scale, ratio;
    number_list values;         /* one, or one for each channel; none for noise */
    uint8_t *noise[NUM_DTYPES]; /* values that are equally likely, for the dtypes that have such */
};

struct erasure {
    struct deferred deferred;
    struct field before;
    struct box box;
    size_t height, width, channels;
    bool channels_first;
    const uint8_t *items; /* one for each channel, or else the noise */
    bool is_noise;
    struct random random;
};

static void paint_run(const struct erasure *erasure, struct random *random, size_t channel, size_t item_size,
                      uint8_t *run)
{
    size_t channels = erasure->channels_first ? 1 : erasure->channels, count = erasure->box.width * channels;
    if (!erasure->is_noise) {
        bytes_fill(run, count * item_size, erasure->items + channel * item_size, channels * item_size);
        return;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(run + i * item_size, erasure->items + (random_next(random) >> (64 - NOISE_BITS)) * item_size,
               item_size);
}

static feedline_status render(struct deferred *self, feedline_sample *sample, const feedline_tensor *tensor,
                              void *into, feedline_error *error)
{
    const struct erasure *erasure = CONTAINER_OF(self, struct erasure, deferred);
    if (erasure->before.deferred)
        TRY(sample_render_into(sample, &erasure->before, into, error));
    else
        memcpy(into, erasure->before.tensor.data, tensor->size);

    size_t item_size = dtype_size(tensor->dtype), planes = erasure->channels_first ? erasure->channels : 1;
    struct plane plane =
        plane_over(into, erasure->height, erasure->width, item_size * erasure->channels / planes);
    for (size_t frame = 0; frame < image_num_frames(tensor); frame++) {
        struct random random = erasure->random;
        for (size_t channel = 0; channel < planes; channel++, plane.data += plane.height * plane.stride) {
            struct plane part = plane_part(&plane, erasure->box);
            for (size_t y = 0; y < part.height; y++)
                paint_run(erasure, &random, channel, item_size, plane_row(&part, y));
        }
    }
    return FEEDLINE_OK;
}

/* Empty if ten draws do not fit. Unlike a crop's, the ratio is the height over the width. */
static struct box draw_box(const struct erasing *erasing, struct random *random, size_t height, size_t width)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = (double)(height * width) * interval_draw(random, erasing->scale);
        double aspect = interval_draw_log(random, erasing->ratio);
        double rows = rint(sqrt(area * aspect)), columns = rint(sqrt(area / aspect));
        if (rows < (double)height && columns < (double)width)
            return random_place(random, (size_t)rows, (size_t)columns, height, width);
    }
    return (struct box){0};
}

static feedline_status choose_items(const struct erasing *erasing, feedline_sample *sample,
                                    struct erasure *erasure, feedline_error *error)
{
    const char *name = erasure->before.name;
    feedline_dtype dtype = erasure->before.tensor.dtype;
    size_t count = erasing->values.count;
    erasure->is_noise = !count;
    if (erasure->is_noise && !(erasure->items = erasing->noise[dtype]))
        return FAIL(error, FEEDLINE_FAILED,
                    "a \"random\" value needs floats or uint8, but field \"%s\" is %s", name,
                    dtype_name(dtype));
    if (erasure->is_noise)
        return FEEDLINE_OK;
    if (count != 1 && count != erasure->channels)
        return FAIL(error, FEEDLINE_BAD_RECORD, "\"value\" is for %zu channels, but field \"%s\" has %zu",
                    count, name, erasure->channels);
    uint8_t *items = sample_alloc(sample, erasure->channels * dtype_size(dtype));
    erasure->items = items;
    for (size_t channel = 0; channel < erasure->channels; channel++)
        if (!item_store(dtype, erasing->values.items[channel % count], items + channel * dtype_size(dtype)))
            return FAIL(error, FEEDLINE_FAILED, "field \"%s\" is %s, which cannot hold a \"value\" of %g",
                        name, dtype_name(dtype), erasing->values.items[channel % count]);
    return FEEDLINE_OK;
}

static bool has_channels_first(const struct field *field)
{
    if (field->deferred && field->deferred->render == render)
        return CONTAINER_OF(field->deferred, struct erasure, deferred)->channels_first;
    const struct recipe *recipe = recipe_of(field);
    if (recipe)
        return recipe->normalization && recipe->normalization->channels_first;
    return image_looks_channels_first(field->tensor.dtype, field->tensor.rank, field->tensor.shape);
}

static feedline_status draw(const struct augmenter *self, struct random *random, feedline_sample *sample,
                            struct field *field, feedline_error *error)
{
    const struct erasing *erasing = CONTAINER_OF(self, struct erasing, augmenter);
    const int64_t *shape = FRAME_SHAPE(&field->tensor);
    bool first = has_channels_first(field);
    struct erasure erasure = {.deferred = {.render = render, .stage = meter_stage(sample->meter)},
                              .before = *field,
                              .height = (size_t)shape[first],
                              .width = (size_t)shape[first + 1],
                              .channels = field->tensor.rank > 2 ? (size_t)shape[first ? 0 : 2] : 1,
                              .channels_first = first};
    TRY(choose_items(erasing, sample, &erasure, error));
    erasure.box = draw_box(erasing, random, erasure.height, erasure.width);
    erasure.random = *random;
    if (erasure.box.height && erasure.box.width) {
        field->deferred = arena_copy(sample->arena, &erasure, sizeof erasure);
        field->tensor.data = NULL;
    }
    return FEEDLINE_OK;
}

/* Floats get the standard normal distribution's quantiles, and uint8 every level. */
static void make_noise(struct erasing *erasing, struct arena *arena)
{
    double normal[NOISE_VALUES], x = 0, mass = 0;
    const double step = 1e-3;
    for (size_t i = 0; i < NOISE_VALUES / 2;) {
        double density = portable_exp(-(x + step / 2) * (x + step / 2) / 2) / sqrt(2 * M_PI);
        for (; i < NOISE_VALUES / 2 && ((double)i + 0.5) / NOISE_VALUES < mass + density * step; i++) {
            normal[2 * i] = x + (((double)i + 0.5) / NOISE_VALUES - mass) / density;
            normal[2 * i + 1] = -normal[2 * i];
        }
        mass += density * step;
        x += step;
    }
    for (feedline_dtype dtype = FEEDLINE_UINT8; dtype <= FEEDLINE_FLOAT64; dtype++) {
        if (dtype != FEEDLINE_UINT8 && !dtype_is_float(dtype))
            continue;
        uint8_t *item = erasing->noise[dtype] = arena_alloc(arena, NOISE_VALUES * dtype_size(dtype));
        for (size_t i = 0; i < NOISE_VALUES; i++, item += dtype_size(dtype))
            if (!item_store(dtype, dtype == FEEDLINE_UINT8 ? (double)(i % 256) : normal[i], item))
                abort();
    }
}

static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct random_erasing_settings *settings = SETTINGS(random_erasing, setup);
    struct erasing *erasing = *state = arena_zeroed(setup->arena, 1, sizeof *erasing);
    erasing->augmenter = (struct augmenter){.probability = settings->probability, .draw = draw};
    TRY(interval_setting(settings->scale, "scale", &erasing->scale, error));
    TRY(interval_setting(settings->ratio, "ratio", &erasing->ratio, error));
    if (json_is_string(settings->value))
        make_noise(erasing, setup->arena);
    else
        erasing->values = setting_numbers(settings->value, setup->arena);
    return image_field_setup(&erasing->augmenter.image, setup, settings->field, ANY_LAYOUT, error);
}

const feedline_operator random_erasing_operator = {
    .name = "random_erasing", .create = create, .apply = augmenter_apply};
