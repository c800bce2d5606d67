/* One source's files and shards, as a job pins them, and its way to their bytes. <feedline/plugin.h>
 * documents the functions that plugins share. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/json.h"
#include "worker/storage/file.h"
#include "worker/storage/list.h"

struct feedline_listing {
    struct storage *storage;
    struct arena *arena; /* outlives the source's state */
    text_list *notes;    /* the plan's */
    file_info_list files;
    u64_list counts; /* of each shard's records; UNKNOWN for a shard that is yet to be scanned */
    const char *memo;
    struct peer_ring *ring;  /* if other workers will read the same bytes; or NULL */
    text_list empty_classes; /* folders that have a label, but no file to show it */
};

MUST_USE feedline_status listing_add_files(feedline_listing *listing, const char *pattern,
                                           feedline_error *error);
void listing_keep_files(feedline_listing *listing, const bool *is_kept);
void listing_set_memo(feedline_listing *listing, const char *text);
const char *listing_memo(const feedline_listing *listing);
void listing_add_shard(feedline_listing *listing, uint64_t count);
/* In `list` or `open`. */
PRINTF(2, 3) void listing_note(const feedline_listing *listing, const char *format, ...);
size_t listing_num_files(const feedline_listing *listing);
const char *listing_path(const feedline_listing *listing, size_t file);
MUST_USE feedline_status listing_open(const feedline_listing *listing, size_t file, feedline_file **opened,
                                      feedline_error *error);

/* Adds the files of every pattern in a `files` setting. */
MUST_USE feedline_status listing_add_patterns(feedline_listing *listing, text_list patterns,
                                              feedline_error *error);

/* For a source that scans. Neighbouring records are read together. */
MUST_USE feedline_status record_read(const feedline_record *record, uint64_t offset, size_t size,
                                     const void **data, feedline_error *error);

/* For a source that does not: reads from one of its listed files, which is checked for changes at the
 * split's end. The record may be kept, by value, until its sample ends. Small neighbouring reads are
 * served from one buffer. */
MUST_USE feedline_status record_read_file(const feedline_record *record, size_t file, uint64_t offset,
                                          size_t size, void *into, feedline_error *error);

/* Likewise, but lends the file itself until another is opened. */
MUST_USE feedline_status record_open_file(const feedline_record *record, size_t file, feedline_file **opened,
                                          feedline_error *error);

/* Whether a field of this size is best left unread, as stored_bytes.h has it. */
bool record_leaves_unread(const feedline_record *record, uint64_t size);

/* For `prefetch`: says that `record_read_file` will soon be asked for these bytes. */
void record_prefetch_file(const feedline_record *record, size_t file, uint64_t offset, uint64_t size);
