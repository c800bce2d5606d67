#include "dispatcher/dispatcher.h"

#include <malloc.h>

#include "common/log.h"
#include "common/random.h"
#include "dispatcher/store.h"

enum {
    /* Changes that no reply depends on wait this long for others to share their commit. */
    LAZY_COMMIT_MS = 250,
    /* Waking this much later than planned means that the process itself was stopped. */
    PAUSE_MS = 500,
};

struct dispatcher {
    struct loop *loop;
    struct rpc_access *access;
    struct rpc_server *server;
    char *address;
    struct machine *machine;
    struct store *store;

    uint64_t clock_offset_ms; /* from the monotonic clock to the wall's at the start */
    struct loop_timer timer;
    uint64_t wake_ms, commit_ms, num_active;
    feedline_error disk_fault; /* of the last commit */
};

static uint64_t now(struct dispatcher *dispatcher)
{
    uint64_t now_ms = clock_ms() + dispatcher->clock_offset_ms;
    if (dispatcher->wake_ms != NEVER_MS && now_ms > dispatcher->wake_ms + PAUSE_MS) {
        machine_forgive(dispatcher->machine, now_ms - dispatcher->wake_ms);
        dispatcher->wake_ms = now_ms;
    }
    return now_ms;
}

static void on_call(void *context, struct rpc_ticket ticket, const void *request)
{
    struct dispatcher *dispatcher = context;
    machine_call(dispatcher->machine, now(dispatcher), ticket, request);
}

static void on_close(void *context, uint64_t link)
{
    struct dispatcher *dispatcher = context;
    machine_link_closed(dispatcher->machine, now(dispatcher), link);
}

/* Changes that the disk refuses stay in the outbox, and go with the next commit. */
static void commit(struct dispatcher *dispatcher, uint64_t now_ms)
{
    struct outbox *outbox = machine_outbox(dispatcher->machine);
    feedline_error *fault = &dispatcher->disk_fault;
    bool was_failing = fault->status != FEEDLINE_OK;
    fault->status = dispatcher->store ? store_commit(dispatcher->store, outbox->changes, fault) : FEEDLINE_OK;
    dispatcher->commit_ms = fault->status == FEEDLINE_OK ? NEVER_MS : now_ms + LAZY_COMMIT_MS;
    if (fault->status == FEEDLINE_OK)
        outbox_clear_changes(outbox);
    if (fault->status != FEEDLINE_OK && !was_failing)
        log_error("%s", fault->message);
    if (fault->status == FEEDLINE_OK && was_failing)
        log_info("the database can be written again");
}

static void send_reply(struct dispatcher *dispatcher, const struct reply *reply, bool is_stored)
{
    feedline_error error;
    if (reply->needs_commit && !is_stored)
        error_set(&error, FEEDLINE_IO, "%s", dispatcher->disk_fault.message);
    else if (!reply->message)
        error_set(&error, (feedline_status)reply->fault.status, "%s", reply->fault.message);
    if (reply->message && (is_stored || !reply->needs_commit))
        rpc_reply(dispatcher->server, reply->ticket, reply->message);
    else
        rpc_reply_error(dispatcher->server, reply->ticket, &error);
}

/* Runs after each batch of events, so that they share one pass of scheduling and one commit. */
static void settle(void *context)
{
    struct dispatcher *dispatcher = context;
    if (!dispatcher->server)
        return;
    uint64_t now_ms = now(dispatcher), wake_ms = machine_settle(dispatcher->machine, now_ms);
    struct outbox *outbox = machine_outbox(dispatcher->machine);

    bool is_awaited = false;
    VEC_EACH (reply, &outbox->replies)
        is_awaited |= reply->needs_commit && dispatcher->disk_fault.status == FEEDLINE_OK;
    if (outbox->changes)
        dispatcher->commit_ms = MIN(dispatcher->commit_ms, now_ms + LAZY_COMMIT_MS);
    if (outbox->changes && (is_awaited || now_ms >= dispatcher->commit_ms))
        commit(dispatcher, now_ms);

    VEC_EACH (reply, &outbox->replies)
        send_reply(dispatcher, reply, !outbox->changes);
    VEC_EACH (note, &outbox->notes)
        log_at(note->is_warning ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s", note->text);
    outbox_clear_replies(outbox);

    uint64_t num_active = machine_num_active_iterations(dispatcher->machine);
    if (dispatcher->num_active && !num_active)
        malloc_trim(0);
    dispatcher->num_active = num_active;
    dispatcher->wake_ms = wake_ms = MIN(wake_ms, dispatcher->commit_ms);
    loop_set_timer(dispatcher->loop, &dispatcher->timer,
                   wake_ms == NEVER_MS ? NEVER_MS : wake_ms - dispatcher->clock_offset_ms);
}

static void only_settle(void *context)
{
}

struct opening {
    struct dispatcher *dispatcher;
    struct rpc_server *server;
};

static void start_serving(void *context)
{
    const struct opening *opening = context;
#define LIST_CALL(number, NAME, request, reply) CALL_##NAME,
    static const enum call calls[] = {DISPATCHER_CALLS(LIST_CALL)};
    opening->dispatcher->server = opening->server;
    rpc_serve(opening->server, calls, COUNT_OF(calls),
              (struct rpc_service){opening->dispatcher, on_call, on_close});
    rpc_server_start(opening->server);
}

static void close_server(void *server)
{
    rpc_server_close(server);
}

static feedline_status start(struct dispatcher *dispatcher, const struct dispatcher_options *options,
                             feedline_error *error)
{
    TRY(rpc_access_load(options->access, &dispatcher->access, error));
    struct opening opening = {dispatcher};
    struct rpc_listen_options listen = {options->listen, dispatcher->access, options->insecure, "dispatcher"};
    TRY(rpc_listen(dispatcher->loop, &listen, &opening.server, error));
    if (options->database && store_open(options->database, STORE_OWN, dispatcher->machine, &dispatcher->store,
                                        error) != FEEDLINE_OK) {
        loop_call(dispatcher->loop, close_server, opening.server);
        return error->status;
    }
    dispatcher->address = address_format(rpc_server_address(opening.server));
    loop_call(dispatcher->loop, start_serving, &opening);
    return FEEDLINE_OK;
}

feedline_status dispatcher_start(const struct dispatcher_options *options, struct dispatcher **dispatcher,
                                 feedline_error *error)
{
    struct dispatcher *made = NEW(struct dispatcher);
    made->clock_offset_ms = clock_wall_ms() - clock_ms();
    made->wake_ms = made->commit_ms = NEVER_MS;
    made->timer = (struct loop_timer){.run = only_settle};
    made->machine = machine_new(&options->config, random_id(), now(made));
    made->loop = loop_start("dispatcher", settle, made);
    feedline_status status = start(made, options, error);
    *dispatcher = status == FEEDLINE_OK ? made : NULL;
    if (status != FEEDLINE_OK)
        dispatcher_stop(made);
    return status;
}

const char *dispatcher_address(const struct dispatcher *dispatcher)
{
    return dispatcher->address;
}

struct question {
    struct dispatcher *dispatcher;
    uint64_t num_active;
    json_t *state;
};

static void count_active(void *context)
{
    struct question *question = context;
    question->num_active = machine_num_active_iterations(question->dispatcher->machine);
}

uint64_t dispatcher_num_active_iterations(struct dispatcher *dispatcher)
{
    struct question question = {dispatcher};
    loop_call(dispatcher->loop, count_active, &question);
    return question.num_active;
}

static void export_state(void *context)
{
    struct question *question = context;
    settle(question->dispatcher);
    question->state = machine_export(question->dispatcher->machine, true);
}

json_t *dispatcher_export(struct dispatcher *dispatcher)
{
    struct question question = {dispatcher};
    loop_call(dispatcher->loop, export_state, &question);
    return question.state;
}

static void tell_status(void *context)
{
    struct question *question = context;
    settle(question->dispatcher); /* which tells the machine the time */
    question->state = machine_status(question->dispatcher->machine);
}

json_t *dispatcher_status(struct dispatcher *dispatcher)
{
    struct question question = {dispatcher};
    loop_call(dispatcher->loop, tell_status, &question);
    return question.state;
}

static void stop_serving(void *context)
{
    struct dispatcher *dispatcher = context;
    if (!dispatcher->server)
        return;
    rpc_server_close(dispatcher->server);
    dispatcher->server = NULL;
    loop_set_timer(dispatcher->loop, &dispatcher->timer, NEVER_MS);
    commit(dispatcher, 0);
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    loop_call(dispatcher->loop, stop_serving, dispatcher);
    loop_stop(dispatcher->loop);
    store_close(dispatcher->store);
    machine_free(dispatcher->machine);
    if (dispatcher->access)
        rpc_access_release(dispatcher->access);
    free(dispatcher->address);
    free(dispatcher);
}

feedline_status dispatcher_export_file(const char *database, const struct config *config, json_t **state,
                                       feedline_error *error)
{
    struct machine *machine = machine_new(config, 0, clock_wall_ms());
    struct store *store;
    feedline_status status = store_open(database, STORE_READ, machine, &store, error);
    *state = status == FEEDLINE_OK ? machine_export(machine, false) : NULL;
    store_close(store);
    machine_free(machine);
    return status;
}
