#include "client/loader/settings.h"

#include <inttypes.h>

#include "client/loader/library.h"
#include "client/loader/worker_link.h"
#include "common/base/host.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/order/stream_position.h"
#include "common/pipeline/registry.h"

#define DEFAULT_KEEP_ALIVE 30
#define DEFAULT_TIMEOUT 60
#define DEFAULT_PREFETCH (256 * MIB)

static bool may_be_from_a_plugin(void *context, const char *name, const char *nearest)
{
    return !nearest;
}

feedline_status settings_parse_pipeline(const char *text, const char *folder, bool strict,
                                        struct pipeline *pipeline, feedline_error *error)
{
    struct pipeline_options options = {.folder = folder,
                                       .known_elsewhere = strict ? NULL : may_be_from_a_plugin};
    return pipeline_parse(text, &options, pipeline, error);
}

static const char *keep(struct loader_settings *settings, const char *text)
{
    return text_is_empty(text) ? NULL : arena_text(&settings->arena, text);
}

static feedline_status load_pipeline(const feedline_loader_options *options, struct loader_settings *settings,
                                     feedline_error *error)
{
    if (!options->pipeline == text_is_empty(options->dataset))
        return FAIL(error, FEEDLINE_INVALID, "give either a pipeline or a dataset's id");
    settings->reading.job.dataset_id = keep(settings, options->dataset);
    if (!options->pipeline)
        return FEEDLINE_OK;

    const char *given = text_is_empty(options->folder) ? "." : options->folder;
    AUTO(free_pointer) char *folder = realpath(given, NULL);
    if (!folder)
        return FAIL(error, FEEDLINE_INVALID, "the pipeline's folder, %s: %m", given);
    TRY(settings_parse_pipeline(options->pipeline, folder, false, &settings->pipeline, error));
    if (settings->pipeline.stream && options->world_size > 1)
        return FAIL(error, FEEDLINE_INVALID, STREAM_HAS_NO_RANKS);
    const text_list *foreign = &settings->pipeline.foreign;
    text_list *vouched = &settings->reading.vouch_for;
    vouched->items = arena_zeroed(&settings->arena, foreign->count, sizeof *vouched->items);
    VEC_EACH (name, foreign)
        if (registry_find(REGISTRY_SOURCE, *name) || registry_find(REGISTRY_OPERATOR, *name))
            vouched->items[vouched->count++] = keep(settings, *name);
    return FEEDLINE_OK;
}

static feedline_status check_sharing(const feedline_loader_options *options, feedline_error *error)
{
    uint32_t world_size = MAX(options->world_size, 1);
    if (world_size > LIMIT_WORLD_SIZE)
        return FAIL(error, FEEDLINE_INVALID, "the world size may be at most %" PRIu64, LIMIT_WORLD_SIZE);
    if (options->rank >= world_size)
        return FAIL(error, FEEDLINE_INVALID, "the rank, %" PRIu32 ", must be below the world size, %" PRIu32,
                    options->rank, world_size);
    if ((unsigned)options->tail > FEEDLINE_TAIL_UNEVEN)
        return FAIL(error, FEEDLINE_INVALID, "the tail must be even, drop or uneven");
    if (options->pool && text_is_empty(options->job))
        return FAIL(error, FEEDLINE_INVALID,
                    "a pool needs a job name, by which its clients find one another");
    if (options->pool && world_size > 1)
        return FAIL(error, FEEDLINE_INVALID,
                    "a pool has no ranks: each element goes to whichever client asks");
    if (options->job && strlen(options->job) > LIMIT_NAME_BYTES)
        return FAIL(error, FEEDLINE_INVALID, "a job's name may have at most %d bytes", LIMIT_NAME_BYTES);
    return FEEDLINE_OK;
}

static text_list keep_list(struct loader_settings *settings, const char *const *texts)
{
    text_list list = {0};
    while (texts && texts[list.count])
        list.count++;
    list.items = arena_zeroed(&settings->arena, list.count, sizeof *list.items);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = arena_text(&settings->arena, texts[i]);
    return list;
}

static void warn_on_stderr(void *context, const char *message)
{
    log_warning("%s", message);
}

feedline_status settings_find_dispatcher(const char *given, const char **address, feedline_error *error)
{
    *address = text_is_empty(given) ? getenv("FEEDLINE_DISPATCHER") : given;
    if (text_is_empty(*address))
        return FAIL(error, FEEDLINE_INVALID, "give the dispatcher's address, or set FEEDLINE_DISPATCHER");
    return FEEDLINE_OK;
}

feedline_status settings_load(const feedline_loader_options *options, struct loader_settings *settings,
                              feedline_error *error)
{
    feedline_loader_options given = options ? *options : (feedline_loader_options){0};
    TRY(library_prepare(error));
    TRY(check_sharing(&given, error));
    const char *dispatcher;
    TRY(settings_find_dispatcher(given.dispatcher, &dispatcher, error));

    bool is_endless = !given.epochs || given.epochs > UINT64_MAX - given.epoch;
    settings->reading = (struct reading_options){
        .dispatcher = keep(settings, dispatcher),
        .job = {.name = keep(settings, given.job),
                .seed = given.seed,
                .world_size = MAX(given.world_size, 1),
                .pool = given.pool,
                .worker_tags = keep_list(settings, given.worker_tags)},
        .rank = given.rank,
        .tail = given.tail,
        .epoch = given.epoch,
        .end_epoch = is_endless ? UINT64_MAX : given.epoch + given.epochs,
        .keep_alive_ms = clock_seconds_to_ms(given.keep_alive != 0 ? given.keep_alive : DEFAULT_KEEP_ALIVE),
        .timeout_ms = clock_seconds_to_ms(given.timeout != 0 ? given.timeout : DEFAULT_TIMEOUT),
        .split_timeout_ms = clock_seconds_to_ms(given.split_timeout),
        .prefetch = given.prefetch ?: host_memory_budget(DEFAULT_PREFETCH, 0.125),
        .token_seed = random_id(),
    };
    settings->transfer =
        given.transfer && text_equal(given.transfer, "auto") ? NULL : keep(settings, given.transfer);
    settings->compression = keep(settings, given.compression);
    settings->unstacked = given.unstacked;
    settings->warn = given.warn ?: warn_on_stderr;
    settings->warn_context = given.warn_context;
    TRY(load_pipeline(&given, settings, error));
    TRY(worker_link_check_options(settings->transfer, settings->compression, error));
    struct address address;
    TRY(address_parse(dispatcher, true, &address, error));
    return rpc_access_load(given.access, &settings->access, error);
}

void settings_free(struct loader_settings *settings)
{
    pipeline_free(&settings->pipeline);
    rpc_access_release(settings->access);
    arena_free(&settings->arena);
}
