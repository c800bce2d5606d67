/* Jobs, found by id or by what requests for them have in common. While one is open it can be joined, and
 * its list of files is pinned. The table owns them. */
#pragma once

#include "dispatcher/machine/entities/dataset.h"
#include "dispatcher/machine/parts/job_plan.h"
#include "dispatcher/machine/parts/roster.h"
#include "dispatcher/machine/parts/sick_workers.h"
#include "dispatcher/machine/parts/usage.h"

/* How long a job without an iteration waits for its first, or for its next. */
enum { JOB_LINGER_MS = 10000 };

/* A closed one remains only while its iterations are listed. */
enum job_state { JOB_NEW, JOB_JOINED, JOB_CLOSED };

struct job {
    uint64_t id;
    enum job_state state;
    struct dataset *dataset;
    struct job_request settings;
    const char *key;    /* what requests for it have in common */
    struct arena arena; /* of the settings, the key, the fault and the former report */
    uint64_t created_ms, used_ms, finished_epochs;
    struct roster roster;
    uint64_t rejoin_by_ms; /* until then, a client that was cut off may well be back */
    struct job_plan plan;
    struct fault fault;        /* from planning, or from the first scan that failed */
    bool has_bad_data;         /* a client has left for a fault in it */
    struct blob former_report; /* of a pool that is listed again within an epoch: the plan that it had */
    struct job_usage usage;
    sick_worker_vec sick; /* work/second_opinion.c's */

    struct iteration *active, *kept; /* these four are iteration.c's */
    uint64_t num_listed, num_kept;
    struct live_chore *chores;              /* these three are work/chores.c's */
    uint64_t num_scanning, longest_scan_ms; /* the first counts leases */
    uint64_t wanted_ms;                     /* when it last needed a worker, for a split or a chore */
    uint64_t num_running;                   /* work/live_split.c's */
    struct {                                /* work/sizing.c's */
        double position_ns, position_bytes, split_ms;
        uint64_t largest_count; /* of the splits measured */
        uint64_t safe_count;    /* unless 0, a bound on splits, since one has outgrown its estimate */
        uint64_t columns;
    } cost;

    struct job *older; /* the next open job of its key */
    struct job *open_prev, *open_next, *chores_prev, *chores_next;
    UT_hash_handle hh, by_key;
};

struct job_table {
    struct job *by_id, *by_key; /* of each key, the newest that is open */
    struct job *open, *wanting_chores;
};

bool job_is_open(const struct job *job);
bool job_is_planned(const struct job *job);
void job_note_joined(struct job *job);
/* The number of positions in an epoch, or UNKNOWN. */
uint64_t job_length(const struct job *job);
/* Queues it for a chore, or takes it out of the queue, after a change to its plan. */
void job_review_needs(struct machine *machine, struct job *job);
struct job_row job_to_row(struct machine *machine, const struct job *job);
struct job *job_find(const struct machine *machine, uint64_t id);
/* The open one that a call names. Else it refuses the call, and returns NULL. */
struct job *job_called(struct machine *machine, struct rpc_ticket ticket, uint64_t id);
/* What requests for one job have in common. */
const char *job_key(const struct dataset *dataset, const struct job_request *settings, struct arena *arena);
/* The newest that is open, or NULL. */
struct job *job_with_key(const struct machine *machine, const char *key);
/* It can no longer be joined, and forgets its plan. It must have no chores. */
void job_shut(struct machine *machine, struct job *job);
struct job *job_start(struct machine *machine, struct dataset *dataset, const struct job_request *settings);
MUST_USE bool restore_jobs(struct machine *machine, const struct job_row *row);
void job_admit(struct machine *machine, struct job *job, uint64_t loader, uint64_t rank);
MUST_USE bool restore_loaders(struct machine *machine, const struct loader_row *row);
/* Stores it or, if it is closed and has no iterations, frees it. */
void job_save(struct machine *machine, struct job *job);
bool job_keeps_stream_place(const struct job *job);
