#include "client/cli/preview/contact_sheet.h"

#include <math.h>
#include <png.h>

#include "common/data/tensor.h"

enum { COLORS = 3, LEAST_SIDE = 8, SMALLEST_SHOWN = 96, LARGEST_SHOWN = 384, GAP = 4, BACKGROUND = 0x80 };

struct picture {
    size_t height, width;
    bool has_levels; /* its values are 0 to 255; others are stretched to that */
    float *values;   /* [height, width, COLORS] */
    struct overlay overlay;
};

struct picture_layout {
    size_t height, width, channels;
    size_t pixel_step, channel_step; /* in items */
};

static bool is_channels(int64_t count)
{
    return count == 1 || count == 3 || count == 4;
}

/* All zero for what is no image. A matrix of anything but bytes is more likely to be features. */
static struct picture_layout layout_of(const feedline_tensor *tensor)
{
    const int64_t *shape = tensor->shape;
    bool may_be = tensor->dtype == FEEDLINE_UINT8 || (dtype_is_float(tensor->dtype) && tensor->rank == 3);
    if (!may_be || tensor->rank < 2 || tensor->rank > 3)
        return (struct picture_layout){0};
    int64_t last = tensor->rank == 3 ? shape[2] : 1;
    if (is_channels(last))
        return (struct picture_layout){.height = (size_t)shape[0],
                                       .width = (size_t)shape[1],
                                       .channels = (size_t)last,
                                       .pixel_step = (size_t)last,
                                       .channel_step = 1};
    if (is_channels(shape[0]))
        return (struct picture_layout){.height = (size_t)shape[1],
                                       .width = (size_t)shape[2],
                                       .channels = (size_t)shape[0],
                                       .pixel_step = 1,
                                       .channel_step = (size_t)(shape[1] * shape[2])};
    return (struct picture_layout){0};
}

bool contact_sheet_measure(const feedline_tensor *tensor, size_t *height, size_t *width)
{
    struct picture_layout layout = layout_of(tensor);
    *height = layout.height;
    *width = layout.width;
    return MIN(*height, *width) >= LEAST_SIDE;
}

struct overlay contact_sheet_overlay(const struct contact_sheet *sheet)
{
    return VEC_LAST(&sheet->pictures).overlay;
}

/* Small images are enlarged by a whole factor and large ones thinned out, so every pixel shown is a real one.
 */
void contact_sheet_add(struct contact_sheet *sheet, const feedline_tensor *tensor)
{
    struct picture_layout from = layout_of(tensor);
    if (MIN(from.height, from.width) < LEAST_SIDE)
        return;
    size_t side = MAX(from.height, from.width), shown = MIN(roundup(SMALLEST_SHOWN, side), LARGEST_SHOWN);
    struct picture picture = {.height = MAX(from.height * shown / side, 1),
                              .width = MAX(from.width * shown / side, 1),
                              .has_levels = tensor->dtype == FEEDLINE_UINT8};
    float *to = picture.values = xcalloc(picture.height * picture.width * COLORS, sizeof *to);
    for (size_t y = 0; y < picture.height; y++) {
        for (size_t x = 0; x < picture.width; x++) {
            size_t pixel = y * from.height / picture.height * from.width + x * from.width / picture.width;
            for (size_t color = 0; color < COLORS; color++) {
                size_t item = pixel * from.pixel_step + color % from.channels * from.channel_step;
                *to++ = (float)tensor_item(tensor, item);
            }
        }
    }
    picture.overlay =
        (struct overlay){.image_height = from.height,
                         .image_width = from.width,
                         .height = picture.height,
                         .width = picture.width,
                         .marks = xcalloc(picture.height * picture.width, sizeof *picture.overlay.marks)};
    VEC_PUSH(&sheet->pictures, picture);
}

struct color_range {
    float least, most;
};

/* Of each color over the whole sheet, which all but undoes a normalization. */
static void find_ranges(const struct contact_sheet *sheet, struct color_range *ranges)
{
    for (size_t color = 0; color < COLORS; color++)
        ranges[color] = (struct color_range){.least = INFINITY, .most = -INFINITY};
    VEC_EACH (picture, &sheet->pictures) {
        for (size_t i = 0; !picture->has_levels && i < picture->height * picture->width * COLORS; i++) {
            struct color_range *range = &ranges[i % COLORS];
            if (isfinite(picture->values[i]))
                *range = (struct color_range){.least = fminf(range->least, picture->values[i]),
                                              .most = fmaxf(range->most, picture->values[i])};
        }
    }
}

static void paint(const struct picture *picture, const struct color_range *ranges, uint8_t *corner,
                  size_t stride)
{
    const float *value = picture->values;
    for (size_t y = 0; y < picture->height; y++) {
        for (size_t i = 0; i < picture->width * COLORS; i++, value++) {
            struct color_range range =
                picture->has_levels ? (struct color_range){.most = 255} : ranges[i % COLORS];
            float level = (*value - range.least) / (range.most - range.least) * 255;
            level = fminf(fmaxf(level, 0), 255); /* NaN is black */
            const uint8_t *mark = picture->overlay.marks[y * picture->width + i / COLORS];
            corner[y * stride + i] =
                (uint8_t)lrintf(level + ((float)mark[i % COLORS] - level) * (float)mark[COLORS] / 255);
        }
    }
}

feedline_status contact_sheet_write(const struct contact_sheet *sheet, const char *path,
                                    feedline_error *error)
{
    size_t count = sheet->pictures.count, cell_height = 0, cell_width = 0, columns = 1;
    VEC_EACH (picture, &sheet->pictures) {
        cell_height = MAX(cell_height, picture->height);
        cell_width = MAX(cell_width, picture->width);
    }
    while (columns * columns < count)
        columns++;
    size_t width = columns * (cell_width + GAP) + GAP,
           height = howmany(count, columns) * (cell_height + GAP) + GAP;
    AUTO(free_pointer) uint8_t *pixels = xmalloc(height * width * COLORS);
    memset(pixels, BACKGROUND, height * width * COLORS);

    struct color_range ranges[COLORS];
    find_ranges(sheet, ranges);
    for (size_t i = 0; i < count; i++) {
        const struct picture *picture = &sheet->pictures.items[i];
        size_t top = GAP + i / columns * (cell_height + GAP) + (cell_height - picture->height) / 2;
        size_t left = GAP + i % columns * (cell_width + GAP) + (cell_width - picture->width) / 2;
        paint(picture, ranges, pixels + (top * width + left) * COLORS, width * COLORS);
    }
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (uint32_t)width,
                       .height = (uint32_t)height,
                       .format = PNG_FORMAT_RGB};
    FILE *file = fopen(path, "wbe");
    bool written = file && png_image_write_to_stdio(&image, file, false, pixels, 0, NULL);
    if (!file || fclose(file) != 0 || !written)
        return FAIL(error, FEEDLINE_IO, "cannot write %s: %m", path);
    return FEEDLINE_OK;
}

void contact_sheet_free(struct contact_sheet *sheet)
{
    VEC_EACH (picture, &sheet->pictures) {
        free(picture->values);
        free(picture->overlay.marks);
    }
    VEC_FREE(&sheet->pictures);
}
