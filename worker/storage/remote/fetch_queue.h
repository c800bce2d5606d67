/* Reading remote files: from memory or the cache where those have the chunk, and else through a queue of
 * ranges that are being fetched or that wait in memory for their reader. Any thread may call.
 *
 * A scan fetches whole chunks, ahead of itself, and they stay (see scan_room.h) for all workers to read. A
 * record that is found in no cache is fetched exactly, so that workers that share a file do not each download
 * it. Neighbours that are asked for together share a request, and hot_chunks.h says when tiny records bring
 * in their whole chunk. A range that several workers need is fetched once, by its holder in peer_ring.h. */
#pragma once

#include "worker/storage/remote/chunks.h"
#include "worker/storage/remote/kept_ranges.h"
#include "worker/storage/remote/memory_chunks.h"

enum { DEEPEST_SCAN = 16 }; /* chunks, which make 1 GB/s at 30 ms a request */

/* Borrows all five. */
struct fetch_queue *fetch_queue_create(struct chunks *chunks, struct cache *cache,
                                       struct memory_chunks *memory, struct kept_ranges *kept,
                                       struct activity *activity);
bool fetch_queue_is_busy(struct fetch_queue *queue);
void fetch_queue_rest(struct fetch_queue *queue);
void fetch_queue_destroy(struct fetch_queue *queue);

MUST_USE feedline_status fetch_queue_read(struct fetch_queue *queue, const struct stored_file *file,
                                          uint64_t offset, size_t size, void *into, feedline_error *error);

/* The rest never block. These two do nothing while there is no room. The second is for a chunk that another
 * worker wants and the cache lacks. */
void fetch_queue_prefetch(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset,
                          uint64_t size);
void fetch_queue_for_peer(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk);

/* Fetches a chunk for a scan, and keeps it readable whatever the cache evicts, until the scan stops awaiting
 * it. False if it is `optional` and there is no room. */
bool fetch_queue_await(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk,
                       bool optional);
void fetch_queue_stop_awaiting(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk);

/* How many chunks a scan should keep coming into the cache. */
uint64_t fetch_queue_scan_depth(struct fetch_queue *queue);
