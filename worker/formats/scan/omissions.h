/* Sums up what a source leaves out of one file or folder, for a note: how many, and the first few. */
#pragma once

#include <inttypes.h>

#include "common/base/text.h"

/* Ready when zeroed. */
struct omissions {
    uint64_t count;
    char names[640]; /* "a, b, c, ..." */
};

PRINTF(2, 3) void omissions_add(struct omissions *omissions, const char *name_format, ...);
