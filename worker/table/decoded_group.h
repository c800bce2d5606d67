/* A decoded row group, or a share of its rows, as the cache keeps it: laid out for reading single rows.
 *
 * The group's row numbers are cut into pieces of 64. A piece is its packed rows, then its tail: where each
 * row begins, unless all have one size, and then why its bad records are bad. After the pieces come an index,
 * which tells each one's tail and which of its rows it has, and the number of rows in all. */
#pragma once

#include "worker/formats/arrow/record_batch.h"
#include "worker/storage/derived.h"

enum { PIECE_ROWS = MOST_PACKED_ROWS, MOST_READ_ROWS = 512 };

struct piece_entry {
    uint64_t tail;
    uint64_t present; /* a bit for each row */
};

/* ---- Writing, on one thread ---- */

struct group_writer {
    struct cache_writer *entry;
    const struct row_format *format;
    uint64_t rows; /* so far, with the bad ones */
    struct piece_entry *index;
    uint64_t num_pieces, piece;
    u64_list starts;
    byte_vec faults;
    struct packed_rows packed;
};

/* For a group of `count` rows. Borrows both. */
void group_writer_begin(struct group_writer *writer, struct cache_writer *entry,
                        const struct row_format *format, uint64_t count);
/* Adds some of a batch's rows, which come after all so far and are in one piece. The batch begins at `first`.
 */
MUST_USE feedline_status group_writer_add(struct group_writer *writer, const struct record_batch *batch,
                                          uint64_t first, const int64_t *rows, size_t count,
                                          feedline_error *error);
MUST_USE feedline_status group_writer_finish(struct group_writer *writer, feedline_error *error);
void group_writer_free(struct group_writer *writer);

/* ---- Reading, on any ---- */

struct group_read {
    struct derived *entry;
    const struct row_format *format;
    uint64_t group_rows;
    size_t count;
    uint64_t numbers[MOST_READ_ROWS];
    struct blob *rows[MOST_READ_ROWS]; /* each is given a copy of its row */
    struct arena *arena;
    uint64_t room; /* for those copies, in bytes, which it reduces */
};

/* FEEDLINE_BAD_RECORD for a row that is one, and FEEDLINE_IO if the entry is damaged. */
MUST_USE feedline_status group_read_rows(struct group_read *read, feedline_error *error);

/* How many rows the entry has, and their bytes. False if it is damaged. */
MUST_USE bool group_measure(struct derived *entry, uint64_t group_rows, uint64_t *rows, uint64_t *bytes);
