/* Reading for a scan that looks at headers and passes over bodies: in large pieces while the headers are
 * close together, and only around them when they are far apart. */
#pragma once

#include <feedline/plugin.h>

#include "worker/formats/scan/skim.h"

/* Set `file`, and `skim.format` if there is one, and zero the rest. */
struct scan_buffer {
    feedline_file *file;
    VEC(uint8_t) bytes;
    uint64_t start, last_asked;
    struct skim skim;
};

/* Points `data` at the file's bytes from `offset`, until the next call. The file must have `least` of them,
 * which is at most 4 KiB; `size` says how many are at hand. */
MUST_USE feedline_status scan_buffer_at(struct scan_buffer *buffer, uint64_t offset, size_t least,
                                        const uint8_t **data, size_t *size, feedline_error *error);

/* For AUTO. */
void scan_buffer_free(struct scan_buffer *buffer);
