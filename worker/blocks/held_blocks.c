#include "worker/blocks/held_blocks.h"

#include <utlist.h>

#include "common/base/limits.h"
#include "common/base/state.h"
#include "worker/blocks/sent_rows.h"
#include "worker/compute/split_work.h"
#include "worker/output/rows_parcel.h"

/* A block that has waited this long for its client makes way for others. */
enum { STALE_MS = 3000 };
/* Evicting a block frees nothing while it is on its way, but a client that has stopped must not hold it. */
enum { SENDING_CHECK_MS = 5, LONGEST_SENDING_MS = 20000 };

/* Counted for each block, which also bounds how many there are. */
#define BLOCK_OVERHEAD_BYTES (64 * KIB)

enum held_state { HELD_COMPUTING, HELD_CANCELLED, HELD_UNSERVED, HELD_SENDING, HELD_SERVED };

#define FETCHED (STATE_BIT(HELD_SENDING) | STATE_BIT(HELD_SERVED))

static const struct state_rule held_states[] = {
    [HELD_COMPUTING] = {.name = "computing", .next = STATE_BIT(HELD_CANCELLED) | STATE_BIT(HELD_UNSERVED)},
    [HELD_CANCELLED] = {.name = "cancelled"}, /* dropped, but its work is still out */
    [HELD_UNSERVED] = {.name = "unserved", .next = FETCHED},
    [HELD_SENDING] = {.name = "sending", .next = STATE_BIT(HELD_SERVED)}, /* other fetches wait */
    [HELD_SERVED] = {.name = "served", .next = FETCHED},
};

struct held_block {
    struct block_name name;
    struct held_blocks *blocks;
    struct local_task *task; /* unless it is cancelled */
    enum held_state state;
    bool leased;
    struct split_work split;
    uint64_t bytes, huge_bytes, touched_ms;
    unsigned references; /* to what is built, before the latest fetch took its own */
    uint64_t timeout_ms; /* as leased, and 0 once it has been reported */
    struct incoming_fetch *requests;
    struct sent_rows sent;          /* if it is huge */
    struct held_block *prev, *next; /* in its state's list */
    UT_hash_handle hh;
};

static struct held_block **list_of(struct held_blocks *blocks, const struct held_block *block)
{
    if (block->state == HELD_SENDING)
        return &blocks->sending;
    return block->state == HELD_SERVED ? &blocks->served : &blocks->unserved;
}

static void touch(struct held_blocks *blocks, struct held_block *block, enum held_state state)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a computed block is always in its list
    DL_DELETE(*list_of(blocks, block), block);
    if (state != block->state)
        STATE_MOVE(&block->state, held_states, state);
    block->touched_ms = blocks->tasks->last_use_ms = clock_ms();
    DL_APPEND(*list_of(blocks, block), block);
}

static void check_sending(void *context);

static void watch_sending(struct held_blocks *blocks)
{
    if (!blocks->sending || blocks->timer.slot)
        return;
    blocks->timer = (struct loop_timer){.run = check_sending, .context = blocks};
    loop_set_timer(blocks->worker->loop, &blocks->timer, clock_ms() + SENDING_CHECK_MS);
}

static enum sending choose_sending(struct held_block *block, const struct fetch *fetch)
{
    const struct built_block *built = block->split.built;
    if (!built->is_huge)
        return SEND_ROWS;
    /* Only one that is over the budget, which is sure to be evicted once it has been served. */
    bool should_move = block->bytes > block->blocks->worker->info.memory && rows_parcel_copies(fetch);
    return sent_rows_add(&block->sent, built->block.rows, fetch, should_move);
}

static void serve(struct held_blocks *blocks, struct held_block *block)
{
    while (block->requests && (block->state == HELD_UNSERVED || block->state == HELD_SERVED)) {
        struct incoming_fetch *request = incoming_fetch_pop(&block->requests);
        if (incoming_fetch_withhold(request, block->split.built))
            continue;
        enum sending sending = choose_sending(block, &request->fetch);
        if (sending == ROWS_ARE_GONE) {
            incoming_fetch_defer(request, "its rows must be computed again");
            continue;
        }
        /* Each rank gets a copy of its rows, and all the copies at once would double a huge block. */
        enum held_state fetched = block->split.built->is_huge ? HELD_SENDING : HELD_SERVED;
        touch(blocks, block, request->fetch.all_rows || request->fetch.ranges.count ? fetched : block->state);
        block->references = block->split.built->references;
        request->moves_rows = sending == MOVE_ROWS;
        incoming_fetch_gather(request, block->split.built, blocks->executor);
    }
    watch_sending(blocks);
}

/* A transfer may release a parcel from any thread, even after the loop has stopped. So it is not asked to
 * tell the loop. */
static void check_sending(void *context)
{
    struct held_blocks *blocks = context;
    struct held_block *block, *following;
    DL_FOREACH_SAFE (blocks->sending, block, following)
        if (block->split.built->references <= block->references ||
            clock_ms() - block->touched_ms >= (block->requests ? STALE_MS : LONGEST_SENDING_MS)) {
            touch(blocks, block, HELD_SERVED);
            serve(blocks, block);
        }
    held_blocks_evict(blocks, NEVER_MS);
    watch_sending(blocks);
}

static void free_block(struct held_block *block)
{
    built_block_release(block->split.built);
    reservation_settle(&block->split.reservation, 0);
    free(block->sent.is_sent);
    free(block);
}

static void drop(struct held_blocks *blocks, struct held_block *block, const char *why)
{
    while (block->requests)
        incoming_fetch_defer(incoming_fetch_pop(&block->requests), why);
    HASH_DEL(blocks->by_name, block);
    block->task->num_blocks--;
    if (block->state == HELD_COMPUTING) {
        STATE_MOVE(&block->state, held_states, HELD_CANCELLED);
        blocks->expected_bytes -= block->bytes;
        executor_cancel(&block->split.work);
        return;
    }
    blocks->held_bytes -= block->bytes;
    blocks->huge_bytes -= block->huge_bytes;
    DL_DELETE(*list_of(blocks, block), block);
    free_block(block);
}

static void report(struct held_blocks *blocks, struct held_block *block)
{
    const struct built_block *built = block->split.built;
    struct split_report made = block->split.outgrown;
    made.block = block->name;
    made.elapsed_ns = built ? block->split.elapsed_ns : 0;
    block->split.elapsed_ns = 0;
    /* One that a fetch began may be leased still, and would be fetched in vain for ever. */
    if (!block->leased && !made.outgrown_after)
        return;
    made.fault.status = built ? built->outcome.fault.status : FEEDLINE_UNAVAILABLE;
    if (built) {
        made.rows = built->outcome.rows;
        made.skipped = built->outcome.skipped;
        made.columns = built->block.num_columns;
        made.bytes = block_size(&built->block);
    }
    if (made.elapsed_ns) {
        message_copy(&split_cost_type, &built->cost, &blocks->news_arena, &made.cost);
        made.cost.queued_ns = block->split.queued_ns;
    }
    VEC_PUSH(&blocks->news.finished, made);
}

static void finish(struct job_work *work)
{
    struct held_block *block = CONTAINER_OF(work, struct held_block, split.work);
    struct held_blocks *blocks = block->blocks;
    if (block->state == HELD_CANCELLED) {
        free_block(block);
        return;
    }
    STATE_MOVE(&block->state, held_states, HELD_UNSERVED);
    DL_APPEND(blocks->unserved, block);
    blocks->expected_bytes -= block->bytes;
    block->bytes = block->split.built ? block->split.built->bytes + BLOCK_OVERHEAD_BYTES : 0;
    blocks->held_bytes += block->bytes;
    report(blocks, block);
    if (!block->split.built) {
        drop(blocks, block, work->error.message);
        return;
    }
    block->huge_bytes = block->split.built->is_huge ? block->bytes : 0;
    blocks->huge_bytes += block->huge_bytes;
    reservation_settle(&block->split.reservation, block->huge_bytes);
    blocks->num_computed++;
    block->task->block_bytes = block->bytes;
    block->touched_ms = blocks->tasks->last_use_ms = clock_ms();
    serve(blocks, block);
    held_blocks_evict(blocks, NEVER_MS);
}

static struct held_block *find(const struct held_blocks *blocks, const struct block_name *name)
{
    struct held_block *block;
    HASH_FIND(hh, blocks->by_name, name, sizeof *name, block);
    return block;
}

static struct held_block *ensure(struct held_blocks *blocks, struct local_task *task,
                                 const struct split *split)
{
    struct block_name name = {
        .iteration_id = task->info.iteration_id, .start = split->start, .count = split->count};
    struct held_block *block = find(blocks, &name);
    if (block)
        return block;
    block = NEW(struct held_block);
    block->name = name;
    block->blocks = blocks;
    block->task = task;
    block->bytes = task->block_bytes;
    block->split.work.finish = finish;
    HASH_ADD(hh, blocks->by_name, name, sizeof name, block);
    task->num_blocks++;
    blocks->expected_bytes += block->bytes;
    held_blocks_evict(blocks, NEVER_MS);
    split_work_start(&block->split, blocks->executor, &task->info, split);
    return block;
}

void held_blocks_lease(struct held_blocks *blocks, const struct lease *lease)
{
    struct local_task *task = task_ensure(blocks->tasks, &lease->task);
    job_note_lease(task->job, lease);
    struct held_block *block = ensure(blocks, task, &lease->split);
    block->leased = true;
    block->timeout_ms = lease->timeout_ms;
    if (block->state != HELD_COMPUTING)
        report(blocks, block);
}

void held_blocks_fetch(struct held_blocks *blocks, struct local_task *task, struct incoming_fetch *request)
{
    struct held_block *block = ensure(blocks, task, &request->fetch.split);
    DL_APPEND(block->requests, request);
    serve(blocks, block);
}

void held_blocks_drop(struct held_blocks *blocks, const struct block_name *name)
{
    struct held_block *block = find(blocks, name);
    if (block)
        drop(blocks, block, "the split is no longer leased to it");
}

void held_blocks_drop_task(struct held_blocks *blocks, const struct local_task *task)
{
    struct held_block *block, *following;
    HASH_ITER (hh, blocks->by_name, block, following)
        if (block->task == task)
            drop(blocks, block, "its task has ended");
}

void held_blocks_unlease(struct held_blocks *blocks)
{
    for (struct held_block *block = blocks->by_name; block; block = block->hh.next)
        block->leased = false;
}

void held_blocks_report_overdue(struct held_blocks *blocks)
{
    for (struct held_block *block = blocks->by_name; block; block = block->hh.next) {
        uint64_t started_ns = block->state == HELD_COMPUTING && block->leased ? block->split.started_ns : 0;
        if (!started_ns || !block->timeout_ms || (clock_ns() - started_ns) / 1000000 < block->timeout_ms)
            continue;
        block->timeout_ms = 0;
        VEC_PUSH(&blocks->news.overdue, block->name);
    }
}

static void evict(struct held_blocks *blocks, struct held_block *block)
{
    if (block->leased)
        VEC_PUSH(&blocks->news.evicted, block->name);
    blocks->num_evicted++;
    drop(blocks, block, "it was evicted");
}

static bool is_over_budget(const struct held_blocks *blocks)
{
    const struct executor *executor = blocks->executor;
    return blocks->held_bytes + blocks->expected_bytes + executor->decoding_bytes +
               executor->reservations.expected_bytes >
           executor->worker->info.memory;
}

uint64_t held_blocks_huge_bytes(const struct held_blocks *blocks)
{
    return blocks->executor->reservations.expected_bytes + blocks->huge_bytes;
}

/* Keeps those of a list that fit, the oldest first. Returns the room that they leave. */
static uint64_t keep_within(struct held_blocks *blocks, struct held_block *list, uint64_t room)
{
    struct held_block *block, *following;
    DL_FOREACH_SAFE (list, block, following) {
        if (block->split.built->is_huge)
            continue;
        if (block->bytes <= room)
            room -= block->bytes;
        else
            evict(blocks, block);
    }
    return room;
}

/* A worker may have twice its memory in all. For huge records to stay within that, even blocks that clients
 * are about to fetch must go. Returns the room that is left for idle buffers. */
static uint64_t make_way_for_huge(struct held_blocks *blocks)
{
    uint64_t huge = held_blocks_huge_bytes(blocks), memory = blocks->worker->info.memory;
    if (!huge)
        return UINT64_MAX;
    uint64_t ceiling = memory + memory / 2, room = MAX(ceiling - MIN(huge, ceiling), memory / 8);
    room = keep_within(blocks, blocks->unserved, room);
    return keep_within(blocks, blocks->served, room);
}

void held_blocks_evict(struct held_blocks *blocks, uint64_t idle_ms)
{
    uint64_t now_ms = clock_ms(), memory = blocks->worker->info.memory;
    while (blocks->served && (is_over_budget(blocks) || now_ms - blocks->served->touched_ms >= idle_ms))
        evict(blocks, blocks->served);
    while (blocks->unserved && now_ms - blocks->unserved->touched_ms >= idle_ms)
        evict(blocks, blocks->unserved);

    /* The newest of the stale blocks are the furthest ahead of their clients. */
    struct held_block *block = blocks->unserved ? blocks->unserved->prev : NULL;
    while (block && is_over_budget(blocks)) {
        struct held_block *older = block == blocks->unserved ? NULL : block->prev;
        if (now_ms - block->touched_ms >= STALE_MS)
            evict(blocks, block);
        block = older;
    }
    uint64_t room = make_way_for_huge(blocks);
    buffer_set_idle_limit(MIN(MAX(memory - MIN(blocks->held_bytes, memory), memory / 4), room));
}

bool held_blocks_fill_memory(const struct held_blocks *blocks)
{
    uint64_t reserved = blocks->executor->reservations.expected_bytes, now_ms = clock_ms();
    uint64_t bytes = MAX(blocks->expected_bytes, reserved);
    const struct held_block *block;
    DL_FOREACH (blocks->sending, block)
        bytes += block->bytes;
    DL_FOREACH (blocks->unserved, block)
        bytes += now_ms - block->touched_ms < STALE_MS ? block->bytes : 0;
    return bytes >= blocks->worker->info.memory;
}

void held_blocks_clear_news(struct held_blocks *blocks)
{
    blocks->news.finished.count = blocks->news.evicted.count = blocks->news.overdue.count = 0;
    arena_reset(&blocks->news_arena);
}

void held_blocks_free(struct held_blocks *blocks)
{
    VEC_FREE(&blocks->news.finished);
    VEC_FREE(&blocks->news.evicted);
    VEC_FREE(&blocks->news.overdue);
    arena_free(&blocks->news_arena);
}
