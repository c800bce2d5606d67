#include "worker/service/worker.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/host.h"
#include "common/base/limits.h"
#include "common/base/state.h"
#include "worker/media/image/codecs.h"
#include "worker/service/export.h"
#include "worker/service/housekeeping.h"
#include "worker/service/plugins.h"
#include "worker/service/transfers.h"

#define DEFAULT_MEMORY (1 * GIB)

enum { DEBOUNCE_MS = 1000, DRAIN_POLL_MS = 10, DRAIN_QUIET_MS = 200, DRAIN_UNSERVED_MS = 1000 };

static const struct state_rule worker_phases[] = {
    [WORKER_STARTING] = {.name = "starting", .next = STATE_BIT(WORKER_SERVING) | STATE_BIT(WORKER_STOPPED)},
    [WORKER_SERVING] = {.name = "serving", .next = STATE_BIT(WORKER_DRAINING) | STATE_BIT(WORKER_STOPPED)},
    [WORKER_DRAINING] = {.name = "draining", .next = STATE_BIT(WORKER_DRAINING) | STATE_BIT(WORKER_STOPPED)},
    [WORKER_STOPPED] = {.name = "stopped"},
};

/* Each part uses only those above it. */
struct feedline_worker {
    struct arena arena; /* of the text in `context.info` */
    struct worker_context context;
    struct rpc_server *server;
    struct loaded_jobs jobs;
    struct executor executor;
    struct block_service blocks;
    struct cache_sharing *sharing;
    struct control control;
    struct housekeeping housekeeping;
    transfer_vec transfers;
};

static feedline_status choose_address(const feedline_worker *worker, const char *advertise,
                                      struct address *address, feedline_error *error)
{
    const struct address *bound = rpc_server_address(worker->server);
    *address = *bound;
    if (advertise)
        TRY_IN(address_parse(advertise, false, address, error), error, "--advertise");
    else if (address_is_wildcard(bound) && gethostname(address->host, sizeof address->host - 1) != 0)
        return FAIL(error, FEEDLINE_FAILED, "this host has no name (%m): give --advertise");
    address->port = address->port ?: bound->port;
    return FEEDLINE_OK;
}

static feedline_status start_transfers(feedline_worker *worker, const struct address *advertised,
                                       feedline_error *error)
{
    feedline_server_options options = {.listen_host = rpc_server_address(worker->server)->host,
                                       .advertised_host = advertised->host,
                                       .advertised_port = advertised->port,
                                       .access = rpc_access_settings(worker->context.access),
                                       .get_element = block_service_get_element,
                                       .worker = &worker->blocks,
                                       .rpc = worker->server};
    return transfers_start(&worker->transfers, &options, &worker->context.info, &worker->arena, error);
}

static void on_call(void *context, struct rpc_ticket ticket, const void *request)
{
    feedline_worker *worker = context;
    if (ticket.call == CALL_READ_CACHED) {
        cache_sharing_serve(worker->sharing, ticket, request);
        return;
    }
    json_auto_t *state = worker_export(&worker->control);
    AUTO(free_pointer) char *text = json_dumps(state, JSON_INDENT(2));
    rpc_reply(worker->server, ticket, &(struct export_reply){.state = text});
}

static void begin(void *context)
{
    feedline_worker *worker = context;
    static const enum call calls[] = {CALL_EXPORT, CALL_READ_CACHED};
    rpc_serve(worker->server, calls, COUNT_OF(calls),
              (struct rpc_service){.context = worker, .on_call = on_call});
    rpc_server_start(worker->server);
    STATE_MOVE(&worker->context.phase, worker_phases, WORKER_SERVING);
    control_start(&worker->control);
}

/* Beside huge records, a worker keeps little else, not even what it has lent to clients. */
static void shed_memory(void *context)
{
    feedline_worker *worker = context;
    if (worker->context.phase == WORKER_STOPPED ||
        held_blocks_huge_bytes(&worker->blocks.held) <= worker->context.info.memory / 2)
        return;
    held_blocks_evict(&worker->blocks.held, NEVER_MS);
    transfers_give_away(&worker->transfers);
}

static void make_way(void *context)
{
    feedline_worker *worker = context;
    loop_call(worker->context.loop, shed_memory, worker);
}

static void after_tasks(void *context)
{
    feedline_worker *worker = context;
    if (worker->context.phase == WORKER_STARTING || worker->context.phase == WORKER_STOPPED)
        return;
    shed_memory(worker);
    control_flush(&worker->control);
    housekeeping_watch(&worker->housekeeping);
}

static uint64_t debounce_ms(double seconds)
{
    return seconds == 0 ? DEBOUNCE_MS : clock_seconds_to_ms(seconds);
}

/* What decides which files a process sees: the running kernel, its mounts and folders, and its user. */
static uint64_t identify_surroundings(void)
{
    uint64_t hash = random_derive(host_boot_id(), geteuid());
    const char *const places[] = {"/proc/self/ns/mnt", "/", "."};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stat status;
        if (stat(places[i], &status) == 0)
            hash = random_derive(random_derive(hash, status.st_dev), status.st_ino);
    }
    return hash;
}

/* A worker may take twice its budget, and one with few threads probably has others beside it. */
static uint64_t default_memory(uint64_t threads)
{
    return host_memory_budget(DEFAULT_MEMORY, MIN((double)threads / host_usable_cores(), 1) / 4);
}

static feedline_status describe(feedline_worker *worker, const feedline_worker_options *options,
                                feedline_error *error)
{
    const char *dispatcher = options->dispatcher ?: getenv("FEEDLINE_DISPATCHER");
    if (text_is_empty(dispatcher))
        return FAIL(error, FEEDLINE_INVALID, "a worker needs --dispatcher HOST:PORT, or FEEDLINE_DISPATCHER");
    worker->control.address = arena_text(&worker->arena, dispatcher);
    worker->context.info.id = random_id();
    worker->context.info.threads = MIN(options->threads ?: host_usable_cores(), LIMIT_THREADS);
    worker->context.info.memory = options->memory ?: default_memory(worker->context.info.threads);
    worker->context.info.surroundings = identify_surroundings();
    worker->context.info.codecs = image_codec_versions();
    for (const char *const *tag = options->tags; tag && *tag; tag++) {
        if (strlen(*tag) > LIMIT_NAME_BYTES)
            return FAIL(error, FEEDLINE_INVALID, "a tag may have at most %d bytes", LIMIT_NAME_BYTES);
        VEC_PUSH(&worker->context.info.tags, arena_text(&worker->arena, *tag));
    }
    TRY(plugins_register_builtins(error));
    plugins_list_offers(&worker->context.info.offers);
    return FEEDLINE_OK;
}

static feedline_status start(feedline_worker *worker, const feedline_worker_options *options,
                             feedline_error *error)
{
    TRY(describe(worker, options, error));
    TRY(rpc_access_load_server(options->access, options->insecure, &worker->context.access, error));
    struct rpc_channel_options channel = {.address = worker->control.address,
                                          .access = worker->context.access,
                                          .role = "dispatcher",
                                          .silence_ms = CONTROL_FIRST_SILENCE_MS};
    TRY_IN(rpc_channel_open(worker->context.loop, &channel, &worker->context.dispatcher, error), error,
           "--dispatcher");
    struct storage_options storage = {
        .allow = options->allow,
        .cache_dir = options->cache_dir,
        .cache_size = options->cache_size,
        .memory = worker->context.info.memory,
        .ask_peer = cache_sharing_ask,
        .context = worker->sharing,
        .watcher = {.expect = reservations_expect, .context = &worker->executor.reservations}};
    TRY(storage_start(&storage, &worker->context.storage, error));
    worker->context.info.cache =
        random_derive(worker->context.info.surroundings, storage_cache_id(worker->context.storage));
    struct rpc_listen_options listen = {.address = options->listen ?: "127.0.0.1:0",
                                        .access = worker->context.access,
                                        .insecure = options->insecure,
                                        .role = "worker"};
    TRY(rpc_listen(worker->context.loop, &listen, &worker->server, error));

    struct address advertised;
    TRY(choose_address(worker, options->advertise, &advertised, error));
    AUTO(free_pointer) char *address = address_format(&advertised);
    worker->context.info.address = arena_text(&worker->arena, address);
    struct thread_pool_options pool = {.threads = (unsigned)worker->context.info.threads,
                                       .jobserver = options->jobserver,
                                       .event_log = options->event_log,
                                       .release_debounce_ms = debounce_ms(options->release_debounce),
                                       .resize_debounce_ms = debounce_ms(options->resize_debounce)};
    TRY(thread_pool_start(&pool, &worker->executor.pools[LANE_COMPUTE], error));
    TRY(start_transfers(worker, &advertised, error));
    loop_call(worker->context.loop, begin, worker);
    return FEEDLINE_OK;
}

feedline_status feedline_worker_start(const feedline_worker_options *given, feedline_worker **started,
                                      feedline_error *error)
{
    *started = NULL;
    TRY(rpc_check_process(error));
    feedline_worker_options options = given ? *given : (feedline_worker_options){0};
    feedline_worker *worker = NEW(feedline_worker);
    worker->jobs = (struct loaded_jobs){.worker = &worker->context};
    worker->executor = (struct executor){
        .worker = &worker->context, .jobs = &worker->jobs, .lock = PTHREAD_MUTEX_INITIALIZER};
    reservations_init(&worker->executor.reservations, make_way, worker);
    block_service_init(&worker->blocks, &worker->executor);
    worker->sharing = cache_sharing_start(&worker->context, &worker->server);
    control_init(&worker->control, &worker->blocks, &worker->executor);
    worker->housekeeping = (struct housekeeping){
        .control = &worker->control, .executor = &worker->executor, .sharing = worker->sharing};
    worker->context.loop = loop_start("worker", after_tasks, worker);

    feedline_status status = start(worker, &options, error);
    if (status == FEEDLINE_OK)
        *started = worker;
    else
        feedline_worker_stop(worker, 0);
    return status;
}

const char *feedline_worker_address(const feedline_worker *worker)
{
    return worker->context.info.address;
}

feedline_status worker_registration(feedline_worker *worker, feedline_error *error)
{
    return control_registration(&worker->control, error);
}

void worker_watch_for_stuck_work(feedline_worker *worker, uint64_t after_ms, void (*call)(void))
{
    worker->housekeeping.stuck.after_ms = after_ms;
    worker->housekeeping.stuck.call = call;
}

struct draining {
    feedline_worker *worker;
    bool is_over;
};

/* A client with a full buffer may not fetch for a long time, and what it leaves can be computed again. */
static void drain(void *context)
{
    struct draining *draining = context;
    feedline_worker *worker = draining->worker;
    bool is_news = worker->context.phase == WORKER_SERVING && control_is_registered(&worker->control);
    STATE_MOVE(&worker->context.phase, worker_phases, WORKER_DRAINING);
    if (is_news)
        control_send_heartbeat(&worker->control);
    const struct held_blocks *held = &worker->blocks.held;
    uint64_t patience_ms = held->unserved ? DRAIN_UNSERVED_MS : DRAIN_QUIET_MS;
    bool is_quiet = !held->by_name || clock_ms() - worker->blocks.tasks.last_use_ms >= patience_ms;
    const uint64_t *unfinished = worker->executor.num_unfinished;
    bool is_computing = unfinished[LANE_COMPUTE] > executor_count_abandoned(&worker->executor, 0);
    draining->is_over = !is_news && !is_computing && !unfinished[LANE_SCAN] && is_quiet;
}

void worker_drain(feedline_worker *worker, double grace)
{
    struct draining draining = {.worker = worker};
    for (uint64_t end_ms = clock_ms() + clock_seconds_to_ms(grace);
         !draining.is_over && clock_ms() < end_ms;) {
        loop_call(worker->context.loop, drain, &draining);
        usleep(draining.is_over ? 0 : DRAIN_POLL_MS * 1000);
    }
}

static void abandon_work(void *context)
{
    feedline_worker *worker = context;
    STATE_MOVE(&worker->context.phase, worker_phases, WORKER_STOPPED);
    control_stop(&worker->control);
    housekeeping_stop(&worker->housekeeping);
    while (worker->blocks.tasks.by_iteration)
        block_service_end_task(&worker->blocks, worker->blocks.tasks.by_iteration->info.iteration_id);
    executor_cancel_all(&worker->executor);
    if (worker->context.dispatcher)
        rpc_channel_cancel(worker->context.dispatcher);
    cache_sharing_cancel(worker->sharing);
}

static void close_links(void *context)
{
    feedline_worker *worker = context;
    if (worker->server)
        rpc_server_close(worker->server);
    worker->server = NULL;
    if (worker->context.dispatcher)
        rpc_channel_close(worker->context.dispatcher);
    cache_sharing_close(worker->sharing);
    jobs_expire(&worker->jobs, NEVER_MS);
}

static void free_worker(feedline_worker *worker)
{
    executor_free_runners(&worker->executor);
    held_blocks_free(&worker->blocks.held);
    if (worker->context.storage)
        storage_stop(worker->context.storage);
    rpc_access_release(worker->context.access);
    buffer_trim(0);
    VEC_FREE(&worker->context.info.transfers);
    VEC_FREE(&worker->context.info.tags);
    VEC_FREE(&worker->context.info.offers);
    arena_free(&worker->arena);
    free(worker);
}

void feedline_worker_stop(feedline_worker *worker, double grace)
{
    feedline_error forked;
    if (!worker || rpc_check_process(&forked) != FEEDLINE_OK)
        return;
    worker_drain(worker, grace);

    transfers_stop(&worker->transfers);
    loop_call(worker->context.loop, abandon_work, worker);
    if (worker->context.storage)
        storage_cancel(worker->context.storage);
    executor_stop(&worker->executor);
    while (worker->context.storage && storage_is_fetching(worker->context.storage))
        usleep(DRAIN_POLL_MS * 1000);
    streams_stop(worker->blocks.streams);
    loop_call(worker->context.loop, close_links, worker);
    transfers_destroy(&worker->transfers);
    cache_sharing_stop(worker->sharing);
    loop_stop(worker->context.loop);
    free_worker(worker);
}
