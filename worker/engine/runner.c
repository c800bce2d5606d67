#include "worker/engine/runner.h"

#include <inttypes.h>
#include <stdio.h>

enum { SKIP_NOTES = 5 };

struct runner *runner_new(void)
{
    return NEW(struct runner);
}

void runner_free(struct runner *runner)
{
    arena_free(&runner->arena);
    arena_free(&runner->row_arena);
    arena_free(&runner->column_stage.arena);
    record_reader_free(&runner->reader);
    page_readers_free(&runner->page_readers);
    meter_free(&runner->meter);
    VEC_FREE(&runner->samples);
    VEC_FREE(&runner->emitted);
    VEC_FREE(&runner->dealt);
    free(runner);
}

feedline_status runner_blame(struct runner *runner, feedline_sample *sample, const struct planned_step *step,
                             feedline_status status, feedline_error *error)
{
    error->status = status;
    runner->blamed = true;
    if (status != FEEDLINE_BAD_RECORD && status != FEEDLINE_FAILED && status != FEEDLINE_INVALID)
        return status; /* storage has named the file, and the record is innocent */

    char place[sizeof error->message / 2];
    struct located where = {.part = sample->origin.part,
                            .place = {.shard = sample->origin.shard, .number = sample->origin.number}};
    const struct given_records *given = runner->request->given;
    if (given)
        given->describe(given->context, sample->position, place, sizeof place);
    else if (sample->origin.known)
        record_reader_describe(&runner->reader, &where, place, sizeof place);
    else
        snprintf(place, sizeof place, "a sample from the window at position %" PRIu64, sample->position);
    if (step && strncmp(error->message, step->type->name, strlen(step->type->name)) != 0)
        error_wrap(error, "%s", step->type->name);
    error_wrap(error, "%s", place);

    if (status != FEEDLINE_BAD_RECORD)
        return error->status = FEEDLINE_FAILED;
    if (!runner->request->plan->skips_bad_records)
        return error_hint(error, "to skip such records, set \"on_error\": \"skip\"");
    struct built_block *built = runner->builder.built;
    if (!built->outcome.skipped)
        built->outcome.skip_notes.items = arena_zeroed(&built->arena, SKIP_NOTES, sizeof(char *));
    built->outcome.skipped += 1 + (uint64_t)sample->more_lost;
    if (built->outcome.skip_notes.count < SKIP_NOTES)
        built->outcome.skip_notes.items[built->outcome.skip_notes.count++] =
            arena_text(&built->arena, error->message);
    sample->dropped = true;
    runner->blamed = false;
    plan_reset_error(error);
    return FEEDLINE_OK;
}
