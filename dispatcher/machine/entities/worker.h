/* Workers, found by id, link or address, and which of them are ready for work. The table owns them. */
#pragma once

#include "dispatcher/machine/parts/usage.h"

/* An isolated one is alive, but is trying what killed two others, and gets nothing else. */
enum worker_state { WORKER_ALIVE, WORKER_ISOLATED, WORKER_DRAINING, WORKER_LOST };

struct worker {
    struct worker_info info;
    struct arena arena; /* of `info` */
    enum worker_state state;
    uint64_t since_ms, deadline_ms;
    uint64_t link; /* none if it is lost, or has not called since a restart */

    struct rpc_ticket heartbeat, get_split; /* the calls being held */
    uint64_t answer_by_ms;
    id_list ended; /* iterations that it has yet to be told of */
    struct get_split_reply news;
    uint64_t drop_by_ms; /* when the drops among its news go out alone, or 0 */

    struct capacity capacity;
    uint64_t num_running;
    struct worker_time usage;
    struct split_lease *split_leases; /* work/live_split.c's */
    struct chore_lease *chore_leases; /* work/chores.c's */
    struct task *tasks;               /* task.c's */

    struct worker *ready_prev, *ready_next, *changed_prev, *changed_next;
    UT_hash_handle hh, by_reach; /* the second by its link or, if it has none, by its address */
};

struct worker_table {
    struct worker *by_id, *by_link, *unlinked_by_address; /* several may have one link or one address */
    struct worker *ready, *changed;
    uint64_t threads;                             /* of the workers that can take work */
    uint64_t least_memory, num_with_least_memory; /* among them */
    uint64_t num_changes;                         /* to which of them may compute a job */
};

struct worker_row worker_to_row(struct machine *machine, const struct worker *worker);
struct worker *worker_find(const struct machine *machine, uint64_t id);
MUST_USE bool restore_workers(struct machine *machine, const struct worker_row *row);
bool worker_takes_work(const struct worker *worker);
/* Its capacity or its news changed. */
void worker_changed(struct machine *machine, struct worker *worker);
void worker_set_state(struct machine *machine, struct worker *worker, enum worker_state state, uint64_t link);
/* Takes a new worker into the table, or brings a known one up to date. */
struct worker *worker_register(struct machine *machine, const struct worker_info *info, uint64_t link);
/* A ready worker has been given a split or a chore, and goes to the back of the queue. */
void worker_occupy(struct machine *machine, struct worker *worker, bool isolate);
void worker_end_isolation(struct worker *worker);
void worker_clear_news(struct worker *worker);
void worker_refuse_unregistered(struct machine *machine, struct rpc_ticket ticket);
void worker_free(struct machine *machine, struct worker *worker);
/* Also deletes its row. */
void worker_erase(struct machine *machine, struct worker *worker);
/* Puts off its timeout. */
void worker_renew(struct machine *machine, struct worker *worker);
/* The registered worker that made this call. Else it refuses the call, and returns NULL. */
struct worker *worker_calling(struct machine *machine, struct rpc_ticket ticket, uint64_t id);
