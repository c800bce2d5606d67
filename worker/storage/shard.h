/* Shards: files with their records found. Any thread may call, and may block. */
#pragma once

#include "worker/storage/compression/detect.h"
#include "worker/storage/identity.h"
#include "worker/storage/remote/scan_room.h"

struct shard {
    feedline_file *file; /* unpacked */
    uint64_t count, num_readable;
    /* Why the file's end cannot be read, or NULL. `count` then has one more record, which stands for that. */
    const char *damage;
    const void *index;
    size_t index_size;
    const char *notes; /* from `index_note`: texts end to end, and then an empty one */
    bool is_renumbered;
    struct file_identity identity; /* of the file that was indexed */
};

/* What storage may assume of a source. Zeroed, it is nothing. */
struct scan_traits {
    struct plain_format format;
    bool reads_all; /* knowing it saves a round trip; any other scan shows it by reading on */
};

struct shard_request {
    const struct file_info *info;
    const feedline_source *source;
    void *state;         /* the source's */
    const char *holder;  /* a worker that has scanned it, or NULL */
    bool only_if_light;  /* give up with FEEDLINE_END, rather than unpack the file */
    bool accepts_damage; /* else a shard with `damage` is an error */
    struct scan_traits traits;
    struct scan_backlog backlog;
};

/* Takes the index from memory, from the disk cache or from the holder, or else scans the file, once
 * however many threads ask. Opening a recently used shard again is cheap. */
MUST_USE feedline_status shard_open(struct storage *storage, const struct shard_request *request,
                                    struct shard **shard, feedline_error *error);
void shard_close(struct shard *shard); /* NULL is fine */

/* The open shard whose index has this key, or NULL. `stored` is the index as the cache would hold it, and
 * lives until `shard_close`. */
struct shard *shard_peek(struct storage *storage, storage_key key, struct blob *stored);
