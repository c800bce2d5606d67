#include "tests/fuzz/engine.h"

#include "common/base/log.h"
#include "tests/fuzz/fuzz.h"
#include "worker/builtins.h"
#include "worker/compute/run_split.h"
#include "worker/engine/plan/plan_shards.h"
#include "worker/engine/records/mix_rates.h"
#include "worker/output/rows_parcel.h"
#include "worker/storage/list.h"

enum { SPLIT_POSITIONS = 6, LARGEST_WINDOW = 64 };

#define FIELDS                                                                                             \
    "\"fields\": {\"id\": {\"dtype\": \"int32\"}, \"name\": {\"dtype\": \"string\", \"default\": \"?\"}, " \
    "\"xs\": {\"dtype\": \"float16\", \"shape\": [-1], \"default\": []}},"

static struct source_case {
    const char *type, *file, *settings;
    struct plan *plan; /* kept, because planning takes longer than reading */
} source_cases[] = {
    {"tar", "a.tar", ""},
    {"tfrecord", "a.tfrecord", ""},
    {"lines", "a.txt", ""},
    {"jsonl", "a.jsonl", FIELDS},
    {"csv", "a.csv", ""},
    {"csv", "a.csv", FIELDS "\"missing\": [\"NA\"],"},
    {"csv", "a.csv", FIELDS "\"columns\": [\"id\", \"name\", \"xs\"], \"decimal\": \",\","},
    {"csv", "wide.csv", "\"encoding\": \"utf-16\","},
};

static feedline_status give_index(void *index, const char *address, const struct read_cached_request *request,
                                  struct arena *arena, struct read_cached_reply *reply, feedline_error *error)
{
    struct blob bytes = *(const struct blob *)index;
    *reply = (struct read_cached_reply){bytes.size, bytes};
    return FEEDLINE_OK;
}

static struct storage *start_storage(const char *folder, const struct blob *index)
{
    feedline_error error;
    log_configure("fuzz", LOG_LEVEL_ERROR, false);
    REQUIRE(builtins_register(&error) == FEEDLINE_OK);
    struct storage *storage;
    struct storage_options options = {.allow = (const char *[]){folder, NULL},
                                      .cache_dir = "/dev/null/cache",
                                      .ask_peer = give_index,
                                      .context = (void *)index};
    REQUIRE(storage_start(&options, &storage, &error) == FEEDLINE_OK);
    return storage;
}

static void stop_storage(struct storage **storage)
{
    storage_stop(*storage);
}

static void require_sound_block(const struct block *block)
{
    for (const struct column *column = block->columns; column < block->columns + block->num_columns;
         column++) {
        REQUIRE(text_valid_utf8(column->name, strlen(column->name)) == strlen(column->name));
        for (uint64_t row = 0; row < block->rows; row++) {
            feedline_tensor tensor;
            if (column_has_row(column, row)) {
                column_row(column, row, &tensor);
                require_sound_tensor(&tensor);
            }
        }
    }
}

static void require_sound_parcel(struct built_block *built)
{
    feedline_parcel *parcel;
    feedline_error error;
    REQUIRE(rows_parcel_create(built, &(struct fetch){.all_rows = true}, false, &parcel, &error) ==
            FEEDLINE_OK);
    AUTO(arena_free) struct arena arena = {0};
    struct buffer *expanded;
    struct block block;
    REQUIRE(block_decode(parcel, &arena, &expanded, &block, &(struct split_outcome){0}, &error) ==
            FEEDLINE_OK);
    require_sound_block(&block);
    buffer_release(expanded);
    parcel->release(parcel);
}

static void compute(struct plan *plan, struct split split)
{
    static const atomic_bool never;
    struct runner *runner = runner_new();
    struct built_block *built;
    feedline_error error;
    struct run_request request = {plan, .seed = 1, .split = split, .cancelled = &never};
    REQUIRE(run_split(runner, &request, &built, &error) == FEEDLINE_OK);
    require_sound_parcel(built);
    built_block_release(built);
    runner_free(runner);
}

static feedline_status count_records(struct plan *plan, bool has_peer, feedline_error *error)
{
    AUTO(scan_results_free) struct scan_results scanned = {0};
    for (struct source_part *part = plan->parts; part < plan->parts + plan->num_parts; part++) {
        for (uint64_t shard = 0; part->source->scan && shard < part->counts.num_shards; shard++) {
            part->holders[shard] = has_peer ? "peer" : NULL;
            TRY(plan_scan(plan, part->first_shard + shard, false, &scanned, error));
        }
    }
    return FEEDLINE_OK;
}

static void compute_both_ends(struct plan *plan)
{
    uint64_t length = 0, size = roundup(SPLIT_POSITIONS, plan->common_window);
    (void)order_length(&plan->facts.order, plan->facts.mixed ? &plan->dealt : &plan->parts[0].counts, &length,
                       NULL);
    if (length == 0 || MIN(size, length) > LARGEST_WINDOW)
        return;
    compute(plan, (struct split){0, MIN(size, length)});
    uint64_t last = (length - 1) / size * size;
    if (last > 0)
        compute(plan, (struct split){last, length - last});
}

/* Large tensors are allowed, but a fuzzer would spend its time on them. */
static bool asks_for_large_tensors(json_t *value, bool is_size)
{
    static const char *const sizes[] = {"size", "padding", "length", "shape"};
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        if (asks_for_large_tensors(member, text_is_among(key, sizes, COUNT_OF(sizes))))
            return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (asks_for_large_tensors(json_array_get(value, i), is_size))
            return true;
    return is_size && json_number_value(value) > 100;
}

static feedline_status measure_parts(struct plan *plan, feedline_error *error)
{
    static const atomic_bool never;
    AUTO(vec_cleanup) u64_list rates = {0};
    if (!plan->facts.needs_rates)
        return FEEDLINE_OK;
    TRY(mix_rates_measure(plan, &never, &rates, error));
    return plan_learn_rates(plan, &rates, error);
}

void run_pipeline_text(const char *text, const char *folder)
{
    feedline_error error;
    AUTO(stop_storage) struct storage *storage = start_storage(folder, NULL);
    AUTO(pipeline_free) struct pipeline pipeline = {0};
    feedline_status status = pipeline_parse(text, &(struct pipeline_options){folder}, &pipeline, &error);
    REQUIRE(status == FEEDLINE_OK || status == FEEDLINE_INVALID);
    struct plan *plan;
    if (status != FEEDLINE_OK || asks_for_large_tensors(pipeline.root, false) ||
        plan_build(&(struct plan_options){pipeline.canonical, .storage = storage}, &plan, &error) !=
            FEEDLINE_OK)
        return;
    REQUIRE(text_equal(plan->pipeline.canonical, pipeline.canonical));
    if (!plan->write_chunks && count_records(plan, false, &error) == FEEDLINE_OK &&
        measure_parts(plan, &error) == FEEDLINE_OK)
        compute_both_ends(plan);
    plan_free(plan);
}

const char *source_file_name(uint8_t choice)
{
    return source_cases[choice % COUNT_OF(source_cases)].file;
}

void run_source(uint8_t choice, const char *folder, const struct blob *index)
{
    feedline_error error;
    struct source_case *source = &source_cases[choice % COUNT_OF(source_cases)];
    AUTO(stop_storage) struct storage *storage = start_storage(folder, index);
    AUTO(arena_free) struct arena arena = {0};
    const char *path = arena_format(&arena, "%s/%s", folder, source->file);
    const char *text =
        arena_format(&arena, "{\"on_error\": \"skip\", \"source\": {\"type\": \"%s\", %s \"files\": \"%s\"}}",
                     source->type, source->settings, path);
    if (!source->plan)
        REQUIRE(plan_build(&(struct plan_options){text, .storage = storage}, &source->plan, &error) ==
                FEEDLINE_OK);

    struct source_part *part = source->plan->parts;
    source->plan->options.storage = storage;
    part->listing.files.count = 0;
    REQUIRE(storage_list(storage, path, &arena, &part->listing.files, &error) == FEEDLINE_OK);
    shard_counts_free(&part->counts);
    shard_counts_init(&part->counts, &(uint64_t){UNKNOWN}, 1);
    if (count_records(source->plan, index, &error) == FEEDLINE_OK)
        compute_both_ends(source->plan);
}
