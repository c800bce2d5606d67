#include "client/cli/preview/annotations.h"

#include <math.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/data/tensor.h"

enum { TINT = 160, SOLID = 255 };

static void note(annotation_list *annotations, const json_t *step, const char *setting, bool is_mask)
{
    const json_t *names = json_object_get(step, setting);
    for (size_t i = 0; i < json_array_size(names); i++) {
        struct annotation found = {.field = json_string_value(json_array_get(names, i)),
                                   .image = json_text_at(step, "field"),
                                   .is_mask = is_mask};
        bool is_new = found.field && found.image;
        VEC_EACH (known, annotations)
            is_new = is_new && !text_equal(known->field, found.field);
        if (is_new)
            VEC_PUSH(annotations, found);
    }
}

static void rename_fields(annotation_list *annotations, const json_t *new_by_old)
{
    VEC_EACH (annotation, annotations) {
        annotation->field = json_text_at(new_by_old, annotation->field) ?: annotation->field;
        annotation->image = json_text_at(new_by_old, annotation->image) ?: annotation->image;
    }
}

void annotations_find(const json_t *pipeline, annotation_list *annotations)
{
    const json_t *parts = json_object_get(json_object_get(pipeline, "source"), "datasets");
    for (size_t i = 0; i < json_array_size(parts); i++)
        annotations_find(json_array_get(parts, i), annotations);
    const json_t *operators = json_object_get(pipeline, "ops");
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const json_t *step = json_array_get(operators, i);
        note(annotations, step, "masks", true);
        note(annotations, step, "boxes", false);
        if (text_equal(json_text_at(step, "op"), "rename"))
            rename_fields(annotations, json_object_get(step, "fields"));
    }
}

/* Bright, and unlike its neighbours'. */
static void paint(uint8_t mark[4], uint64_t number, uint8_t opacity)
{
    uint64_t bits = random_derive(number, 0);
    for (size_t color = 0; color < 3; color++)
        mark[color] = color == number % 3 ? 255 : (uint8_t)(bits >> 8 * color) / 4 * 3;
    mark[3] = opacity;
}

bool annotations_add_mask(struct contact_sheet *sheet, const feedline_tensor *image,
                          const feedline_tensor *mask)
{
    size_t height, width;
    if (!contact_sheet_measure(image, &height, &width) || dtype_is_text(mask->dtype) || mask->rank < 2 ||
        (size_t)mask->shape[0] != height || (size_t)mask->shape[1] != width ||
        tensor_items(mask) != height * width)
        return false;
    contact_sheet_add(sheet, image);
    struct overlay overlay = contact_sheet_overlay(sheet);
    for (size_t i = 0; i < overlay.height * overlay.width; i++) {
        size_t y = i / overlay.width * height / overlay.height, x = i % overlay.width * width / overlay.width;
        double label = (double)tensor_item(mask, y * width + x);
        if (label != 0)
            paint(overlay.marks[i], (uint64_t)fmin(fabs(label), UINT32_MAX), TINT);
    }
    return true;
}

static size_t shown_at(double place, size_t length, size_t shown)
{
    return (size_t)fmin(fmax(rint(place * (double)shown / (double)length), 0), (double)shown);
}

void annotations_draw_boxes(struct contact_sheet *sheet, const feedline_tensor *boxes)
{
    if (boxes->rank != 2 || boxes->shape[1] != 4 || dtype_is_text(boxes->dtype))
        return;
    struct overlay overlay = contact_sheet_overlay(sheet);
    for (size_t box = 0; box < (size_t)boxes->shape[0]; box++) {
        size_t left = shown_at((double)tensor_item(boxes, 4 * box), overlay.image_width, overlay.width);
        size_t top = shown_at((double)tensor_item(boxes, 4 * box + 1), overlay.image_height, overlay.height);
        size_t right = shown_at((double)tensor_item(boxes, 4 * box + 2), overlay.image_width, overlay.width);
        size_t bottom =
            shown_at((double)tensor_item(boxes, 4 * box + 3), overlay.image_height, overlay.height);
        for (size_t y = top; y < bottom; y++)
            for (size_t x = left; x < right; x++)
                if (y == top || y + 1 == bottom || x == left || x + 1 == right)
                    paint(overlay.marks[y * overlay.width + x], box, SOLID);
    }
}
