#include "client/loader/driver.h"

#include "common/base/state.h"
#include "common/base/url_secrets.h"
#include "common/data/buffer.h"

enum {
    DISPATCHER_SILENCE_MS = 10000,
    /* For the dispatcher to hear of a close. In a pool, elements repeat if it does not. */
    LEAVING_MS = 500,
    POOL_LEAVING_MS = 5000,
};

static const struct state_rule states[] = {
    [DRIVER_IDLE] = {.name = "idle", .next = STATE_BIT(DRIVER_CONNECTED) | STATE_BIT(DRIVER_CLOSED)},
    [DRIVER_CONNECTED] = {.name = "connected", .next = STATE_BIT(DRIVER_CLOSED)},
    [DRIVER_CLOSED] = {.name = "closed"},
};

static void warn(void *context, const char *message)
{
    const struct loader_settings *settings = ((struct loader_driver *)context)->settings;
    AUTO(free_pointer) char *shown = xstrdup(message);
    url_hide_secrets(shown);
    settings->warn(settings->warn_context, shown);
}

struct pending_call {
    struct loader_driver *driver;
    struct call_tag tag;
};

static void on_reply(void *context, const struct rpc_result *result)
{
    AUTO(free_pointer) struct pending_call *call = context;
    struct loader_driver *driver = call->driver;
    LOCK(&driver->lock);
    if (driver->state != DRIVER_CLOSED)
        reading_reply(driver->reading, clock_ms(), call->tag, result->reply, result->error);
    driver->has_events = true;
}

static void send_call(void *context, struct call_tag tag, const void *request)
{
    struct loader_driver *driver = context;
    struct pending_call call = {.driver = driver, .tag = tag};
    rpc_call(driver->dispatcher, tag.call, request, on_reply, xmemdup(&call, sizeof call));
}

static void on_fetched(void *context, struct call_tag tag, struct received_block *received,
                       const feedline_error *error)
{
    struct loader_driver *driver = context;
    LOCK(&driver->lock);
    reading_fetched(driver->reading, clock_ms(), tag, received, error);
    driver->has_events = true;
}

static void send_fetch(void *context, struct call_tag tag, const struct fetch *fetch)
{
    fetcher_fetch(((struct loader_driver *)context)->fetcher, tag, fetch);
}

static void on_wake(void *context)
{
    ((struct loader_driver *)context)->has_events = true;
}

static void advance(struct loader_driver *driver)
{
    LOCK(&driver->lock);
    feedline_stats stats;
    meter_read(&driver->meter, &stats);
    reading_stats(driver->reading, &stats);
    reading_set_progress(driver->reading, &stats);
    driver->is_woken = false;
    loop_set_timer(driver->loop, &driver->timer, reading_advance(driver->reading, clock_ms()));
}

static void after_tasks(void *context)
{
    struct loader_driver *driver = context;
    if (!driver->has_events || driver->state == DRIVER_CLOSED)
        return;
    driver->has_events = false;
    advance(driver);
    pthread_cond_broadcast(&driver->changed);
    fetcher_prune(driver->fetcher);
    buffer_trim(BUFFER_SPARE_MS);
}

static void disconnect(void *context)
{
    struct loader_driver *driver = context;
    STATE_MOVE(&driver->state, states, DRIVER_CLOSED);
    loop_set_timer(driver->loop, &driver->timer, NEVER_MS);
    if (driver->dispatcher)
        rpc_channel_close(driver->dispatcher);
    if (driver->fetcher)
        fetcher_close(driver->fetcher);
}

static char *worker_name(void *context, uint64_t worker_id)
{
    return fetcher_worker_name(((struct loader_driver *)context)->fetcher, worker_id);
}

void driver_init(struct loader_driver *driver, struct loader_settings *settings)
{
    driver->settings = settings;
    buffer_add_budget(settings->reading.prefetch);
    driver->timer = (struct loop_timer){.run = on_wake, .context = driver};
    pthread_mutex_init(&driver->lock, NULL);
    thread_condition_init(&driver->changed);
    struct reading_io io = {
        .context = driver, .call = send_call, .fetch = send_fetch, .warn = warn, .worker_name = worker_name};
    driver->reading = reading_new(&settings->reading, &settings->pipeline, io);
}

feedline_status driver_connect(struct loader_driver *driver, feedline_error *error)
{
    if (driver->state != DRIVER_IDLE)
        return FEEDLINE_OK;
    TRY(rpc_check_process(error));
    const struct loader_settings *settings = driver->settings;
    driver->loop = driver->loop ?: loop_start("feedline", after_tasks, driver);
    struct rpc_channel_options channel = {.address = settings->reading.dispatcher,
                                          .access = settings->access,
                                          .role = "dispatcher",
                                          .silence_ms = DISPATCHER_SILENCE_MS};
    TRY(rpc_channel_open(driver->loop, &channel, &driver->dispatcher, error));
    driver->fetcher = fetcher_new(&(struct fetcher_options){
        .link = {.loop = driver->loop,
                 .access = settings->access,
                 .transfer = settings->transfer,
                 .compression = settings->compression},
        .dispatcher = driver->dispatcher,
        .context = driver,
        .deliver = on_fetched,
        .warn = warn,
    });
    STATE_MOVE(&driver->state, states, DRIVER_CONNECTED);
    return FEEDLINE_OK;
}

void driver_wake(struct loader_driver *driver)
{
    if (driver->is_woken || driver->state != DRIVER_CONNECTED || !reading_needs_advance(driver->reading))
        return;
    driver->is_woken = true;
    loop_post(driver->loop, on_wake, driver);
}

static void leave(struct loader_driver *driver)
{
    LOCK(&driver->lock);
    uint64_t deadline_ms = clock_ms() + (driver->settings->reading.job.pool ? POOL_LEAVING_MS : LEAVING_MS);
    reading_leave(driver->reading);
    driver_wake(driver);
    while (!reading_has_left(driver->reading) && thread_wait(&driver->changed, &driver->lock, deadline_ms))
        ;
}

void driver_close(struct loader_driver *driver)
{
    if (driver->state == DRIVER_CONNECTED)
        leave(driver);
    if (driver->loop) {
        loop_call(driver->loop, disconnect, driver);
        loop_stop(driver->loop);
    }
    fetcher_free(driver->fetcher);
    reading_free(driver->reading);
    buffer_remove_budget(driver->settings->reading.prefetch);
    pthread_cond_destroy(&driver->changed);
    pthread_mutex_destroy(&driver->lock);
}
