/* Clients, found by id, token or link, and the queues in which they wait for the scheduler and for a view.
 * The table owns them. */
#pragma once

#include "dispatcher/machine/entities/iteration.h"

#define LONGEST_KEEP_ALIVE_MS ((uint64_t)1 << 48)

/* A split that a client has been given, and has yet to fetch. */
struct pending_split {
    struct live_split *live;
    uint64_t serial, from, skip;
};

struct client {
    struct client_row row;
    struct iteration *iteration;
    uint64_t deadline_ms, sequence;
    uint64_t link; /* none while it is cut off, and waits for no splits */

    struct rpc_ticket heartbeat; /* the call being held */
    uint64_t answer_by_ms, version, known_version, marks_from;

    uint64_t loader, origin, prefetch;
    struct epoch_cursor cursor;
    VEC(struct pending_split) pending; /* work/live_split.c's */
    uint64_t stalled;
    bool wants_length;
    uint64_t known_findings;
    struct progress progress;

    struct claim *claims; /* work/pool.c's, by serial */
    uint64_t wanted;
    uint64_t stream_turn; /* when it was last dealt a range of a stream */

    struct client *prev, *next, *room_prev, *room_next, *awaiting_prev, *awaiting_next, *changed_prev,
        *changed_next;
    UT_hash_handle hh, by_token, by_link;
};

struct client_table {
    struct client *by_id, *by_token, *by_link; /* several may have one link */
    struct client *with_room;                  /* may have room for another split */
    struct client *awaiting_worker;            /* have, and wait for a worker */
    struct client *changed;
};

struct client *client_find(const struct machine *machine, uint64_t id);
void client_renew(struct machine *machine, struct client *client);
/* The client that made this call, with its keep-alive renewed. Else it refuses the call, and returns NULL. */
struct client *client_calling(struct machine *machine, struct rpc_ticket ticket, uint64_t id);
struct client *client_add(struct machine *machine, const struct client_row *row, struct iteration *iteration);
void client_note_cut_off(const struct machine *machine, const struct client *client);
MUST_USE bool restore_clients(struct machine *machine, const struct client_row *row);
/* Its view has changed, and it may have room for more. */
void client_changed(struct machine *machine, struct client *client);
void clients_changed(struct machine *machine, struct iteration *iteration);
void job_clients_changed(struct machine *machine, struct job *job);
bool job_has_connected_client(const struct job *job);
/* Answers the one that is held, if any, with no news. */
void client_end_heartbeat(struct machine *machine, struct client *client);
/* Answers that the caller must join again. */
void client_refuse_heartbeat(struct machine *machine, struct rpc_ticket heartbeat);
void client_set_link(struct machine *machine, struct client *client, uint64_t link);
/* It must be cut off, and hold nothing. */
void client_free(struct machine *machine, struct client *client);
