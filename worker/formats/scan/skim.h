/* Fetching only the headers of a remote file whose frames tell their lengths.
 *
 * Each header says where the next is, so following them takes a round trip for each. Therefore many chains
 * follow them at once, each in its own part of the file, from the first bytes there that look like a header.
 * That only guesses what the scan will read: a wrong guess costs a request, and changes no index. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/memory.h"

struct frame_format {
    size_t header_bytes, alignment;
    size_t most_header_bytes; /* that usually come together, with the small frames between them */
    /* With the header. 0 if these bytes are none. */
    uint64_t (*frame_size)(const uint8_t *header);
};

struct skimmed_range {
    uint64_t offset, size;
    const uint8_t *bytes;
};

/* Set `format` and zero the rest. */
struct skim {
    const struct frame_format *format;
    uint64_t end;                     /* of the part of the file that has been skimmed */
    VEC(struct skimmed_range) ranges; /* of the latest stretch, in order */
    struct arena arena;
    struct frame_tally {
        uint64_t frames, bytes, skippable_bytes;
    } seen;
    bool has_given_up; /* the frames are too small */
};

/* Finds what has been fetched at `offset`, after skimming the next stretch if that pays. `found` has no bytes
 * if the caller is to read the file itself; else they last until the next call. */
MUST_USE feedline_status skim_at(struct skim *skim, feedline_file *file, uint64_t offset,
                                 struct skimmed_range *found, feedline_error *error);
void skim_free(struct skim *skim);
