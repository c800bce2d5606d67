/* Tasks: which workers take part in an iteration, and which of them a client has found unreachable.
 * `machine->tasks` owns them. */
#pragma once

#include "dispatcher/machine/entities/iteration.h"
#include "dispatcher/machine/entities/worker.h"

struct task_key {
    uint64_t iteration_id, worker_id;
};

struct task {
    uint64_t id;
    struct task_key key;
    struct iteration *iteration;
    struct worker *worker;
    char *removed; /* why a client cannot use it, or NULL */
    uint64_t removed_until_ms, removals;
    uint64_t peers_as_of; /* the table's `num_changes` when its worker was last told of the others */
    bool is_reported;     /* in the heartbeat that is being read */
    struct task *iteration_prev, *iteration_next, *worker_prev, *worker_next;
    UT_hash_handle hh;
};

struct task_row task_to_row(const struct task *task);
void task_save(struct machine *machine, const struct task *task);
struct task *task_find(const struct machine *machine, const struct iteration *iteration,
                       const struct worker *worker);
void task_set_removed(struct task *task, const char *why);
MUST_USE bool restore_tasks(struct machine *machine, const struct task_row *row);
struct task *task_ensure(struct machine *machine, struct iteration *iteration, struct worker *worker);
void task_end(struct machine *machine, struct task *task);
