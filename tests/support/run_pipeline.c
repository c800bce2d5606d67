/* Runs a pipeline's splits in this one process, and prints each sample as a line of JSON, with its tensors'
 * bytes in hexadecimal. The last line counts the rows and the skipped records.
 *
 * usage: run_pipeline PIPELINE SPLIT_SIZE SEED EPOCH [OPTION]...
 * options: quiet, allow=PREFIX, cache=BYTES, plugin=FILE, stop=POSITION */
#include <inttypes.h>
#include <stdio.h>

#include "common/pipeline/registry.h"
#include "worker/builtins.h"
#include "worker/compute/run_split.h"
#include "worker/engine/plan/plan_shards.h"
#include "worker/engine/records/mix_rates.h"
#include "worker/output/rows_parcel.h"
#include "worker/service/plugin_host.h"

struct session {
    struct run_request request;
    uint64_t split_size, stop;
    bool quiet;
    uint64_t rows, skipped;
    json_t *notes, *reports; /* on skipped records, and on what the sources leave out */
};

static json_t *tensor_to_json(const feedline_tensor *tensor)
{
    AUTO(free_pointer) char *hex = xcalloc(tensor->size + 1, 2);
    for (size_t i = 0; i < 2 * tensor->size; i++)
        hex[i] = "0123456789abcdef"[((const uint8_t *)tensor->data)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    json_t *shape = json_array(), *offsets = json_array();
    for (int32_t i = 0; i < tensor->rank; i++)
        json_array_append_new(shape, json_integer(tensor->shape[i]));
    for (uint64_t i = 0; tensor->offsets && i <= tensor_items(tensor); i++)
        json_array_append_new(offsets, json_integer((json_int_t)tensor->offsets[i]));
    return json_pack("{sssososs}", "dtype", dtype_name(tensor->dtype), "shape", shape, "offsets", offsets,
                     "data", hex);
}

static void print_line(json_t *value)
{
    AUTO(free_pointer) char *line = json_dumps(value, JSON_COMPACT);
    puts(line);
    json_decref(value);
}

static void print_rows(const struct block *block)
{
    for (uint64_t row = 0; row < block->rows; row++) {
        json_t *sample = json_object();
        for (size_t i = 0; i < block->num_columns; i++) {
            feedline_tensor tensor;
            if (!column_has_row(&block->columns[i], row))
                continue;
            column_row(&block->columns[i], row, &tensor);
            json_object_set_new(sample, block->columns[i].name, tensor_to_json(&tensor));
        }
        print_line(sample);
    }
}

/* Goes through a parcel, as a client would get it. */
static feedline_status print_block(struct built_block *built, feedline_error *error)
{
    feedline_parcel *parcel;
    TRY(rows_parcel_create(built, &(struct fetch){.all_rows = true}, false, &parcel, error));
    AUTO(arena_free) struct arena arena = {0};
    struct block block;
    struct split_outcome outcome;
    struct buffer *expanded;
    feedline_status status = block_decode(parcel, &arena, &expanded, &block, &outcome, error);
    if (status == FEEDLINE_OK)
        print_rows(&block);
    buffer_release(expanded);
    parcel->release(parcel);
    return status;
}

static feedline_status run_one(struct session *session, struct runner *runner, feedline_error *error)
{
    struct built_block *built;
    TRY(run_split(runner, &session->request, &built, error));
    const struct split_outcome *outcome = &built->outcome;
    session->rows += outcome->rows;
    session->skipped += outcome->skipped;
    VEC_EACH (note, &outcome->skip_notes)
        json_array_append_new(session->notes, json_string(*note));
    feedline_status status = session->quiet ? FEEDLINE_OK : print_block(built, error);
    if (outcome->fault.status)
        status = error_set(error, (feedline_status)outcome->fault.status, "%s", outcome->fault.message);
    built_block_release(built);
    return status;
}

static feedline_status run_epoch(struct session *session, feedline_error *error)
{
    struct plan *plan = session->request.plan;
    AUTO(scan_results_free) struct scan_results scanned = {0};
    for (size_t i = 0; i < plan->num_parts; i++) {
        const struct source_part *part = &plan->parts[i];
        for (uint64_t shard = 0; part->source->scan && shard < part->counts.num_shards; shard++)
            TRY(plan_scan(plan, part->first_shard + shard, false, &scanned, error));
    }
    VEC_EACH (note, &plan->notes)
        json_array_append_new(session->reports, json_any_text(*note));
    VEC_EACH (note, &scanned.notes)
        json_array_append_new(session->reports, json_any_text(*note));
    AUTO(vec_cleanup) u64_list rates = {0};
    if (plan->facts.needs_rates) {
        TRY(mix_rates_measure(plan, session->request.cancelled, &rates, error));
        TRY(plan_learn_rates(plan, &rates, error));
    }
    uint64_t length = 0, size = roundup(session->split_size, plan->facts.window);
    (void)order_length(&plan->facts.order, plan->facts.mixed ? &plan->dealt : &plan->parts[0].counts, &length,
                       NULL);
    struct runner *runner = runner_new();
    feedline_status status = FEEDLINE_OK;
    length = session->stop ? MIN(length, session->stop) : length;
    for (uint64_t start = 0; start < length && status == FEEDLINE_OK; start += size) {
        session->request.split = (struct split){start, MIN(size, length - start)};
        status = run_one(session, runner, error);
    }
    runner_free(runner);
    return status;
}

static feedline_status run_file(struct session *session, const char *path, struct storage *storage,
                                feedline_error *error)
{
    AUTO(free_pointer) char *text = NULL;
    AUTO(free_pointer) char *folder = realpath(path, NULL);
    FILE *file = folder ? fopen(path, "re") : NULL;
    if (!file)
        return FAIL(error, FEEDLINE_INVALID, "%s: %m", path);
    bool is_empty = getdelim(&text, &(size_t){0}, '\0', file) < 0;
    fclose(file);
    *strrchr(folder, '/') = '\0';

    AUTO(pipeline_free) struct pipeline pipeline = {0};
    TRY(pipeline_parse(is_empty ? "" : text, &(struct pipeline_options){.folder = folder}, &pipeline, error));
    struct plan_options options = {.pipeline = pipeline.canonical, .storage = storage};
    TRY(plan_build(&options, &session->request.plan, error));
    feedline_status status = run_epoch(session, error);
    if (status == FEEDLINE_OK)
        print_line(json_pack("{sIsIsOsOso}", "rows", (json_int_t)session->rows, "skipped",
                             (json_int_t)session->skipped, "notes", session->notes, "reports",
                             session->reports, "declared",
                             field_set_to_json(&session->request.plan->fields)));
    plan_free(session->request.plan);
    return status;
}

static feedline_status run_command(int argc, char **argv, feedline_error *error)
{
    if (argc < 5)
        return FAIL(error, FEEDLINE_INVALID,
                    "usage: run_pipeline PIPELINE SPLIT_SIZE SEED EPOCH [OPTION]...");
    static const atomic_bool never;
    struct session session = {
        .request = {.seed = strtoull(argv[3], NULL, 10),
                    .epoch = strtoull(argv[4], NULL, 10),
                    .cancelled = &never},
        .split_size = MAX(strtoull(argv[2], NULL, 10), 1),
    };
    const char *allow[2] = {0};
    struct storage_options options = {.allow = allow};
    TRY(builtins_register(error));
    for (int i = 5; i < argc; i++) {
        session.quiet |= text_equal(argv[i], "quiet");
        if (strncmp(argv[i], "allow=", 6) == 0)
            allow[0] = argv[i] + 6;
        if (strncmp(argv[i], "cache=", 6) == 0)
            options.cache_size = strtoull(argv[i] + 6, NULL, 10);
        if (strncmp(argv[i], "stop=", 5) == 0)
            session.stop = strtoull(argv[i] + 5, NULL, 10);
        if (strncmp(argv[i], "plugin=", 7) == 0)
            TRY(registry_load(argv[i] + 7, &worker_host, error));
    }
    struct storage *storage;
    TRY(storage_start(&options, &storage, error));
    session.notes = json_array();
    session.reports = json_array();
    feedline_status status = run_file(&session, argv[1], storage, error);
    json_decref(session.notes);
    json_decref(session.reports);
    storage_stop(storage);
    return status;
}

int main(int argc, char **argv)
{
    feedline_error error;
    feedline_status status = run_command(argc, argv, &error);
    if (status != FEEDLINE_OK)
        fprintf(stderr, "%s\n", error.message);
    return error_exit_code(status);
}
