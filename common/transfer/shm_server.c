/* The worker's side of shm. Requests and small parts travel as on tcp; large parts are mapped. */
#include <unistd.h>
#include <uthash.h>

#include "common/base/random.h"
#include "common/transfer/builtins.h"
#include "common/transfer/mailbox.h"
#include "common/transfer/mapping.h"
#include "common/transfer/port.h"

struct shm_peer {
    uint64_t link;
    int mailbox;
    uint64_t cookie;
    struct mapping_table table;
    UT_hash_handle hh;
};

struct shm_server {
    struct port_server port;
    struct shm_peer *peers; /* by link */
};

static struct shm_peer *find_peer(const struct shm_server *server, uint64_t link)
{
    struct shm_peer *peer;
    HASH_FIND(hh, server->peers, &link, sizeof link, peer);
    return peer;
}

/* The file's place in the mail, which is MAIL_MOST_FILES if there is no room for it. */
static size_t enclose(struct mail *mail, int fd)
{
    size_t at = 0;
    while (at < mail->num_files && mail->files[at] != fd)
        at++;
    if (at == mail->num_files && at < MAIL_MOST_FILES)
        mail->files[mail->num_files++] = fd;
    return at;
}

static mapped_part_list choose_mapped(const feedline_parcel *parcel, struct mail *mail)
{
    mapped_part_list mapped = {0};
    for (size_t i = 0; i < parcel->num_parts; i++) {
        const feedline_part *part = &parcel->parts[i];
        size_t file = part_is_worth_mapping(part) ? enclose(mail, part->fd) : MAIL_MOST_FILES;
        if (file < MAIL_MOST_FILES)
            VEC_PUSH(&mapped, (struct mapped_part){
                                  .part = i, .file = file, .offset = part->fd_offset, .size = part->size});
    }
    return mapped;
}

/* The parts that are not mapped. A copy, since a mapping may end before its reply has been sent. */
static feedline_status copy_the_rest(const feedline_parcel *parcel, mapped_part_list mapped,
                                     feedline_parcel **rest, feedline_error *error)
{
    AUTO(free_pointer) feedline_part *parts = xmemdup(parcel->parts, parcel->num_parts * sizeof *parts);
    VEC_EACH (each, &mapped)
        parts[each->part].size = 0;
    TRY(parcel_create(parts, parcel->num_parts, rest, error));
    for (size_t i = 0; i < parcel->num_parts; i++)
        if (parts[i].size)
            memcpy((*rest)->parts[i].data, parts[i].data, parts[i].size);
    return FEEDLINE_OK;
}

/* Takes the parcel if it returns true. */
static bool send_mapped(struct shm_peer *peer, const struct port_fetch *fetch)
{
    feedline_parcel *parcel = fetch->parcel;
    struct mail mail = {.label.cookie = peer->cookie};
    AUTO(vec_cleanup) mapped_part_list mapped = choose_mapped(parcel, &mail);
    feedline_parcel *rest;
    feedline_error error;
    if (mapped.count == 0 || copy_the_rest(parcel, mapped, &rest, &error) != FEEDLINE_OK)
        return false;
    mail.label.mapping = random_id();
    if (!mail_send(peer->mailbox, &mail)) {
        rest->release(rest);
        return false;
    }
    struct map_element_reply reply = {
        .header = {parcel->header, parcel->header_size}, .mapping = mail.label.mapping, .mapped = mapped};
    rpc_reply_parts(fetch->server->rpc, fetch->ticket, &reply, rest);
    mapping_table_add(&peer->table, mail.label.mapping, parcel);
    return true;
}

static void reply(void *context)
{
    AUTO(free_pointer) struct port_fetch *fetch = context;
    struct shm_peer *peer = find_peer((struct shm_server *)fetch->server, fetch->ticket.link);
    if (peer && send_mapped(peer, fetch))
        return;
    struct map_element_reply message = {.header = {fetch->parcel->header, fetch->parcel->header_size}};
    rpc_reply_parts(fetch->server->rpc, fetch->ticket, &message, fetch->parcel);
}

static feedline_status meet(struct shm_server *server, uint64_t link,
                            const struct map_element_request *request, feedline_error *error)
{
    if (find_peer(server, link))
        return FEEDLINE_OK;
    int mailbox;
    TRY(mailbox_connect(request->mailbox, &mailbox, error));
    struct shm_peer *peer = NEW(struct shm_peer);
    *peer = (struct shm_peer){.link = link, .mailbox = mailbox, .cookie = request->cookie};
    HASH_ADD(hh, server->peers, link, sizeof link, peer);
    return FEEDLINE_OK;
}

static void map_element(struct shm_server *server, struct rpc_ticket ticket,
                        const struct map_element_request *request)
{
    feedline_error error;
    if (meet(server, ticket.link, request, &error) != FEEDLINE_OK) {
        rpc_reply_error(server->port.rpc, ticket, &error);
        return;
    }
    struct port_fetch *fetch = NEW(struct port_fetch);
    *fetch = (struct port_fetch){.server = &server->port,
                                 .ticket = ticket,
                                 .loop = rpc_server_loop(server->port.rpc),
                                 .finish = reply};
    port_fetch(fetch, request->request);
}

static void return_element(struct shm_server *server, struct rpc_ticket ticket,
                           const struct return_element_request *request)
{
    struct shm_peer *peer = find_peer(server, ticket.link);
    if (peer)
        mapping_table_end(&peer->table, request->mapping, request->reusable);
    rpc_reply(server->port.rpc, ticket, &(struct empty){});
}

static void on_call(void *server, struct rpc_ticket ticket, const void *request)
{
    if (ticket.call == CALL_MAP_ELEMENT)
        map_element(server, ticket, request);
    else
        return_element(server, ticket, request);
}

static void on_close(void *context, uint64_t link)
{
    struct shm_server *server = context;
    struct shm_peer *peer = find_peer(server, link);
    if (!peer)
        return;
    HASH_DEL(server->peers, peer);
    mapping_table_abandon_all(&peer->table);
    close(peer->mailbox);
    free(peer);
}

static feedline_status create(const feedline_server_options *options, void **created, feedline_error *error)
{
    static const enum call calls[] = {CALL_MAP_ELEMENT, CALL_RETURN_ELEMENT};
    AUTO(free_pointer) char *host = mailbox_host();
    AUTO(free_pointer) char *suffix = xformat("/%s", host);
    struct shm_server *server = *created = NEW(struct shm_server);
    port_server_init(&server->port, options, suffix, calls, COUNT_OF(calls),
                     (struct rpc_service){.on_call = on_call, .on_close = on_close});
    return FEEDLINE_OK;
}

static void close_peers(void *context)
{
    struct shm_server *server = context;
    while (server->peers)
        on_close(server, server->peers->link);
}

static void stop(void *self)
{
    struct shm_server *server = self;
    port_server_stop(server);
    loop_call(rpc_server_loop(server->port.rpc), close_peers, server);
}

static void abandon_mappings(void *context)
{
    const struct shm_server *server = context;
    for (struct shm_peer *peer = server->peers; peer; peer = peer->hh.next)
        mapping_table_abandon_all(&peer->table);
}

static void give_away(void *self)
{
    struct shm_server *server = self;
    loop_call(rpc_server_loop(server->port.rpc), abandon_mappings, server);
}

const feedline_transfer_server shm_server = {
    .name = "shm",
    .create = create,
    .start = port_server_start,
    .address = port_server_address,
    .stop = stop,
    .destroy = port_server_destroy,
    .give_away = give_away,
};
