/* A cluster in one thread, on a clock of its own. The dispatcher's state machine and store, the clients'
 * logic and the wire codec are the real ones; the network, the workers and the faults are made up from a
 * seed, so any run can be had again. */
#pragma once

#include "client/reading/reading.h"
#include "common/base/random.h"
#include "common/order/mix_schedule.h"
#include "common/order/order.h"
#include "dispatcher/machine/machine.h"

enum { MOST_WORKERS = 8, WORKER_TIMEOUT_MS = 2000, RETENTION_MS = 40000 };
enum { MOST_TOKENS = 32, MIX_PARTS = 3 };

typedef VEC(uint64_t) value_vec;

/* Files, and a pipeline over them. */
struct data {
    struct job_facts facts;
    struct shard_counts counts;
    bool needs_scans;
    bool has_long_records;               /* a few have up to MOST_TOKENS, where the others have up to 2 */
    uint64_t row_length;                 /* if each window's tokens are packed; else 0, and each is a row */
    uint64_t usual_batch;                /* if workers cut the batches, or 0 */
    const struct mix_schedule *schedule; /* if it is a mix: that of the job at hand */
    uint64_t seed, length, position_ns, row_bytes;
    uint64_t scan_ms; /* if its scans are slow, or 0 */
    uint64_t bad;     /* a position that no worker can compute, or UNKNOWN */
    uint64_t giant;   /* a position so large that a split which goes on past it is given up, or UNKNOWN */
};

struct world {
    uint64_t seed, now_ms;
    bool traces;
    struct random random;
    struct data data;
    const char *database; /* or NULL: see disk.c */

    uint64_t calm_ms;    /* from when nothing goes wrong */
    bool has_rival;      /* it may yet come */
    bool may_lose_state; /* of a client, or the database: all that lets a pool repeat an element */
    uint64_t worker_deaths;
    bool has_sick_workers; /* but never the first */
    bool was_left_to_sick; /* a listing or a digest has failed, with no sound worker at hand */
};

extern struct world world;

/* ---- world.c ---- */

typedef void action(void *subject, uint64_t detail);
void after(uint64_t delay_ms, action *act, void *subject, uint64_t detail);
/* Runs the next event. False if there is none. */
bool world_step(void);
/* Zeroed, and freed with the world, so that a late event may still look at it. */
void *world_alloc(size_t size);
struct arena *world_arena(void);
void world_clear(void);

uint64_t between(uint64_t least, uint64_t most);
bool one_in(uint64_t n);
/* As `one_in`, but never once the world is calm. */
bool mishap(uint64_t n);
#define ANY_OF(...) ((uint64_t[]){__VA_ARGS__}[between(0, COUNT_OF(((uint64_t[]){__VA_ARGS__})) - 1)])

PRINTF(1, 2) void trace(const char *format, ...);
__attribute__((noreturn)) PRINTF(1, 2) void violate(const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violate(__VA_ARGS__))

/* ---- data.c ---- */

#define BADNESS "the record is bad"

/* What a split comes to. A token's name is its record's times MOST_TOKENS, plus its number there. */
struct split_rows {
    value_vec values;    /* each row's first token */
    value_vec origins;   /* each row's window, after the split's start */
    value_vec tokens;    /* row after row, with NO_TOKEN for padding */
    u64_list batch_ends; /* if workers cut the batches */
};

#define NO_TOKEN UINT64_MAX

void data_invent(struct data *data, bool is_mix);
uint64_t data_tokens(const struct data *data, uint64_t record);
struct split_rows data_compute(const struct data *data, uint64_t epoch, struct split split);
void split_rows_free(struct split_rows *rows);
/* What a worker reports of a split that it has computed, or given up. */
struct split_report data_measure(const struct data *data, uint64_t epoch, struct split split);

/* ---- parcels.c ---- */

feedline_parcel *parcel_for(const struct data *data, const struct fetch *fetch);
/* A block without rows, that ends in this fault. */
feedline_parcel *parcel_of_fault(struct fault fault);

/* ---- network.c ---- */

/* A process that talks to the dispatcher. Nothing reaches it while it is frozen, or once it is dead. */
struct peer {
    const char *name;
    bool is_dead;
    uint64_t frozen_until_ms;
    struct link *link;
    void (*on_reply)(struct peer *peer, struct call_tag tag, const void *reply, const feedline_error *error);
};

void peer_call(struct peer *peer, struct call_tag tag, const void *request);
void peer_cut_off(struct peer *peer);
/* False, having put the event off or dropped it, if the peer cannot act now. */
bool peer_is_awake(const struct peer *peer, action *act, void *subject, uint64_t detail);
void network_answer(struct rpc_ticket ticket, const void *reply, const feedline_error *error);
void network_drop_all(void);
void network_clear(void);

/* ---- disk.c ---- */

/* Each restores the rows to a new machine. Only the first may then commit. */
void disk_open(struct machine *machine);
void disk_read(struct machine *machine);
void disk_commit(const struct change *changes);
void disk_close(bool is_lost);

/* ---- service.c: the dispatcher ---- */

void service_start(void *unused, uint64_t detail);
void service_crash(bool loses_database);
void service_fill_disk(uint64_t for_ms);
bool service_is_up(void);
void service_call(struct rpc_ticket ticket, const void *request);
void service_link_closed(uint64_t link);
bool service_has_reclaimed(void);
/* Requires that nothing is left of any job, in memory or on disk. */
void service_check_reclaimed(void);
void service_stop(void);

/* ---- workers.c ---- */

#define SICKNESS "the data is not mounted"

void worker_start(void *unused, uint64_t detail);
/* Does one of them some harm. */
void workers_disturb(void);
/* Later, and exactly once, calls `deliver` with a parcel or with an error. */
void workers_fetch(uint64_t worker_id, const struct fetch *fetch, const struct mix_schedule *schedule,
                   feedline_delivery *deliver, void *context);
uint64_t workers_threads(void);
bool workers_have_tasks(void);
void workers_clear(void);

/* ---- trainers.c ---- */

struct trainer_plan {
    const struct data *data;
    bool is_pool, is_greedy;
    uint64_t batch; /* 0 for no `batch` */
    uint64_t rank, world_size, epochs, take;
    feedline_tail tail;
    const char *checkpoint;
    const char *source; /* if it is a mix, which may differ from the checkpoint's */
};

struct handed {
    uint64_t epoch, first, count; /* in the trainer's values */
};

struct trainer {
    struct peer peer;
    struct trainer_plan plan;
    struct reading *reading;
    const struct mix_schedule *schedule; /* of the pipeline that it registered last */
    uint64_t step_ms, wake_ms, first_epoch, epoch;
    uint64_t asked_ms, longest_wait_ms; /* the latter is what it is promised, or 0 */
    bool is_leaving;

    value_vec values, tokens; /* as in `split_rows`, without the padding */
    bool was_told_of_padding;
    VEC(struct handed) elements;
    char *checkpoint; /* from when it stopped, or from its last element if it has saved one since */
    feedline_error failure;
};

struct trainer *trainer_start(struct trainer_plan plan);
void trainers_disturb(void);
/* How long any but the greedy may wait: those that are in the middle of an epoch, and the others. */
void trainers_limit_waits(uint64_t running_ms, uint64_t others_ms);
void trainers_clear(void);

/* ---- scenarios.c ---- */

/* Each runs trainers to their end, and checks what they got. False if a fair failure cut it short. */
bool run_ranks(void);
bool run_pool(void);
/* Checks the ranks of a run that began at the start. */
void check_one_run(struct trainer *const *ranks);
/* False if workers died so often that a split was blamed for it, or if only sick ones were at hand. */
bool run_to_the_end(struct trainer *const *trainers, size_t count);

/* ---- rival.c ---- */

/* Before anything runs, since it may change the world's data. */
void rival_invent(void);
/* Does nothing if the world has no rival, or it has come. */
void rival_start(void *unused, uint64_t detail);
void rival_note_job(const struct job_request *request, uint64_t job_id);
const struct data *data_of_job(uint64_t job_id);
/* As a scenario does. */
bool rival_finish(void);
void rival_clear(void);

/* ---- mixes.c ---- */

/* Adds what a worker finds out about the parts. */
void mix_report(const struct chore *chore, struct findings *findings);
const char *mix_invent_source(void);
const struct mix_schedule *mix_schedule_of(const char *pipeline);
/* A scenario, as above. */
bool run_remixes(void);
