/* The blocks that a worker holds, within its memory. It promises nothing that it cannot keep by computing:
 * asked for a block that it lacks, whether never leased or since evicted, it makes it. The loop's thread
 * owns them. */
#pragma once

#include "worker/blocks/incoming_fetch.h"
#include "worker/blocks/tasks.h"
#include "worker/compute/executor.h"

/* Set the first three, and zero the rest. */
struct held_blocks {
    const struct worker_context *worker;
    struct local_tasks *tasks;
    struct executor *executor;

    struct held_block *by_name;
    struct held_block *unserved, *sending, *served; /* those that are computed, the longest untouched first */
    struct loop_timer timer;                        /* set while any are sending */
    uint64_t held_bytes, expected_bytes;
    uint64_t huge_bytes; /* of those that are held */
    uint64_t num_computed, num_evicted;

    struct worker_update news; /* of leased blocks, for the dispatcher: only its lists */
    struct arena news_arena;
};

void held_blocks_lease(struct held_blocks *blocks, const struct lease *lease);
/* The dispatcher has forgotten its leases. */
void held_blocks_unlease(struct held_blocks *blocks);
/* Takes the request. */
void held_blocks_fetch(struct held_blocks *blocks, struct local_task *task, struct incoming_fetch *request);

void held_blocks_drop(struct held_blocks *blocks, const struct block_name *name);
void held_blocks_drop_task(struct held_blocks *blocks, const struct local_task *task);
/* Adds to the news the splits that have now run past their timeouts. */
void held_blocks_report_overdue(struct held_blocks *blocks);
/* Evicts what exceeds the budget, and what nobody has touched for `idle_ms`. */
void held_blocks_evict(struct held_blocks *blocks, uint64_t idle_ms);
/* What huge records take or have reserved, as samples and in blocks. */
uint64_t held_blocks_huge_bytes(const struct held_blocks *blocks);
/* Whether blocks that clients are about to fetch fill the budget. */
bool held_blocks_fill_memory(const struct held_blocks *blocks);

void held_blocks_clear_news(struct held_blocks *blocks);
/* Once every task has ended. */
void held_blocks_free(struct held_blocks *blocks);
