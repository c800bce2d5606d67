/* The files in a tar archive, and where their bytes lie. Only headers are read. */
#pragma once

#include <feedline/plugin.h>

#include "common/memory.h"

/* What keeps a member from being read. The numbers are stored in indexes. */
enum tar_flaw { TAR_SOUND, TAR_SPARSE, TAR_BROKEN_LINK, TAR_TOO_LARGE, TAR_DUPLICATE };

struct tar_member {
    char *name;
    uint64_t offset;
    uint32_t size;
    enum tar_flaw flaw;
};

/* Ready when zeroed. */
struct tar_members {
    VEC(struct tar_member) list; /* in the archive's order */
    struct arena names;
};

/* Lists regular files, and hard links as the files that they link to. An archive that is damaged or cut off
 * anywhere is an error. */
MUST_USE feedline_status tar_members_read(feedline_file *file, struct tar_members *members,
                                          feedline_error *error);

/* For AUTO. */
void tar_members_free(struct tar_members *members);
