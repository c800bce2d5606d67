/* The loaders that a job has had, by rank. Runs have no ids, so this is how a late rank of a run that has
 * begun is told from the first rank of a new one: the late rank has had fewer loaders than another. */
#pragma once

#include "common/base/memory.h"
#include "dispatcher/machine/core/collections.h"

struct roster_entry {
    uint64_t loader, rank;
    UT_hash_handle hh;
};

/* Ready when zeroed. */
struct roster {
    struct roster_entry *by_loader;
    VEC(uint64_t) counts; /* for each rank */
    uint64_t most;
};

bool roster_has(const struct roster *roster, uint64_t loader);
/* Does nothing if it has the loader. */
void roster_add(struct roster *roster, uint64_t loader, uint64_t rank);
/* How many loaders have had this rank. */
uint64_t roster_count(const struct roster *roster, uint64_t rank);
void roster_free(struct roster *roster);
