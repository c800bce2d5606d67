/* Keeping downloads ahead of a scan or an unpacking of a remote file. Only the thread that reads may call. */
#pragma once

#include "worker/storage/remote/fetch_queue.h"
#include "worker/storage/remote/scan_room.h"

/* Ready when zeroed. */
struct scan_ahead {
    uint64_t first, end; /* the chunks that the scan has set coming, and has yet to pass */
    struct scan_room room;
};

/* Call before each read. Sets the next chunks coming, and lets go of those that are behind. */
void scan_ahead_follow(struct scan_ahead *ahead, struct fetch_queue *queue, const struct stored_file *file,
                       uint64_t offset, uint64_t size);
void scan_ahead_end(struct scan_ahead *ahead, struct fetch_queue *queue, const struct stored_file *file);
