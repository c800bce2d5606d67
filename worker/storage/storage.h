/* Where sources' bytes come from: local files and URLs, confined by `--allow`, with a bounded cache on disk.
 * This header starts and stops it all; list.h, file.h and shard.h use it. Any thread may call, and calls may
 * block. Errors name the file.
 *
 * A file that has vanished is FEEDLINE_NOT_FOUND, one that has changed is FEEDLINE_MISMATCH, and
 * FEEDLINE_IO is what remains after retries. None is ever FEEDLINE_BAD_RECORD. */
#pragma once

#include <feedline/plugin.h>

#include "worker/storage/base/allow.h"
#include "worker/storage/base/descriptors.h"
#include "worker/storage/cache/kept.h"
#include "worker/storage/remote/peers.h"
#include "worker/storage/stores/registry.h"

/* Hears of `file_expect_memory`. */
struct memory_watcher {
    void (*expect)(void *context, uint64_t bytes_before, uint64_t bytes); /* or NULL */
    void *context;
};

/* The modules in the folders below. Each is given those that it needs, and none sees this struct. */
struct storage {
    struct activity activity;
    struct allow allow;
    struct lru *descriptors, *shards;
    struct local *local;
    struct cache *cache;
    struct stores stores;
    struct cache_peers *peers;
    struct chunks *chunks;
    struct memory_chunks *memory_chunks;
    struct kept_ranges *kept_ranges;
    struct fetch_queue *fetches;
    uint64_t tidied_ms;
    struct mapping_budget mapped;
    struct memory_watcher watcher;
    struct {
        struct kept in_memory;
        uint64_t memory_room;
        atomic_bool is_uncached;   /* the cache has refused the latest */
        _Atomic uint64_t swept_ms; /* when mappings last had to make room */
    } derived;
};

struct storage_options {
    const char *const *allow; /* ends with NULL; NULL or empty allows everything */
    const char *cache_dir;    /* NULL: feedline, in the user's cache folder */
    uint64_t cache_size;      /* 0: the default */
    uint64_t memory;    /* the most of the cache that is mapped at once; half as much may stand in for it */
    peer_ask *ask_peer; /* NULL if there are no other workers */
    void *context;
    struct memory_watcher watcher;
};

MUST_USE feedline_status storage_start(const struct storage_options *options, struct storage **storage,
                                       feedline_error *error);
/* Makes slow calls in progress, such as scans and downloads, and all later ones fail soon. */
void storage_cancel(struct storage *storage);
/* One thread calls it whenever a job ends. It closes idle files, which would keep their space on the disk
 * even once deleted, and forgets the indexes that have not been used lately. */
void storage_tidy(struct storage *storage);
/* Whether anything is still being fetched ahead, which may call `ask_peer`. */
bool storage_is_fetching(struct storage *storage);
/* Equal for those on a host that were given the same cache. */
uint64_t storage_cache_id(const struct storage *storage);
/* Whether it holds downloads for other workers, which it may do without a job of its own. */
bool storage_keeps_for_peers(struct storage *storage);
/* Whether reading has lately had to wait for a disk or a network, so that prefetching pays. */
bool storage_is_slow(const struct storage *storage);
/* Closes all that is kept open only for speed. The worker calls it when its last job and fetch have ended. */
void storage_rest(struct storage *storage);
void storage_stop(struct storage *storage);

/* Fails unless `--allow` lets the worker write at this local path, which need not exist yet. */
MUST_USE feedline_status storage_check_write(struct storage *storage, const char *path,
                                             feedline_error *error);

/* A local folder inside `--allow`, for openat(2). The caller closes it. */
MUST_USE feedline_status storage_open_folder(struct storage *storage, const char *path, int *fd,
                                             feedline_error *error);
