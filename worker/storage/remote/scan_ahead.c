#include "worker/storage/remote/scan_ahead.h"

static void pass_until(struct scan_ahead *ahead, struct fetch_queue *queue, const struct stored_file *file,
                       uint64_t chunk)
{
    for (; ahead->first < chunk; ahead->first++)
        fetch_queue_stop_awaiting(queue, file, ahead->first);
}

void scan_ahead_end(struct scan_ahead *ahead, struct fetch_queue *queue, const struct stored_file *file)
{
    pass_until(ahead, queue, file, ahead->end);
    scan_room_end(&ahead->room, file);
}

void scan_ahead_follow(struct scan_ahead *ahead, struct fetch_queue *queue, const struct stored_file *file,
                       uint64_t offset, uint64_t size)
{
    uint64_t first = offset / CHUNK_BYTES, needed = howmany(offset + size, CHUNK_BYTES);
    if (first < ahead->first || first > ahead->end) {
        pass_until(ahead, queue, file, ahead->end);
        ahead->first = ahead->end = first;
    }
    if (first > ahead->first)
        scan_room_review(&ahead->room, file, ahead->end);
    pass_until(ahead, queue, file, first);

    uint64_t end = MIN(needed + fetch_queue_scan_depth(queue), howmany(file->info.size, CHUNK_BYTES));
    if (first < ahead->room.memory_end)
        end = MIN(needed + DEEPEST_SCAN, ahead->room.memory_end); /* the scan may skip the rest */
    while (ahead->end < end && fetch_queue_await(queue, file, ahead->end, ahead->end > first))
        ahead->end++;
}
