/* What stands in for the transfers between workers and clients. */
#include <uthash.h>

#include "tests/bench/crowd/crowd.h"

struct block {
    struct block_name name;
    bool is_finished;
    struct client *reader;
    UT_hash_handle hh;
};

static struct block *blocks;

static struct block *ensure_block(const struct block_name *name)
{
    struct block *block;
    HASH_FIND(hh, blocks, name, sizeof *name, block);
    if (!block) {
        block = NEW(struct block);
        block->name = *name;
        HASH_ADD(hh, blocks, name, sizeof *name, block);
    }
    return block;
}

void block_finish(const struct block_name *name)
{
    struct block *block = ensure_block(name);
    block->is_finished = true;
    if (block->reader)
        client_wake(block->reader);
}

void block_drop(const struct block_name *name)
{
    struct block *block = ensure_block(name);
    HASH_DEL(blocks, block);
    free(block);
}

bool block_fetch(const struct block_name *name, struct client *client)
{
    struct block *block = ensure_block(name);
    block->reader = client;
    return block->is_finished;
}
