#include "worker/media/image/plane.h"

enum { ALIGNMENT = 64 };

struct plane plane_new(struct arena *arena, size_t height, size_t width, size_t pixel_size)
{
    size_t size = width * pixel_size;
    size_t stride = size < ALIGNMENT ? size : roundup(size, ALIGNMENT);
    uint8_t *data = arena_alloc(arena, height * stride + ALIGNMENT);
    return (struct plane){.data = data + -(uintptr_t)data % ALIGNMENT,
                          .stride = stride,
                          .height = height,
                          .width = width,
                          .pixel_size = pixel_size};
}

void plane_copy(const struct plane *from, const struct plane *to)
{
    for (size_t y = 0; y < from->height; y++)
        memcpy(plane_row(to, y), plane_row(from, y), plane_row_size(from));
}

void plane_transpose(const struct plane *from, const struct plane *to)
{
    size_t size = from->pixel_size;
    for (size_t y = 0; y < to->height; y++) {
        uint8_t *row = plane_row(to, y);
        for (size_t x = 0; x < to->width; x++)
            memcpy(row + x * size, plane_row(from, x) + y * size, size);
    }
}
