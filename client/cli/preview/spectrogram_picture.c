#include "client/cli/preview/spectrogram_picture.h"

#include <math.h>

#include "common/base/text.h"
#include "common/data/tensor.h"

enum {
    HEIGHT = 128,
    LEAST_WIDTH = 96,
    MOST_WIDTH = 384,
    DECADES = 8 /* below the loudest, that are shown */
};

/* In the pipeline, or in a part of its mix; NULL if there is none. */
static const json_t *find_step(const json_t *pipeline, int64_t mels)
{
    const json_t *operators = json_object_get(pipeline, "ops"), *found = NULL;
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const json_t *step = json_array_get(operators, i);
        if (text_equal(json_text_at(step, "op"), "mel_spectrogram") && json_integer_at(step, "mels") == mels)
            found = step;
    }
    const json_t *parts = json_object_get(json_object_get(pipeline, "source"), "datasets");
    for (size_t i = 0; i < json_array_size(parts) && !found; i++)
        found = find_step(json_array_get(parts, i), mels);
    return found;
}

void spectrogram_picture_add(struct contact_sheet *sheet, const json_t *pipeline,
                             const feedline_tensor *tensor)
{
    bool may_be = tensor->rank == 2 && tensor->size && dtype_is_float(tensor->dtype);
    const json_t *step = may_be ? find_step(pipeline, tensor->shape[1]) : NULL;
    if (!step)
        return;
    size_t frames = (size_t)tensor->shape[0], mels = (size_t)tensor->shape[1];
    size_t width = MIN(MAX(frames, LEAST_WIDTH), MOST_WIDTH), count = HEIGHT * width;
    AUTO(free_pointer) float *decades = xmalloc(count * sizeof *decades);
    float loudest = -INFINITY;
    bool is_log = json_flag_at(step, "log");
    for (size_t i = 0; i < count; i++) {
        size_t item = i % width * frames / width * mels + (HEIGHT - 1 - i / width) * mels / HEIGHT;
        float value = (float)tensor_item(tensor, item);
        decades[i] = is_log ? value : log10f(value);
        loudest = fmaxf(loudest, decades[i]);
    }
    AUTO(free_pointer) uint8_t *levels = xmalloc(count);
    for (size_t i = 0; i < count; i++)
        levels[i] = (uint8_t)lrintf(255 * fmaxf(1 + (decades[i] - loudest) / DECADES, 0)); /* NaN is black */
    contact_sheet_add(sheet, &(feedline_tensor){.dtype = FEEDLINE_UINT8,
                                                .rank = 2,
                                                .shape = {HEIGHT, (int64_t)width},
                                                .data = levels,
                                                .size = count});
}
