/* The rows of a sound PNG that is not interlaced, by ISA-L, which inflates several times as fast as zlib. */
#pragma once

#include "worker/media/image/plane.h"

enum { CHUNK_FRAME_SIZE = 12 }; /* a chunk's length, type and checksum */

struct png_layout {
    size_t height, width, pixel_bits;
};

/* `chunks` begins with the first IDAT. Of `rows`, only the bytes of the box are defined. False for anything
 * unusual, which libpng can then judge. The checksums of all rows are checked. */
bool png_rows_read(const uint8_t *chunks, size_t size, struct png_layout layout, struct box box,
                   struct arena *scratch, struct plane *rows);
