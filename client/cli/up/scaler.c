#include "client/cli/up/scaler.h"

#include "common/base/thread.h"
#include "common/rpc/rpc.h"

enum { SILENCE_MS = 5000 };

struct scaler {
    struct scaler_options options;
    struct rpc_access *access;
    struct loop *loop;
    struct rpc_channel *channel;
    uint64_t surplus_since_ms, most_since; /* while it runs more than are wanted */

    pthread_mutex_t lock; /* over the rest */
    bool is_asking, has_answer;
    uint64_t wanted, running;
};

static void on_status(void *context, const struct rpc_result *result)
{
    struct scaler *scaler = context;
    const struct export_reply *reply = result->reply;
    json_auto_t *status = result->error ? NULL : json_loads(reply->state, 0, NULL);
    LOCK(&scaler->lock);
    scaler->is_asking = false;
    scaler->has_answer = status != NULL;
    scaler->wanted = (uint64_t)json_integer_at(status, "workers_wanted");
    scaler->running = (uint64_t)json_integer_at(status, "workers_running");
}

static void ask(void *context)
{
    struct scaler *scaler = context;
    rpc_call(scaler->channel, CALL_GET_STATUS, &(struct empty){}, on_status, scaler);
}

feedline_status scaler_start(const struct scaler_options *options, struct scaler **scaler,
                             feedline_error *error)
{
    struct scaler *made = NEW(struct scaler);
    made->options = *options;
    made->loop = loop_start("scaler", NULL, NULL);
    pthread_mutex_init(&made->lock, NULL);
    feedline_status status = rpc_access_load(options->access, &made->access, error);
    struct rpc_channel_options channel = {.address = options->dispatcher,
                                          .access = made->access,
                                          .role = "dispatcher",
                                          .silence_ms = SILENCE_MS};
    if (status == FEEDLINE_OK)
        status = rpc_channel_open(made->loop, &channel, &made->channel, error);
    *scaler = status == FEEDLINE_OK ? made : NULL;
    if (status != FEEDLINE_OK)
        scaler_stop(made);
    return status;
}

uint64_t scaler_choose(struct scaler *scaler, uint64_t current)
{
    LOCK(&scaler->lock);
    if (!scaler->is_asking)
        loop_post(scaler->loop, ask, scaler);
    scaler->is_asking = true;
    if (!scaler->has_answer)
        return current;
    scaler->has_answer = false;

    /* Workers that others have started count towards the number. */
    uint64_t foreign = scaler->running - MIN(scaler->running, current), now_ms = clock_ms();
    uint64_t wanted = scaler->wanted - MIN(scaler->wanted, foreign);
    wanted = MIN(MAX(wanted, scaler->options.least), scaler->options.most);
    if (wanted >= current) {
        scaler->surplus_since_ms = 0;
        return MIN(wanted, MAX(2 * MIN(current, scaler->running), MAX(current, 1)));
    }
    scaler->most_since = scaler->surplus_since_ms ? MAX(scaler->most_since, wanted) : wanted;
    scaler->surplus_since_ms = scaler->surplus_since_ms ?: now_ms;
    if (now_ms - scaler->surplus_since_ms < scaler->options.patience_ms)
        return current;
    scaler->surplus_since_ms = 0;
    return scaler->most_since;
}

static void close_channel(void *channel)
{
    rpc_channel_close(channel);
}

void scaler_stop(struct scaler *scaler)
{
    if (!scaler)
        return;
    if (scaler->channel)
        loop_call(scaler->loop, close_channel, scaler->channel);
    loop_stop(scaler->loop);
    rpc_access_release(scaler->access);
    pthread_mutex_destroy(&scaler->lock);
    free(scaler);
}
