/* What shards, mappings and samples need of a file, beyond file.h. */
#pragma once

#include "worker/storage/compression/unpack.h"
#include "worker/storage/file.h"
#include "worker/storage/remote/scan_ahead.h"
#include "worker/storage/storage.h"

struct feedline_file {
    struct stored_file stored;
    struct storage *storage;
    bool is_remote;
    struct scan_ahead ahead;
    char *head; /* of a remote file, for a scan that may want no more; or NULL */

    enum compression compression; /* unless it is none, reads see the unpacked content */
    uint64_t size;                /* of what reads see */
    atomic_uint times_unpacked;
    uint64_t expected_memory;

    struct descriptor *mapped; /* held from `file_map` on */
};

storage_key file_key(const struct storage *storage, const struct file_info *info);

/* The bytes as stored, unchecked. End it with `file_close`. */
feedline_file *file_create(struct storage *storage, const struct file_info *info, struct cache_peer *holder);

/* Borrows the file, which is not yet unpacked. */
struct unpack_input file_as_input(feedline_file *file);

/* Unpacks the file if need be, to learn its size and whether it is whole. */
MUST_USE feedline_status file_measure_content(feedline_file *file, struct unpack_outcome *outcome,
                                              feedline_error *error);
