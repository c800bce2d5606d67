#include "worker/storage/base/lru.h"

#include <utlist.h>

#include "common/base/memory.h"
#include "common/base/thread.h"

/* A shuffled read takes an entry for every record on every thread, which one lock would not bear. */
enum { NUM_STRIPES = 32 };

struct stripe {
    pthread_mutex_t mutex;
    struct lru_entry *by_key;
    struct lru_entry *idle; /* least recently used first */
    char apart[CACHE_LINE_BYTES];
};

struct lru {
    struct stripe stripes[NUM_STRIPES];
    size_t budget;
    atomic_size_t weight;
};

struct lru *lru_create(size_t budget)
{
    struct lru *lru = NEW(struct lru);
    lru->budget = budget;
    for (size_t i = 0; i < NUM_STRIPES; i++)
        pthread_mutex_init(&lru->stripes[i].mutex, NULL);
    return lru;
}

void lru_destroy(struct lru *lru)
{
    lru_drop_idle(lru);
    free(lru);
}

static struct stripe *stripe_of(struct lru *lru, storage_key key)
{
    return &lru->stripes[key.high64 % NUM_STRIPES];
}

static struct lru_entry *find(struct stripe *stripe, storage_key key)
{
    struct lru_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, stripe->by_key, &key, sizeof key, (unsigned)key.low64, entry);
    return entry;
}

struct lru_entry *lru_peek(struct lru *lru, storage_key key)
{
    struct stripe *stripe = stripe_of(lru, key);
    LOCK(&stripe->mutex);
    struct lru_entry *entry = find(stripe, key);
    if (!entry || !entry->filled)
        return NULL;
    if (entry->users++ == 0)
        DL_DELETE(stripe->idle, entry);
    return entry;
}

static struct lru_entry *find_or_add(struct lru *lru, storage_key key, const struct lru_kind *kind)
{
    struct stripe *stripe = stripe_of(lru, key);
    LOCK(&stripe->mutex);
    struct lru_entry *entry = find(stripe, key);
    if (!entry) {
        entry = xcalloc(1, kind->entry_size);
        entry->key = key;
        entry->weight = 1;
        entry->lru = lru;
        entry->clear = kind->clear;
        pthread_mutex_init(&entry->filling, NULL);
        HASH_ADD_BYHASHVALUE(hh, stripe->by_key, key, sizeof key, (unsigned)key.low64, entry);
    } else if (entry->users == 0) {
        DL_DELETE(stripe->idle, entry);
    }
    entry->users++;
    return entry;
}

static feedline_status fill_once(struct lru_entry *entry, lru_fill *fill, void *context,
                                 feedline_error *error)
{
    LOCK(&entry->filling);
    if (!entry->filled) {
        TRY(fill(entry, context, error));
        entry->lru->weight += entry->weight;
        entry->filled = true;
    }
    return FEEDLINE_OK;
}

feedline_status lru_take(struct lru *lru, storage_key key, const struct lru_kind *kind, void *context,
                         struct lru_entry **entry, feedline_error *error)
{
    struct lru_entry *found = find_or_add(lru, key, kind);
    feedline_status status = found->filled ? FEEDLINE_OK : fill_once(found, kind->fill, context, error);
    if (status == FEEDLINE_OK)
        *entry = found;
    else
        lru_give_back(found);
    return status;
}

struct lru_entry *lru_take_again(struct lru_entry *entry)
{
    LOCK(&stripe_of(entry->lru, entry->key)->mutex);
    entry->users++;
    return entry;
}

static void unlist(struct stripe *stripe, struct lru_entry *entry)
{
    if (!entry->forgotten)
        HASH_DELETE(hh, stripe->by_key, entry); // NOLINT(clang-analyzer-core.NullDereference): not empty
    entry->forgotten = true;
}

void lru_forget(struct lru_entry *entry)
{
    struct stripe *stripe = stripe_of(entry->lru, entry->key);
    LOCK(&stripe->mutex);
    unlist(stripe, entry);
}

/* Moves an idle entry to a list that is cleared once the stripe is unlocked. */
static void retire(struct stripe *stripe, struct lru_entry *entry, struct lru_entry **retired)
{
    DL_DELETE(stripe->idle, entry); // NOLINT(clang-analyzer-core.NullDereference): it is in the list
    unlist(stripe, entry);
    if (entry->filled)
        entry->lru->weight -= entry->weight;
    LL_PREPEND(*retired, entry);
}

static void clear_all(struct lru_entry *retired)
{
    for (struct lru_entry *entry = retired, *next; entry; entry = next) {
        next = entry->next;
        if (entry->filled)
            entry->clear(entry);
        pthread_mutex_destroy(&entry->filling);
        free(entry);
    }
}

void lru_give_back(struct lru_entry *entry)
{
    struct lru *lru = entry->lru;
    struct stripe *stripe = stripe_of(lru, entry->key);
    struct lru_entry *retired = NULL;
    pthread_mutex_lock(&stripe->mutex);
    if (--entry->users == 0) {
        entry->stale = false;
        DL_APPEND(stripe->idle, entry);
        if (!entry->filled || entry->forgotten)
            retire(stripe, entry, &retired);
        while (stripe->idle && lru->weight > lru->budget)
            retire(stripe, stripe->idle, &retired);
    }
    pthread_mutex_unlock(&stripe->mutex);
    clear_all(retired);
}

void lru_drop_idle(struct lru *lru)
{
    struct lru_entry *retired = NULL;
    for (struct stripe *stripe = lru->stripes; stripe < lru->stripes + NUM_STRIPES; stripe++) {
        LOCK(&stripe->mutex);
        while (stripe->idle)
            retire(stripe, stripe->idle, &retired);
    }
    clear_all(retired);
}

void lru_drop_stale(struct lru *lru)
{
    struct lru_entry *retired = NULL, *entry;
    for (struct stripe *stripe = lru->stripes; stripe < lru->stripes + NUM_STRIPES; stripe++) {
        LOCK(&stripe->mutex);
        while (stripe->idle && stripe->idle->stale)
            retire(stripe, stripe->idle, &retired);
        DL_FOREACH (stripe->idle, entry)
            entry->stale = true;
    }
    clear_all(retired);
}
