/* The calls that need no loader of the caller's: checking, registering, removing, describing and exporting.
 */
#include <feedline/client.h>

#include "client/loader/settings.h"

enum { SILENCE_MS = 10000 };

feedline_status feedline_check_pipeline(const char *pipeline, bool strict, feedline_error *error)
{
    AUTO(pipeline_free) struct pipeline parsed = {0};
    return settings_parse_pipeline(pipeline, NULL, strict, &parsed, error);
}

/* The reply lives as long as the settings. */
static feedline_status call_dispatcher(struct loader_settings *settings, enum call call, const void *request,
                                       void *reply, feedline_error *error)
{
    struct rpc_channel_options options = {.address = settings->reading.dispatcher,
                                          .access = settings->access,
                                          .role = "dispatcher",
                                          .silence_ms = SILENCE_MS};
    return rpc_call_once(&options, call, request, &settings->arena, reply, error);
}

static feedline_status register_pipeline(struct loader_settings *settings, const char *name, bool keep,
                                         struct dataset_name *dataset, feedline_error *error)
{
    struct register_request request = {.pipeline = settings->pipeline.canonical,
                                       .name = name,
                                       .keep = keep,
                                       .vouch_for = settings->reading.vouch_for};
    return call_dispatcher(settings, CALL_GET_OR_REGISTER_DATASET, &request, dataset, error);
}

feedline_status feedline_register(const feedline_loader_options *options, const char *name, char **id,
                                  feedline_error *error)
{
    AUTO(settings_free) struct loader_settings settings = {0};
    TRY(settings_load(options, &settings, error));
    if (!settings.pipeline.canonical)
        return FAIL(error, FEEDLINE_INVALID, "only a pipeline can be registered");
    struct dataset_name dataset;
    TRY(register_pipeline(&settings, name, true, &dataset, error));
    *id = xstrdup(dataset.dataset_id);
    return FEEDLINE_OK;
}

/* Only workers can tell a dataset's fields and size, and they do so for a job that asks for its length. */
static feedline_status have_it_planned(const feedline_loader_options *options, feedline_error *error)
{
    feedline_loader_options plain = *options;
    plain.rank = plain.world_size = 0;
    plain.pool = false;
    plain.job = NULL;
    plain.prefetch = 1;
    feedline_loader *loader;
    TRY(feedline_loader_open(&plain, &loader, error));
    uint64_t length;
    feedline_status status = feedline_loader_length(loader, -1, &length, error);
    feedline_loader_close(loader);
    return status;
}

feedline_status feedline_describe(const feedline_loader_options *options, char **json, feedline_error *error)
{
    AUTO(settings_free) struct loader_settings settings = {0};
    TRY(settings_load(options, &settings, error));
    TRY(have_it_planned(options, error));
    struct dataset_name dataset = {.dataset_id = settings.reading.job.dataset_id};
    if (!dataset.dataset_id)
        TRY(register_pipeline(&settings, NULL, false, &dataset, error));
    struct metadata metadata;
    TRY(call_dispatcher(&settings, CALL_GET_DATA_SERVICE_METADATA, &dataset, &metadata, error));
    json_auto_t *known = message_to_json(&metadata_type, &metadata);
    json_auto_t *description = json_pack("{so sO}", "id", json_any_text(dataset.dataset_id), "cardinality",
                                         json_object_get(known, "cardinality"));
    json_object_update(description, json_object_get(known, "fields"));
    *json = json_dumps(description, JSON_INDENT(2));
    return FEEDLINE_OK;
}

static feedline_status call_server(const char *address, const feedline_access *access, enum call call,
                                   const void *request, struct arena *arena, void *reply,
                                   feedline_error *error)
{
    struct rpc_channel_options options = {.silence_ms = SILENCE_MS};
    TRY(settings_find_dispatcher(address, &options.address, error));
    TRY(rpc_access_load(access, &options.access, error));
    feedline_status status = rpc_call_once(&options, call, request, arena, reply, error);
    rpc_access_release(options.access);
    return status;
}

feedline_status feedline_remove(const char *dispatcher, const feedline_access *access, const char *job,
                                const char *dataset, feedline_error *error)
{
    if (text_is_empty(job) == text_is_empty(dataset))
        return FAIL(error, FEEDLINE_INVALID, "give a job's name or a dataset's id, and not both");
    AUTO(arena_free) struct arena arena = {0};
    struct remove_request request = {.job_name = job, .dataset_id = dataset};
    return call_server(dispatcher, access, CALL_REMOVE, &request, &arena, &(struct empty){}, error);
}

feedline_status feedline_export(const char *address, const feedline_access *access, char **json,
                                feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct export_reply reply;
    TRY(call_server(address, access, CALL_EXPORT, &(struct empty){}, &arena, &reply, error));
    *json = xstrdup(reply.state);
    return FEEDLINE_OK;
}
