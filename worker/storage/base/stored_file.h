/* One version of a file, with its bytes as they are stored. */
#pragma once

#include <stdatomic.h>

#include "common/base/memory.h"
#include "schema/storage.h"
#include "worker/storage/base/key.h"

/* Whether a scan or an unpacking is on its way through a file. */
enum scan_extent { SCAN_NONE, SCAN_PERHAPS_ONLY_HEAD, SCAN_SKIPPING, SCAN_ALL };

struct stored_file {
    struct file_info info;
    storage_key key;
    _Atomic(struct cache_peer *) holder; /* a worker that may have a remote file's bytes, or NULL */
    struct peer_ring *ring;              /* borrowed; unless it is NULL, each chunk has a holder of its own */
    bool is_shared;                      /* with the ring, so that a range's holder keeps it */
    bool is_for_peer;                    /* who is waiting, and so no other worker may be waited for */
    enum scan_extent scan;
    bool is_being_indexed; /* so what is read is wanted again, as records */
    bool is_read_once;     /* so the cache need not keep a remote file's bytes */
};

/* A zeroed struct of `size` bytes that begins with a stored file, and owns its texts. The caller frees it. */
void *stored_file_new(size_t size, const struct file_info *info, storage_key key, struct cache_peer *holder);

/* Returns FEEDLINE_MISMATCH. */
feedline_status file_changed(const struct file_info *info, const char *how, feedline_error *error);
