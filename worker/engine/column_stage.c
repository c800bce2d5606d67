#include "worker/engine/column_stage.h"

#include "common/base/limits.h"
#include "worker/engine/coming_groups.h"

/* The rows stay in a core's own cache, and yet outweigh what each column costs by itself. */
#define TARGET_BYTES (256 * KIB)
#define BYTES_FOR_EACH_COLUMN 256

enum { FIRST_ROWS = 16, MOST_ROWS = 4096, GROWTH = 8 };

/* They end with a window or within the first, so that the samples of one window outlive none of their values.
 */
static uint64_t rows_to_load(const struct runner *runner, uint64_t position)
{
    const struct column_stage *stage = &runner->column_stage;
    uint64_t window = runner->request->plan->common_window, enough = runner->request->enough_bytes;
    uint64_t count = stage->wanted_rows ?: FIRST_ROWS;
    if (enough && stage->row_bytes)
        count =
            MIN(count, (enough - MIN(block_builder_size(&runner->builder), enough)) / stage->row_bytes + 1);
    uint64_t end = position + count, last_window = end / window * window;
    return MIN(last_window > position ? last_window : end, runner->end) - position;
}

static feedline_status fill_columns(struct runner *runner, const feedline_rows *rows, feedline_error *error)
{
    struct column_stage *stage = &runner->column_stage;
    const struct plan *plan = runner->request->plan;
    feedline_columns *columns = &stage->columns;
    *columns = (feedline_columns){.rows = rows->count, .arena = &stage->arena, .watches = &runner->watches};
    TRY(record_reader_read_rows(&runner->reader, rows, columns, error));
    stage->row_bytes = columns_size(columns) / rows->count + 1;
    uint64_t target = MAX(TARGET_BYTES, columns->count * BYTES_FOR_EACH_COLUMN);
    stage->wanted_rows =
        MIN(MIN(target / stage->row_bytes + 1, (stage->wanted_rows ?: FIRST_ROWS) * GROWTH), MOST_ROWS);
    for (size_t i = 0; i < plan->column_steps && columns->rows; i++) {
        const struct planned_step *step = &plan->steps.items[i];
        meter_switch(&runner->meter, step);
        columns->step = step->place;
        TRY(step->type->apply_columns(step->state, columns, error));
    }
    return FEEDLINE_OK;
}

feedline_status column_stage_load(struct runner *runner, uint64_t position, feedline_error *error)
{
    struct column_stage *stage = &runner->column_stage;
    const struct plan *plan = runner->request->plan;
    if (position % plan->common_window == 0)
        arena_reset(&stage->arena);
    size_t most = rows_to_load(runner, position);
    struct record_place *places = arena_alloc(&stage->arena, most * sizeof *places);
    feedline_rows rows = {.count = most, .places = places, .reader = runner->reader.of_parts.items};
    TRY(locator_find_rows(&runner->locator, position, places, &rows, error));
    coming_groups_decode_meanwhile(runner->request, &rows);
    stage->first = position;
    stage->end = position + rows.count;
    stage->places = places;
    stage->next_row = 0;
    /* Going one by one asks slow storage for the records ahead. */
    stage->has_columns = plan->parts->table || !storage_is_slow(plan->options.storage);
    feedline_status status = stage->has_columns ? fill_columns(runner, &rows, error) : FEEDLINE_OK;
    if (status == FEEDLINE_OK || status == FEEDLINE_CANCELLED || status == FEEDLINE_UNAVAILABLE)
        return status;
    stage->has_columns = false;
    stage->wanted_rows = MAX(rows.count / GROWTH, FIRST_ROWS);
    plan_reset_error(error);
    return FEEDLINE_OK;
}

static uint64_t position_of(const struct column_stage *stage, size_t row)
{
    return stage->first + (stage->columns.origins ? stage->columns.origins[row] : row);
}

bool column_stage_output(struct runner *runner)
{
    const struct column_stage *stage = &runner->column_stage;
    const struct plan *plan = runner->request->plan;
    if (!stage->has_columns || plan->column_steps < plan->steps.count)
        return false;
    meter_switch(&runner->meter, STAGE_OUTPUT);
    feedline_error again_by_samples;
    if (block_builder_append_columns(&runner->builder, &stage->columns, &again_by_samples) != FEEDLINE_OK)
        return false;
    for (size_t row = 0; plan->facts.variable && row < stage->columns.rows; row++)
        VEC_PUSH(&runner->builder.built->origins,
                 (uint32_t)(position_of(stage, row) - runner->request->split.start));
    return true;
}

void column_stage_take(struct column_stage *stage, feedline_sample *sample)
{
    struct record_place place = stage->places[sample->position - stage->first];
    sample->origin =
        (__typeof__(sample->origin)){.known = true, .shard = place.shard, .number = place.number};
    if (stage->next_row < stage->columns.rows && position_of(stage, stage->next_row) == sample->position)
        columns_to_sample(&stage->columns, stage->next_row++, sample);
    else
        sample_drop(sample);
}
