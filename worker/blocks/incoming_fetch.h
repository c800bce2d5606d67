/* A client's fetch, from its arrival to its answer. Each function that answers also frees it. One thread has
 * it at a time. */
#pragma once

#include "worker/compute/executor.h"
#include "worker/output/built_block.h"

struct incoming_fetch {
    struct fetch fetch;
    struct arena arena;
    const struct worker_context *worker;
    feedline_delivery *deliver;
    void *context;
    bool moves_rows; /* out of their block */
    uint64_t
        calls_before; /* for a stream: that its cursor had begun, whose news of the shard's tip is stale */
    struct incoming_fetch *prev, *next;
};

/* Answers with those rows of the block that `rows` asks for. */
void incoming_fetch_serve(struct incoming_fetch *request, struct built_block *built,
                          const struct fetch *rows);
/* The same for its own rows, from the loop. If they must be copied together, another thread does that. */
void incoming_fetch_gather(struct incoming_fetch *request, struct built_block *built,
                           struct executor *executor);
/* If the client has no room for its rows, tells it how much they need, and returns true. */
bool incoming_fetch_withhold(struct incoming_fetch *request, const struct built_block *built);
void incoming_fetch_fail(struct incoming_fetch *request, const feedline_error *error);
/* Tells the client to try again. */
void incoming_fetch_defer(struct incoming_fetch *request, const char *why);

/* Takes the first out of a list. NULL if it is empty. */
struct incoming_fetch *incoming_fetch_pop(struct incoming_fetch **list);
