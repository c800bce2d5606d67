#include "worker/engine/run.h"

#include <malloc.h>

#include "worker/engine/column_stage.h"
#include "worker/engine/records/mix_tally.h"
#include "worker/engine/window.h"

enum { KEY_OF_SAMPLES = 2, PREFETCH_RECORDS = 64, TIMED_POSITIONS = 16 };

static void prefetch(struct runner *runner, uint64_t position)
{
    runner->prefetched = MAX(runner->prefetched, position);
    for (; runner->prefetched < MIN(position + PREFETCH_RECORDS, runner->end); runner->prefetched++) {
        struct located where;
        feedline_error again_at_the_read;
        if (locator_find(&runner->ahead, runner->prefetched, &where, &again_at_the_read) == FEEDLINE_OK &&
            where.part != MIX_NO_PART)
            record_reader_prefetch(&runner->reader, &where);
    }
}

static inline feedline_status read_record(struct runner *runner, feedline_sample *sample,
                                          feedline_error *error)
{
    struct located where;
    TRY(locator_find(&runner->locator, sample->position, &where, error));
    sample->dropped = where.part == MIX_NO_PART;
    if (sample->dropped)
        return FEEDLINE_OK;
    sample->origin = (__typeof__(sample->origin)){.part = where.part,
                                                  .known = true,
                                                  .shard = where.place.shard,
                                                  .number = where.place.number,
                                                  .turn = where.turn};
    sample->step = UINT64_MAX;
    feedline_status status =
        record_reader_read(&runner->reader, &where, runner->end - sample->position - 1, sample, error);
    return status == FEEDLINE_OK ? status : runner_blame(runner, sample, NULL, status, error);
}

static feedline_status check_wanted(const struct runner *runner, feedline_error *error)
{
    if (atomic_load_explicit(runner->request->cancelled, memory_order_relaxed))
        return FAIL(error, FEEDLINE_CANCELLED, "the split was cancelled");
    return FEEDLINE_OK;
}

static bool needs_columns(const struct runner *runner, uint64_t position)
{
    return position >= runner->column_stage.end && runner->request->plan->reads_columns &&
           !runner->request->given;
}

/* Unlike samples, columns are always timed. Sets `*is_output` if they have gone straight into the block. */
static feedline_status load_columns(struct runner *runner, uint64_t position, bool *is_output,
                                    feedline_error *error)
{
    TRY(check_wanted(runner, error));
    meter_switch(runner->timing, STAGE_SOURCE);
    uint64_t weight = runner->meter.weight;
    meter_start(&runner->meter, 1);
    TRY(column_stage_load(runner, position, error));
    *is_output = column_stage_output(runner);
    meter_switch(&runner->meter, STAGE_SOURCE);
    runner->meter.weight = weight;
    return FEEDLINE_OK;
}

/* Such as a huge document's JSON once it is text, and its text once it is ids. */
static inline void free_unused(feedline_sample *sample, const struct arena_chunk *earlier)
{
    if (sample->arena->huge != earlier)
        arena_free_unused(sample->arena, earlier, sample_uses, sample);
}

/* Reads a position's record, and takes it as far as the first window. */
static feedline_status read_position(struct runner *runner, uint64_t position, feedline_error *error)
{
    const struct plan *plan = runner->request->plan;
    TRY(check_wanted(runner, error));
    if (needs_columns(runner, position))
        TRY(load_columns(runner, position, &(bool){false}, error)); /* within a window */
    bool has_columns = runner->column_stage.has_columns;
    if (!has_columns && plan->num_files && (position - runner->request->split.start) % 8 == 0 &&
        storage_is_slow(plan->options.storage))
        prefetch(runner, position);

    meter_switch(runner->timing, STAGE_SOURCE);
    const struct arena_chunk *earlier = runner->arena.huge;
    const struct given_records *given = runner->request->given;
    feedline_sample *sample =
        runner_new_sample(runner, position, random_derive(runner->key, position), runner->usual_fields);
    if (given)
        sample->key = random_derive(runner->key, given->fill(given->context, position, sample));
    else if (has_columns)
        column_stage_take(&runner->column_stage, sample);
    else
        TRY(read_record(runner, sample, error));
    free_unused(sample, earlier);

    const struct planned_step *next =
        has_columns && plan->column_steps ? &plan->steps.items[plan->column_steps] : plan->steps.items;
    const step_vec *own = &plan->parts[sample->origin.part].steps;
    TRY(runner_apply_steps(runner, own->items, steps_end(own), sample, error));
    if (plan->facts.mixed && !sample->dropped)
        mix_tally_leave_part(&plan->mix, sample);
    TRY(runner_apply_steps(runner, next, steps_end(&plan->steps), sample, error));
    free_unused(sample, earlier);
    runner->usual_fields = MAX(runner->usual_fields, MIN(sample->count + 1, 256));
    if (!sample->dropped)
        VEC_PUSH(&runner->samples, sample);
    return FEEDLINE_OK;
}

static inline feedline_status output_sample(struct runner *runner, uint64_t start, feedline_sample *sample,
                                            feedline_error *error)
{
    if (block_builder_append(&runner->builder, sample, error) != FEEDLINE_OK)
        TRY(runner_blame(runner, sample, NULL, error->status, error));
    else if (runner->request->plan->facts.variable)
        VEC_PUSH(&runner->builder.built->origins, (uint32_t)(start - runner->request->split.start));
    if (sample->ends_batch)
        block_builder_end_batch(&runner->builder);
    return FEEDLINE_OK;
}

/* Works on a copy, in memory that the next one uses again. */
static feedline_status output_late_sample(struct runner *runner, uint64_t start, feedline_sample sample,
                                          feedline_error *error)
{
    arena_reset(sample.arena = &runner->row_arena);
    TRY(window_finish_sample(runner, runner->late_step, &sample, error));
    meter_switch(runner->timing, STAGE_OUTPUT);
    return sample.dropped ? FEEDLINE_OK : output_sample(runner, start, &sample, error);
}

/* Leaves the samples that became rows at the front. */
static feedline_status output_group(struct runner *runner, uint64_t start, feedline_error *error)
{
    const sample_vec *samples = &runner->samples;
    struct page_readers *readers = &runner->page_readers;
    struct block_builder *builder = &runner->builder;
    meter_switch(runner->timing, STAGE_OUTPUT);
    builder->likely_rows = builder->rows + samples->count;
    bool frees_pages =
        runner->arena.huge && page_readers_count(readers, &runner->arena, samples->items, samples->count);
    if (frees_pages)
        block_builder_expect_huge(builder);
    feedline_status status = FEEDLINE_OK;
    size_t first_row = builder->rows, at = 0;
    for (; at < samples->count; at++) {
        feedline_sample *sample = samples->items[builder->rows - first_row] = samples->items[at];
        status = runner->late_step ? output_late_sample(runner, start, *sample, error)
                                   : output_sample(runner, start, sample, error);
        if (status != FEEDLINE_OK)
            break;
        if (frees_pages)
            page_readers_leave(readers, sample);
    }
    if (runner->request->plan->facts.mixed)
        mix_tally_end_group(runner, builder->rows - first_row, samples->count - at);
    return status;
}

/* Runs a group of positions that every window of the pipeline divides: just one, if it has no windows. */
static feedline_status run_group(struct runner *runner, uint64_t start, feedline_error *error)
{
    const struct plan *plan = runner->request->plan;
    arena_reset(&runner->arena);
    runner->samples.count = 0;
    runner->late_step = NULL;
    for (uint64_t position = start; position < MIN(start + plan->common_window, runner->end); position++)
        TRY(read_position(runner, position, error));
    if (plan->facts.mixed)
        mix_tally_begin_group(runner);
    VEC_EACH (step, &plan->steps)
        if (step->window)
            TRY(windows_apply(runner, step, error));
    return output_group(runner, start, error);
}

static feedline_status run_groups(struct runner *runner, feedline_error *error)
{
    const struct run_request *request = runner->request;
    uint64_t window = request->plan->common_window;
    if (request->split.start % window || request->split.count > UINT32_MAX)
        return FAIL(error, FEEDLINE_FAILED, "a split must start at a window, and have under 2^32 positions");
    /* The timed groups are spread over the split, and spare its first, which opens files. */
    uint64_t stride = howmany(request->split.count, MAX(window, TIMED_POSITIONS)) | 1,
             until_timed = stride / 2;
    for (uint64_t start = request->split.start, next; start < runner->end; start = next) {
        bool is_output = false;
        runner->timing = NULL;
        if (needs_columns(runner, start))
            TRY(load_columns(runner, start, &is_output, error));
        if (!is_output && until_timed-- == 0) {
            meter_start(runner->timing = &runner->meter, stride);
            until_timed = stride - 1;
        }
        if (!is_output)
            TRY(run_group(runner, start, error));
        meter_switch(runner->timing, STAGE_SOURCE);
        next = is_output ? runner->column_stage.end : start + window;
        if (request->enough_bytes && block_builder_size(&runner->builder) >= request->enough_bytes)
            runner->end = MIN(next, runner->end);
    }
    return FEEDLINE_OK;
}

static void begin_reading(struct runner *runner, const struct run_request *request)
{
    runner->request = request;
    runner->end = request->split.start + request->split.count;
    runner->prefetched = 0;
    locator_init(&runner->ahead, request->plan, request->seed, request->epoch, request->split.mark);
    record_reader_begin(&runner->reader, request->plan, &runner->arena);
    runner->reader.reservation = request->reservation;
}

void run_prefetch(struct runner *runner, const struct run_request *request)
{
    if (!request->plan->num_files)
        return;
    begin_reading(runner, request);
    prefetch(runner, request->split.start);
    record_reader_abandon(&runner->reader);
    locator_free(&runner->ahead);
}

feedline_status run_samples(struct runner *runner, const struct run_request *request,
                            struct built_block **built, uint64_t *done, feedline_error *error)
{
    struct plan *plan = request->plan;
    begin_reading(runner, request);
    block_builder_begin(&runner->builder, request->split.count, &plan->fields);
    runner->builder.most_bytes = request->enough_bytes;
    runner->builder.keeps_runs = !plan->write_chunks;
    *built = runner->builder.built;
    runner->key = random_derive(random_derive(request->seed, KEY_OF_SAMPLES), request->epoch);
    runner->usual_fields = 0;
    runner->column_stage = (struct column_stage){.arena = runner->column_stage.arena};
    runner->blamed = false;
    locator_init(&runner->locator, plan, request->seed, request->epoch, request->split.mark);
    meter_begin_split(&runner->meter);
    plan_reset_error(error);

    feedline_status status = run_groups(runner, error);
    (*built)->outcome.absent = field_watches_end(&runner->watches, &(*built)->arena);
    if (plan->facts.mixed)
        mix_tally_end_split(runner);
    feedline_error changed;
    if (record_reader_end(&runner->reader, &changed) != FEEDLINE_OK && status != FEEDLINE_CANCELLED) {
        /* Nothing read from a changed file can be trusted, and its records are not at fault. */
        block_builder_truncate(&runner->builder, 0);
        (*built)->outcome = (struct split_outcome){0};
        status = error_set(error, changed.status, "%s", changed.message);
    }
    locator_free(&runner->locator);
    if ((*built)->is_huge) { /* its many samples are no guide to the next split */
        arena_free(&runner->arena);
        malloc_trim(0);
    }
    arena_reset(&runner->arena); /* an idle runner should keep nothing huge */
    locator_free(&runner->ahead);
    const char *source = json_text_at(json_object_get(plan->pipeline.root, "source"), "type");
    (*built)->cost = meter_end_split(&runner->meter, source, &(*built)->arena);
    *done = runner->end - request->split.start;
    *built = block_builder_finish(&runner->builder);
    return built_block_conclude(built, status, error);
}
