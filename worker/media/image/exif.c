#include "worker/media/image/exif.h"

#include "common/base/memory.h"
#include "worker/media/byte_order.h"

enum { ORIENTATION_TAG = 0x0112, ENTRY_SIZE = 12, TYPE_LONG = 4 };

struct tiff {
    const uint8_t *data;
    size_t size;
};

/* 0 if it lies outside the data. */
static uint32_t read_number(struct tiff tiff, uint64_t at, size_t size)
{
    if (at + size > tiff.size)
        return 0;
    return (uint32_t)(tiff.data[0] == 'M' ? big_endian : little_endian)(tiff.data + at, size);
}

static uint32_t find_orientation(struct tiff tiff)
{
    if (read_number(tiff, 2, 2) != 42)
        return 0;
    uint64_t directory = read_number(tiff, 4, 4), entry = directory + 2;
    for (uint32_t left = read_number(tiff, directory, 2); left; left--, entry += ENTRY_SIZE)
        if (read_number(tiff, entry, 2) == ORIENTATION_TAG)
            return read_number(tiff, entry + 8, read_number(tiff, entry + 2, 2) == TYPE_LONG ? 4 : 2);
    return 0;
}

struct orientation exif_numbered(unsigned number)
{
    static const struct orientation orientations[] = {
        [2] = {.mirror_columns = true},
        [3] = {.mirror_rows = true, .mirror_columns = true},
        [4] = {.mirror_rows = true},
        [5] = {.transpose = true},
        [6] = {.mirror_rows = true, .transpose = true},
        [7] = {.mirror_rows = true, .mirror_columns = true, .transpose = true},
        [8] = {.mirror_columns = true, .transpose = true},
    };
    return orientations[number < COUNT_OF(orientations) ? number : 0];
}

struct orientation exif_orientation(const uint8_t *data, size_t size)
{
    struct tiff tiff = {.data = data, .size = size};
    if (size >= sizeof EXIF_PREFIX && memcmp(data, EXIF_PREFIX, sizeof EXIF_PREFIX) == 0)
        tiff = (struct tiff){.data = data + sizeof EXIF_PREFIX, .size = size - sizeof EXIF_PREFIX};
    return exif_numbered(find_orientation(tiff));
}
