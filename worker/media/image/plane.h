/* A rectangle of pixels in memory that someone else owns. */
#pragma once

#include "common/base/memory.h"

struct plane {
    uint8_t *data;
    size_t stride; /* bytes from one row to the next */
    size_t height, width;
    size_t pixel_size;
};

struct box {
    size_t top, left, height, width;
};

/* Rows that follow one another without gaps, as in a tensor. */
static inline struct plane plane_over(void *data, size_t height, size_t width, size_t pixel_size)
{
    return (struct plane){.data = data,
                          .stride = width * pixel_size,
                          .height = height,
                          .width = width,
                          .pixel_size = pixel_size};
}

static inline uint8_t *plane_row(const struct plane *plane, size_t y)
{
    return plane->data + y * plane->stride;
}

static inline size_t plane_row_size(const struct plane *plane)
{
    return plane->width * plane->pixel_size;
}

static inline struct plane plane_part(const struct plane *plane, struct box box)
{
    return (struct plane){.data = plane_row(plane, box.top) + box.left * plane->pixel_size,
                          .stride = plane->stride,
                          .height = box.height,
                          .width = box.width,
                          .pixel_size = plane->pixel_size};
}

/* Not zeroed. Each row starts on a boundary that suits vector instructions. */
struct plane plane_new(struct arena *arena, size_t height, size_t width, size_t pixel_size);

void plane_copy(const struct plane *from, const struct plane *to);

/* Makes rows of the columns. */
void plane_transpose(const struct plane *from, const struct plane *to);
