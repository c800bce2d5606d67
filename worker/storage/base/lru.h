/* Things that are costly to make and shared between threads, such as descriptors and indexes. Each is made
 * once however many threads ask, and is kept after its last use while a budget lasts: the least recently used
 * goes first. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <uthash.h>

#include "common/base/error.h"
#include "worker/storage/base/key.h"

/* The first member of what it holds. */
struct lru_entry {
    storage_key key;
    size_t weight; /* its share of the budget; `fill` may change it from 1 */

    struct lru *lru;
    void (*clear)(struct lru_entry *entry);
    UT_hash_handle hh;
    struct lru_entry *prev, *next; /* among the idle */
    unsigned users;
    bool forgotten, stale;
    pthread_mutex_t filling;
    atomic_bool filled;
};

/* Sets up the rest of a zeroed entry, and may block. On failure it leaves nothing to clear. */
typedef feedline_status lru_fill(struct lru_entry *entry, void *context, feedline_error *error);

struct lru_kind {
    size_t entry_size;
    lru_fill *fill;
    void (*clear)(struct lru_entry *entry);
};

struct lru *lru_create(size_t budget);
void lru_destroy(struct lru *lru); /* once every entry has been given back */

MUST_USE feedline_status lru_take(struct lru *lru, storage_key key, const struct lru_kind *kind,
                                  void *context, struct lru_entry **entry, feedline_error *error);
/* Takes an entry only if that needs no wait; else NULL. */
struct lru_entry *lru_peek(struct lru *lru, storage_key key);
/* For one that the caller has taken. */
struct lru_entry *lru_take_again(struct lru_entry *entry);
void lru_give_back(struct lru_entry *entry);

/* Says that a taken entry has gone bad: whoever asks for its key next fills a new one. */
void lru_forget(struct lru_entry *entry);

/* Clears every entry that is not in use. */
void lru_drop_idle(struct lru *lru);
/* Clears those that have not been used since the last call of this. */
void lru_drop_stale(struct lru *lru);
