/* One thread's access to records during a split: a few open shards, read-ahead, and the list of the files
 * that it touched. It keeps its buffers from one split to the next. */
#pragma once

#include "worker/engine/records/locator.h"
#include "worker/engine/records/reservations.h"
#include "worker/step/columns.h"
#include "worker/storage/identity.h"
#include "worker/storage/shard.h"

enum { READER_FEWEST_SLOTS = 4, READER_MOST_SLOTS = 256 };

struct reader_slot {
    const struct source_part *part; /* NULL while the slot is empty */
    uint64_t index;
    struct shard *shard; /* for a source that scans */
    feedline_file *file;
    uint8_t *buffer;
    uint64_t buffered_offset, buffered_size;
};

/* A record's `reader` is its part's, so that a record kept by a deferred field finds its files again. */
struct feedline_reader {
    struct record_reader *shared;
    const struct source_part *part;
};

struct touched_file {
    const struct file_info *info;
    struct file_identity identity;
};

struct record_reader {
    struct plan *plan;
    struct arena *arena;             /* the samples' */
    struct reservation *reservation; /* or NULL */
    bool samples_linger;             /* a window keeps them after the next record is read */
    uint64_t following; /* about how many more records the split wants of the part that is being read */
    VEC(feedline_reader) of_parts;
    struct reader_slot slots[READER_MOST_SLOTS];
    size_t num_slots;
    VEC(struct touched_file) touched;
    VEC(uint8_t) touched_bits; /* by the job's numbering of files */
};

void record_reader_begin(struct record_reader *reader, struct plan *plan, struct arena *arena);

/* `following` is how many more positions the split has. */
MUST_USE feedline_status record_reader_read(struct record_reader *reader, const struct located *where,
                                            uint64_t following, feedline_sample *sample,
                                            feedline_error *error);
/* For a plan that `reads_columns`. */
MUST_USE feedline_status record_reader_read_rows(struct record_reader *reader, const feedline_rows *rows,
                                                 feedline_columns *columns, feedline_error *error);
void record_reader_prefetch(struct record_reader *reader, const struct located *where);

/* Names the record as a person would look for it. */
void record_reader_describe(struct record_reader *reader, const struct located *where, char *text,
                            size_t size);

/* Closes the shards, and fails if any file that was read is no longer the one that was listed. */
MUST_USE feedline_status record_reader_end(struct record_reader *reader, feedline_error *error);
void record_reader_abandon(struct record_reader *reader); /* the same, when nothing was read */
void record_reader_free(struct record_reader *reader);
