/* A runner is the memory that one thread at a time uses for split after split. Here is what the stages of a
 * split share: making a sample, taking it through steps, and blaming it for a fault. run.c drives the stages.
 * What runs for each sample is inline. */
#pragma once

#include "worker/engine/page_readers.h"
#include "worker/engine/records/record_reader.h"
#include "worker/formats/fields/field_watch.h"
#include "worker/output/block_builder.h"

/* Records that are already at hand, as a stream's are. Positions count them from 0. */
struct given_records {
    void *context;
    /* Returns the record's identity, from which its draws come. */
    uint64_t (*fill)(void *context, uint64_t position, feedline_sample *sample);
    void (*describe)(void *context, uint64_t position, char *text, size_t size);
};

struct run_request {
    struct plan *plan;
    uint64_t seed, epoch;
    struct split split;
    const atomic_bool *cancelled;
    struct reservation *reservation; /* for huge records, or NULL */
    uint64_t enough_bytes;           /* unless 0, `run_samples` stops early once the samples have this many */
    const struct given_records *given; /* in place of the source, or NULL */
};

typedef VEC(feedline_sample *) sample_vec;

/* For column_stage.h. */
struct column_stage {
    uint64_t first, end; /* the positions that it has loaded */
    bool has_columns;    /* else they go one by one */
    feedline_columns columns;
    const struct record_place *places;
    size_t next_row;
    uint64_t wanted_rows, row_bytes; /* 0 before a split's first load */
    struct arena arena;
};

struct runner {
    struct arena arena;
    struct arena row_arena; /* for one sample with late fields */
    struct page_readers page_readers;
    struct record_reader reader;
    struct column_stage column_stage;
    sample_vec samples, emitted;
    sample_vec dealt; /* of a mix: the samples as they were before the first window */
    size_t usual_fields;
    const struct planned_step *late_step; /* unless NULL, the samples still lack their fields from this one */
    struct meter meter, *timing;          /* NULL while the samples are not timed */

    /* For the split in progress. */
    const struct run_request *request;
    struct block_builder builder;
    struct locator locator, ahead;
    struct field_watches watches;
    uint64_t key, end, prefetched;
    bool blamed; /* the error on its way out already names its record */
};

struct runner *runner_new(void);
void runner_free(struct runner *runner);

/* Puts the sample's place, and the operator if any, into the error. Returns FEEDLINE_OK, having dropped the
 * sample, if the pipeline skips such faults. */
MUST_USE feedline_status runner_blame(struct runner *runner, feedline_sample *sample,
                                      const struct planned_step *step, feedline_status status,
                                      feedline_error *error);

static inline feedline_sample *runner_new_sample(struct runner *runner, uint64_t position, uint64_t key,
                                                 size_t capacity)
{
    feedline_sample *sample = arena_alloc(&runner->arena, sizeof *sample + capacity * sizeof(struct field));
    *sample = (feedline_sample){.fields = (struct field *)(sample + 1),
                                .capacity = capacity,
                                .arena = &runner->arena,
                                .watches = &runner->watches,
                                .epoch = runner->request->epoch,
                                .position = position,
                                .key = key,
                                .meter = runner->timing};
    return sample;
}

/* Applies the steps up to `end`, or up to the first that has a window. */
static inline feedline_status runner_apply_steps(struct runner *runner, const struct planned_step *step,
                                                 const struct planned_step *end, feedline_sample *sample,
                                                 feedline_error *error)
{
    for (; step != end && !step->window && !sample->dropped; step++) {
        sample->step = step->draw_key;
        sample->draws = 0;
        meter_switch(sample->meter, step);
        feedline_status status = step->type->apply(step->state, sample, error);
        if (status != FEEDLINE_OK)
            TRY(runner_blame(runner, sample, step, status, error));
        else if (sample->dropped && !step->changes_count)
            return FAIL(error, FEEDLINE_FAILED, "%s dropped a sample, but had not said that it might",
                        step->type->name);
    }
    return FEEDLINE_OK;
}

static inline const struct planned_step *steps_end(const step_vec *steps)
{
    return steps->count ? steps->items + steps->count : steps->items;
}
