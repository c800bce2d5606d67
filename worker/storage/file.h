/* Reading a file, wherever it is. A file is a name for some bytes, and holds no descriptor or connection
 * unless it is mapped. Any thread may read it, and may block. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/memory.h"
#include "schema/storage.h"

struct peer_ring;
struct storage;

/* Fails unless the file is still the one that was listed. */
MUST_USE feedline_status file_verify(struct storage *storage, const struct file_info *info,
                                     feedline_error *error);

/* The bytes as stored. Opening a recently used file again is cheap, and descriptors are bounded. */
MUST_USE feedline_status file_open(struct storage *storage, const struct file_info *info,
                                   feedline_file **file, feedline_error *error);
/* From now on, each range of a remote file is fetched by its holder in the ring, which it borrows. */
void file_share(feedline_file *file, struct peer_ring *ring);
bool file_is_remote(const struct file_info *info);
const char *file_path(const feedline_file *file);
uint64_t file_size(const feedline_file *file);
/* Reads all of the range, or fails. */
MUST_USE feedline_status file_read(feedline_file *file, uint64_t offset, size_t size, void *into,
                                   feedline_error *error);
/* Says that the range will soon be read. Does not block. */
void file_prefetch(feedline_file *file, uint64_t offset, uint64_t size);
/* As <feedline/plugin.h> has it. */
void file_expect_memory(feedline_file *file, uint64_t bytes);
void file_close(feedline_file *file); /* NULL is fine */

/* For a scan. The size from which a record at `offset` is better skipped than downloaded, since its bytes
 * would go to waste, or UINT64_MAX. While the scan is skipping, nothing is fetched but what it asks for. */
uint64_t file_least_skip(const feedline_file *file, uint64_t offset);
void file_set_skipping(feedline_file *file, bool is_skipping);

/* All of a file from `file_open`, which is not empty, until it is closed. One thread at a time may use such a
 * file. A remote one is first copied into the cache. Touch the bytes only within `mapped_read`. */
MUST_USE feedline_status file_map(feedline_file *file, const uint8_t **bytes, feedline_error *error);
/* After `file_map`. Page faults go unseen, so a reader now and then says where it is, for `storage_is_slow`.
 */
void file_map_probe(feedline_file *file, uint64_t offset);
void file_map_prefetch(feedline_file *file, uint64_t offset, uint64_t size);

/* For AUTO. */
static inline void file_cleanup(feedline_file **file)
{
    file_close(*file);
}
