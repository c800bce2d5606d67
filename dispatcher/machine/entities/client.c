#include "dispatcher/machine/entities/client.h"

#include <inttypes.h>

/* One that is alive tries to connect several times a second, so it needs only a part of that timeout. */
enum { REJOIN_SHARE = 5 };

struct client *client_find(const struct machine *machine, uint64_t id)
{
    struct client *client;
    HASH_FIND_ID(machine->clients->by_id, id, client);
    return client;
}

void client_renew(struct machine *machine, struct client *client)
{
    client->deadline_ms = client->row.keep_alive_ms ? machine->now_ms + client->row.keep_alive_ms : NEVER_MS;
    wake_at(machine, client->deadline_ms);
}

static void refuse_unknown(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    refuse(machine, ticket, FEEDLINE_NOT_FOUND,
           "there is no client %016" PRIx64 ": it may have been reaped, or the dispatcher may have restarted",
           id);
}

struct client *client_calling(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    struct client *client = client_find(machine, id);
    if (client)
        client_renew(machine, client);
    else
        refuse_unknown(machine, ticket, id);
    return client;
}

struct client *client_add(struct machine *machine, const struct client_row *row, struct iteration *iteration)
{
    struct client *client = NEW(struct client);
    client->row = *row;
    client->iteration = iteration;
    client->sequence = row->joined;
    HASH_ADD(hh, machine->clients->by_id, row.id, sizeof row->id, client);
    HASH_ADD(by_token, machine->clients->by_token, row.token, sizeof row->token, client);
    DL_APPEND(iteration->clients, client);
    iteration->num_clients++;
    client_renew(machine, client);
    return client;
}

void client_note_cut_off(const struct machine *machine, const struct client *client)
{
    client->iteration->job->rejoin_by_ms = machine->now_ms + machine->config.worker_timeout_ms / REJOIN_SHARE;
}

bool restore_clients(struct machine *machine, const struct client_row *row)
{
    struct iteration *iteration = iteration_find(machine, row->iteration_id);
    if (!iteration || row->keep_alive_ms > LONGEST_KEEP_ALIVE_MS)
        return false;
    client_note_cut_off(machine, client_add(machine, row, iteration));
    return true;
}

void client_changed(struct machine *machine, struct client *client)
{
    if (!client->link)
        return;
    client->version++;
    QUEUE_ADD(machine->clients->changed, client, changed_prev, changed_next);
    QUEUE_ADD(machine->clients->with_room, client, room_prev, room_next);
}

void clients_changed(struct machine *machine, struct iteration *iteration)
{
    struct client *client;
    DL_FOREACH (iteration->clients, client)
        client_changed(machine, client);
}

void job_clients_changed(struct machine *machine, struct job *job)
{
    struct iteration *iteration;
    DL_FOREACH (job->active, iteration)
        clients_changed(machine, iteration);
}

bool job_has_connected_client(const struct job *job)
{
    const struct iteration *iteration;
    const struct client *client;
    DL_FOREACH (job->active, iteration)
        DL_FOREACH (iteration->clients, client)
            if (client->link)
                return true;
    return false;
}

void client_end_heartbeat(struct machine *machine, struct client *client)
{
    if (client->heartbeat.link)
        answer(machine, client->heartbeat, NULL);
    client->heartbeat = (struct rpc_ticket){0};
}

void client_refuse_heartbeat(struct machine *machine, struct rpc_ticket heartbeat)
{
    answer(machine, heartbeat, &(struct client_view){.version = 1, .joined = 0});
}

void client_set_link(struct machine *machine, struct client *client, uint64_t link)
{
    client_end_heartbeat(machine, client);
    if (client->link)
        HASH_DELETE(by_link, machine->clients->by_link, client);
    client->link = link;
    if (link)
        HASH_ADD(by_link, machine->clients->by_link, link, sizeof link, client);
    QUEUE_REMOVE(machine->clients->changed, client, changed_prev, changed_next);
    QUEUE_REMOVE(machine->clients->with_room, client, room_prev, room_next);
    QUEUE_REMOVE(machine->clients->awaiting_worker, client, awaiting_prev, awaiting_next);
}

void client_free(struct machine *machine, struct client *client)
{
    DL_DELETE(client->iteration->clients, client);
    client->iteration->num_clients--;
    HASH_DEL(machine->clients->by_id, client);
    HASH_DELETE(by_token, machine->clients->by_token, client);
    VEC_FREE(&client->pending);
    VEC_FREE(&client->cursor.marks);
    free(client);
}
