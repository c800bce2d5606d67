/* What a dry run of a pipeline's first records tells: how many records make a chunk of a sensible size, and
 * whether a folder's snapshot is this pipeline's. None of it depends on timing, so neither do the chunks. */
#pragma once

#include "client/settings.h"

enum { SURVEY_RECORDS = 16 }; /* for each receipt */

/* Ready when zeroed. */
struct survey {
    json_t *first; /* receipt */
    uint64_t receipts, records, samples, bytes, checksum;
};

/* Takes the next receipt, and returns whether that is enough. */
bool survey_add(struct survey *survey, json_t *receipt);
void survey_free(struct survey *survey);

/* A manifest without chunks. `records` for a chunk may be 0, for what suits the samples. */
json_t *survey_manifest(const struct survey *survey, const struct settings *settings, uint64_t records);

/* Fails, saying what differs, unless the manifest is of these settings. `survey` may be NULL, for a first
 * look. Warns where it cannot tell. */
MUST_USE feedline_status survey_compare(const struct survey *survey, const struct settings *settings,
                                        const json_t *manifest, feedline_error *error);
