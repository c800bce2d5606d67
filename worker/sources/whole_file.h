/* For sources whose records are whole files: record N is the listing's file N. */
#pragma once

#include <feedline/plugin.h>

#include "common/error.h"

/* Adds the fields `path` and, as stored, the file's bytes under `name`. */
MUST_USE feedline_status whole_file_read(const feedline_listing *listing, const feedline_record *record,
                                         const char *name, feedline_sample *sample, feedline_error *error);

void whole_file_prefetch(const feedline_listing *listing, const feedline_record *record);
