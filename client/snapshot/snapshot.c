/* Making a snapshot is reading the pipeline with a `write_chunks` step at its end: the workers write, and a
 * loader brings their receipts, in order and once each. A dry run of the same comes first. */
#include <feedline/client.h>

#include <unistd.h>

#include "client/checkpoint/checkpoint.h"
#include "client/loader/library.h"
#include "client/loader/loader.h"
#include "client/snapshot/origin.h"
#include "client/snapshot/writer.h"
#include "common/base/limits.h"
#include "common/base/state.h"

enum { LOCK_POLL_MS = 50 };

enum snapshot_stage { STAGE_DRY_RUN, STAGE_LOCKING, STAGE_COMPARING, STAGE_WRITING, STAGE_COMPLETE };

static const struct state_rule stages[] = {
    [STAGE_DRY_RUN] = {.name = "dry run", .next = STATE_BIT(STAGE_LOCKING) | STATE_BIT(STAGE_COMPARING)},
    [STAGE_LOCKING] = {.name = "locking", .next = STATE_BIT(STAGE_COMPARING)},
    [STAGE_COMPARING] = {.name = "comparing",
                         .next =
                             STATE_BIT(STAGE_DRY_RUN) | STATE_BIT(STAGE_WRITING) | STATE_BIT(STAGE_COMPLETE)},
    [STAGE_WRITING] = {.name = "writing", .next = STATE_BIT(STAGE_COMPLETE)},
    [STAGE_COMPLETE] = {.name = "complete"},
};

struct feedline_snapshot {
    struct loader_settings settings;
    feedline_loader_options options; /* for each loader, but for the pipeline */
    uint64_t chunk_records;
    unsigned generation;

    enum snapshot_stage stage;
    feedline_loader *loader;
    struct dry_run dry_run;
    uint64_t earlier_checksum; /* of a dry run that is being repeated, or 0 */
    struct snapshot_folder folder;
    struct snapshot_writer writer;
    bool has_waited;
    uint64_t samples_found;
    feedline_error failure;
};

static feedline_loader_options keep_options(const feedline_loader_options *given,
                                            struct loader_settings *settings)
{
    const text_list *tags = &settings->reading.job.worker_tags;
    const char **ended_tags = arena_zeroed(&settings->arena, tags->count + 1, sizeof *ended_tags);
    memcpy(ended_tags, tags->items, tags->count * sizeof *ended_tags);
    return (feedline_loader_options){
        .dispatcher = settings->reading.dispatcher,
        .access = rpc_access_given(settings->access),
        .seed = given->seed,
        .epoch = given->epoch,
        .epochs = 1,
        .transfer = settings->transfer,
        .worker_tags = ended_tags,
        .keep_alive = given->keep_alive,
        .timeout = given->timeout,
        .split_timeout = given->split_timeout,
        .warn = given->warn,
        .warn_context = given->warn_context,
    };
}

static feedline_status open_loader(feedline_snapshot *snapshot, uint64_t records, bool is_dry,
                                   feedline_error *error)
{
    json_auto_t *pipeline = json_loads(snapshot->settings.pipeline.canonical, 0, NULL);
    if (!json_object_get(pipeline, "ops"))
        json_object_set_new(pipeline, "ops", json_array());
    json_array_append_new(json_object_get(pipeline, "ops"),
                          json_pack("{ss ss sI sb}", "op", "write_chunks", "path", snapshot->writer.drafts,
                                    "records", (json_int_t)records, "dry_run", is_dry));
    AUTO(free_pointer) char *text = json_dumps(pipeline, JSON_COMPACT);
    feedline_loader_options options = snapshot->options;
    options.pipeline = text;
    TRY(feedline_loader_open(&options, &snapshot->loader, error));
    if (snapshot->folder.manifest)
        loader_set_resumed(snapshot->loader);
    return FEEDLINE_OK;
}

static void close_loader(feedline_snapshot *snapshot)
{
    feedline_loader_close(snapshot->loader);
    snapshot->loader = NULL;
}

static feedline_status refuse_folder(const feedline_snapshot *snapshot, const char *what,
                                     feedline_error *error)
{
    error_wrap(error, "%s holds %s", snapshot->folder.path, what);
    return error_hint(error, "choose another folder, or remove this one to make it again%s",
                      snapshot->folder.is_complete ? "; the `snapshot` source reads it as it is" : "");
}

static feedline_status check_settings(const feedline_snapshot *snapshot, feedline_error *error)
{
    const json_t *manifest = snapshot->folder.manifest;
    if (!manifest || origin_compare_settings(&snapshot->settings, manifest, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    return refuse_folder(snapshot, "another pipeline's snapshot", error);
}

static feedline_status prepare(feedline_snapshot *snapshot, const feedline_loader_options *reading,
                               const feedline_snapshot_options *options, feedline_error *error)
{
    feedline_loader_options given = reading ? *reading : (feedline_loader_options){0};
    feedline_snapshot_options own = options ? *options : (feedline_snapshot_options){0};
    TRY(folder_init(&snapshot->folder, own.path, error));
    snapshot_writer_init(&snapshot->writer, &snapshot->folder);
    if (!given.pipeline || given.pool || given.world_size > 1)
        return FAIL(error, FEEDLINE_INVALID,
                    "a snapshot is of a whole pipeline: it takes no dataset's id, ranks or pool");
    if ((snapshot->chunk_records = own.chunk_records) > LIMIT_WINDOW)
        return FAIL(error, FEEDLINE_INVALID, "a chunk may have at most %" PRIu64 " records", LIMIT_WINDOW);
    TRY(settings_load(&given, &snapshot->settings, error));
    if (snapshot->settings.pipeline.batch) {
        error_set(error, FEEDLINE_INVALID, "a snapshot holds samples, but the pipeline ends in batch");
        return error_hint(error, "leave batch out here, and batch when reading the snapshot");
    }
    if (snapshot->settings.pipeline.stream)
        return FAIL(error, FEEDLINE_INVALID,
                    "a stream has no fixed order or end, so it can have no snapshot");
    snapshot->options = keep_options(&given, &snapshot->settings);
    TRY(folder_look(&snapshot->folder, -1, error));
    TRY(check_settings(snapshot, error));
    return open_loader(snapshot, DRY_RUN_RECORDS, true, error);
}

feedline_status feedline_snapshot_open(const feedline_loader_options *reading,
                                       const feedline_snapshot_options *options, feedline_snapshot **snapshot,
                                       feedline_error *error)
{
    *snapshot = NEW(feedline_snapshot);
    (*snapshot)->generation = library_generation();
    (*snapshot)->writer.journal = -1;
    feedline_status status = prepare(*snapshot, reading, options, error);
    if (status != FEEDLINE_OK) {
        feedline_snapshot_close(*snapshot);
        *snapshot = NULL;
    }
    return status;
}

static feedline_status next_receipt(feedline_snapshot *snapshot, double wait, json_t **receipt,
                                    feedline_error *error)
{
    feedline_element *element;
    TRY(feedline_loader_next(snapshot->loader, wait, &element, error));
    if (element->num_fields == 1)
        *receipt = json_loadb(element->fields->tensors->data, element->fields->tensors->size, 0, NULL);
    element->release(element);
    return *receipt ? FEEDLINE_OK : FAIL(error, FEEDLINE_FAILED, "a worker sent a malformed receipt");
}

static feedline_status continue_dry_run(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    json_auto_t *receipt = NULL;
    feedline_status status = next_receipt(snapshot, wait, &receipt, error);
    if (status == FEEDLINE_OK ? !dry_run_add(&snapshot->dry_run, receipt) : status != FEEDLINE_END)
        return status;
    STATE_MOVE(&snapshot->stage, stages, snapshot->earlier_checksum ? STAGE_COMPARING : STAGE_LOCKING);
    return FEEDLINE_OK;
}

/* As a checkpoint of the dry run's input, so that the files cannot change unnoticed before they are read. */
static feedline_status go_to_journals_place(feedline_snapshot *snapshot, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct checkpoint checkpoint = {.seed = snapshot->options.seed, .place.epoch = snapshot->options.epoch};
    AUTO(free_pointer) char *place = json_dumps(snapshot->folder.place, JSON_ENCODE_ANY);
    if (place)
        TRY(checkpoint_parse(place, &arena, &checkpoint, error));
    checkpoint.input = snapshot->dry_run.input;
    checkpoint.input.content.items_hash = 0;
    AUTO(free_pointer) char *text = checkpoint_format(&checkpoint);
    return feedline_loader_restore(snapshot->loader, text, error);
}

static feedline_status begin_writing(feedline_snapshot *snapshot, feedline_error *error)
{
    struct snapshot_folder *folder = &snapshot->folder;
    json_auto_t *manifest = origin_manifest(&snapshot->dry_run, &snapshot->settings, snapshot->chunk_records);
    TRY(snapshot_writer_begin(&snapshot->writer, manifest, error));
    TRY(open_loader(snapshot, (uint64_t)json_integer_at(folder->manifest, "chunk_records"), false, error));
    STATE_MOVE(&snapshot->stage, stages, STAGE_WRITING);
    return go_to_journals_place(snapshot, error);
}

static feedline_status wait_for_lock(feedline_snapshot *snapshot, double wait)
{
    AUTO(free_pointer)
    char *note = xformat("waiting for another process that is writing %s", snapshot->folder.path);
    if (!snapshot->has_waited)
        snapshot->settings.warn(snapshot->settings.warn_context, note);
    snapshot->has_waited = true;
    close_loader(snapshot);
    usleep((useconds_t)MIN(clock_seconds_to_ms(wait), LOCK_POLL_MS) * 1000);
    return FEEDLINE_AGAIN;
}

/* A snapshot that is done may be read-only. */
static bool is_done(const struct snapshot_folder *folder)
{
    return folder->is_complete && !folder->has_leftovers;
}

static feedline_status take_folder(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    feedline_status status =
        is_done(&snapshot->folder) ? FEEDLINE_OK : snapshot_writer_lock(&snapshot->writer, error);
    TRY(status == FEEDLINE_AGAIN ? wait_for_lock(snapshot, wait) : status);
    STATE_MOVE(&snapshot->stage, stages, STAGE_COMPARING);
    return check_settings(snapshot, error);
}

/* A new snapshot records all of its input's content. The very same files are not read for that again. */
static feedline_status identify_input(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    struct dry_run *dry_run = &snapshot->dry_run;
    if (!snapshot->loader)
        TRY(open_loader(snapshot, DRY_RUN_RECORDS, true, error));
    arena_reset(&dry_run->arena);
    TRY(loader_identify(snapshot->loader, wait, 0, &dry_run->arena, &dry_run->input, error));
    struct identity saved = origin_saved_input(snapshot->folder.manifest, &dry_run->arena);
    saved.content.items_hash = 0; /* the first samples cover them */
    uint64_t digests =
        snapshot->folder.manifest ? identity_digests_to_compare(&saved, &dry_run->input) : NUM_DIGEST_DEPTHS;
    return loader_identify(snapshot->loader, wait, dry_run->input.num_files ? digests : 0, &dry_run->arena,
                           &dry_run->input, error);
}

/* Other first samples show a change, such as to a file that a function reads, unless the user's code gives
 * other ones every time. A second dry run tells, and this is FEEDLINE_AGAIN if one is needed. */
static feedline_status compare_samples(feedline_snapshot *snapshot, feedline_error *error)
{
    const struct loader_settings *settings = &snapshot->settings;
    feedline_status status = origin_compare_samples(&snapshot->dry_run, snapshot->folder.manifest, error);
    if (status == FEEDLINE_OK || !settings->pipeline.foreign.count ||
        snapshot->earlier_checksum == (snapshot->dry_run.checksum | 1))
        return status;
    if (!snapshot->earlier_checksum)
        return FEEDLINE_AGAIN;
    settings->warn(settings->warn_context, "the pipeline's code gives other samples each time, so only its "
                                           "input and its code were compared with the snapshot's");
    return FEEDLINE_OK;
}

static feedline_status repeat_dry_run(feedline_snapshot *snapshot, feedline_error *error)
{
    snapshot->earlier_checksum = snapshot->dry_run.checksum | 1;
    dry_run_free(&snapshot->dry_run);
    STATE_MOVE(&snapshot->stage, stages, STAGE_DRY_RUN);
    return open_loader(snapshot, DRY_RUN_RECORDS, true, error);
}

static feedline_status compare_with_folder(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    struct snapshot_folder *folder = &snapshot->folder;
    TRY(identify_input(snapshot, wait, error));
    close_loader(snapshot);
    feedline_status status = folder->manifest ? origin_compare_input(&snapshot->dry_run, &snapshot->settings,
                                                                     folder->manifest, error)
                                              : FEEDLINE_OK;
    if (status == FEEDLINE_OK && folder->manifest)
        status = compare_samples(snapshot, error);
    if (status != FEEDLINE_OK)
        return status == FEEDLINE_AGAIN ? repeat_dry_run(snapshot, error)
                                        : refuse_folder(snapshot, "a snapshot that is out of date", error);
    snapshot->samples_found = (uint64_t)json_integer_at(folder->manifest, "samples");
    if (!folder->is_complete)
        return begin_writing(snapshot, error);
    STATE_MOVE(&snapshot->stage, stages, STAGE_COMPLETE);
    return is_done(folder) ? FEEDLINE_OK : snapshot_writer_commit(&snapshot->writer, error);
}

/* A loader resumes at the start of its last row's window, since that may have more rows. This one has not. */
static feedline_status place_after(feedline_snapshot *snapshot, const json_t *receipt, json_t **place,
                                   feedline_error *error)
{
    AUTO(free_pointer) char *saved = NULL;
    AUTO(arena_free) struct arena arena = {0};
    struct checkpoint checkpoint;
    TRY(loader_save_at_once(snapshot->loader, &saved, error));
    TRY(checkpoint_parse(saved, &arena, &checkpoint, error));
    checkpoint.steps.count = 0;
    checkpoint.input.known = false;
    if (checkpoint.place.skip && json_flag_at(receipt, "is_full")) {
        checkpoint.place.position += (uint64_t)json_integer_at(receipt, "records");
        checkpoint.place.skip = 0;
    }
    AUTO(free_pointer) char *text = checkpoint_format(&checkpoint);
    *place = json_loads(text, 0, NULL);
    return FEEDLINE_OK;
}

static feedline_status write_more(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    json_auto_t *receipt = NULL, *place = NULL;
    feedline_status status = next_receipt(snapshot, wait, &receipt, error);
    if (status == FEEDLINE_END) {
        close_loader(snapshot);
        TRY(snapshot_writer_commit(&snapshot->writer, error));
        STATE_MOVE(&snapshot->stage, stages, STAGE_COMPLETE);
        return FEEDLINE_OK;
    }
    TRY(status);
    TRY(place_after(snapshot, receipt, &place, error));
    return snapshot_writer_add(&snapshot->writer, receipt, place, error);
}

static feedline_status advance(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    static feedline_status (*const work[])(feedline_snapshot *, double, feedline_error *) = {
        [STAGE_DRY_RUN] = continue_dry_run,
        [STAGE_LOCKING] = take_folder,
        [STAGE_COMPARING] = compare_with_folder,
        [STAGE_WRITING] = write_more,
    };
    return work[snapshot->stage](snapshot, wait, error);
}

feedline_status feedline_snapshot_write(feedline_snapshot *snapshot, double wait, feedline_error *error)
{
    if (snapshot->generation != library_generation())
        return FAIL(error, FEEDLINE_FAILED,
                    "this snapshot belongs to the process that opened it, not to a fork");
    uint64_t due_ms = wait < 0 ? NEVER_MS : clock_ms() + clock_seconds_to_ms(wait);
    while (snapshot->stage != STAGE_COMPLETE && snapshot->failure.status == FEEDLINE_OK) {
        double left = (double)(due_ms - MIN(clock_ms(), due_ms)) / 1000;
        feedline_status status = advance(snapshot, left, error);
        if (status != FEEDLINE_OK && status != FEEDLINE_AGAIN) {
            if (status == FEEDLINE_IO && snapshot->stage != STAGE_DRY_RUN)
                error_hint(error, "what has been written is kept, and the same command goes on from there");
            snapshot->failure = *error;
        } else if (snapshot->stage != STAGE_COMPLETE && clock_ms() >= due_ms) {
            return FEEDLINE_AGAIN;
        }
    }
    if (snapshot->failure.status != FEEDLINE_OK)
        *error = snapshot->failure;
    return snapshot->failure.status;
}

void feedline_snapshot_stats(feedline_snapshot *snapshot, feedline_snapshot_progress *progress)
{
    const json_t *manifest = snapshot->folder.manifest;
    feedline_stats reading = {.length = FEEDLINE_UNKNOWN};
    if (snapshot->loader)
        feedline_loader_stats(snapshot->loader, &reading);
    *progress = (feedline_snapshot_progress){
        .samples = (uint64_t)json_integer_at(manifest, "samples"),
        .chunks = json_array_size(json_object_get(manifest, "chunks")),
        .bytes = snapshot->folder.bytes,
        .skipped = (uint64_t)json_integer_at(manifest, "skipped"),
        .samples_found = snapshot->samples_found,
        .position = (uint64_t)json_integer_at(snapshot->folder.place, "position"),
        .length = reading.length,
        .files_indexed = reading.files_indexed,
        .files = reading.files,
    };
}

void feedline_snapshot_close(feedline_snapshot *snapshot)
{
    if (!snapshot)
        return;
    close_loader(snapshot);
    if (snapshot->generation == library_generation())
        snapshot_writer_release(&snapshot->writer);
    snapshot_writer_free(&snapshot->writer);
    folder_free(&snapshot->folder);
    dry_run_free(&snapshot->dry_run);
    settings_free(&snapshot->settings);
    free(snapshot);
}
