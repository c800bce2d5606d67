/* A crowd of workers and clients for a real dispatcher. Each has a socket of its own and makes the calls
 * that the real program would, but computing is a timer and fetching is a look in a table.
 *
 * Everything here belongs to the one loop, and lives until the process exits. */
#pragma once

#include "common/rpc/rpc.h"

/* Batches of photos: heavy and slow enough that each is a split of its own. */
enum { SAMPLE_BYTES = 150000, SAMPLE_NS = 400000 };

struct crowd {
    uint64_t workers, clients, jobs, past_jobs, rate;
    double seconds;

    struct loop *loop;
    struct rpc_channel_options dispatcher;
    const char *dataset_id;

    _Atomic uint64_t num_connected, num_past_jobs, num_fed;
    uint64_t splits;
    u64_list call_waits_ns, lease_waits_ns;
};

extern struct crowd crowd;

struct client;

/* main.c. Any failure ends the run. */
struct rpc_channel *crowd_connect(void);
const void *crowd_reply(const struct rpc_result *result);

/* blocks.c */
void block_finish(const struct block_name *name);
void block_drop(const struct block_name *name);
/* Whether the block is finished. If not, the client is woken once it is. */
bool block_fetch(const struct block_name *name, struct client *client);

/* workers.c */
void worker_start(void *unused);

/* clients.c */
void client_start(void *unused);
void client_wake(struct client *client);
