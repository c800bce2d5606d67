#include "worker/engine/records/mix_tally.h"

/* A field that is missing is for the step that needs it to complain of. */
static void count_tokens(feedline_sample *sample, const char *name)
{
    feedline_error ignored;
    if (mix_count_items(sample, name, &sample->origin.tokens, &ignored) != FEEDLINE_OK)
        sample->origin.tokens = 0;
}

void mix_tally_leave_part(const struct planned_mix *mix, feedline_sample *sample)
{
    if (mix->by && !mix->packed_field)
        count_tokens(sample, mix->by);
    if (!mix->part_field)
        return;
    int64_t *number = sample_alloc(sample, sizeof *number);
    *number = sample->origin.part;
    sample_set(sample, mix->part_field,
               &(feedline_tensor){.dtype = FEEDLINE_INT64, .data = number, .size = sizeof *number});
}

void mix_tally_begin_group(struct runner *runner)
{
    const char *packed_field = runner->request->plan->mix.packed_field;
    runner->dealt.count = 0;
    VEC_EACH (sample, &runner->samples) {
        if (packed_field)
            count_tokens(*sample, packed_field);
        VEC_PUSH(&runner->dealt, *sample);
    }
}

static void add(u64_list *tallies, size_t row_start, uint64_t row, const feedline_sample *sample)
{
    size_t at = row_start;
    while (at < tallies->count && tallies->items[at + TALLY_PART] != sample->origin.part)
        at += TALLY_WIDTH;
    const uint64_t empty[TALLY_WIDTH] = {[TALLY_ROW] = row, [TALLY_PART] = sample->origin.part};
    if (at == tallies->count)
        VEC_APPEND(tallies, empty, TALLY_WIDTH);
    uint64_t *tally = tallies->items + at;
    tally[TALLY_SAMPLES]++;
    tally[TALLY_TOKENS] += sample->origin.tokens;
    tally[TALLY_GIVEN] = MAX(tally[TALLY_GIVEN], sample->origin.turn + 1);
}

void mix_tally_end_group(struct runner *runner, size_t rows, size_t unmade)
{
    u64_list *tallies = &runner->builder.built->part_tallies;
    size_t records = runner->dealt.count, shares = rows + unmade;
    for (size_t at = 0; at < rows; at++) {
        size_t row_start = tallies->count, row = runner->builder.rows - rows + at;
        const feedline_sample *sample = runner->samples.items[at];
        if (sample->origin.known) {
            add(tallies, row_start, row, sample);
            continue;
        }
        for (size_t i = at * records / shares; i < (at + 1) * records / shares; i++)
            add(tallies, row_start, row, runner->dealt.items[i]);
    }
}

void mix_tally_end_split(struct runner *runner)
{
    struct built_block *built = runner->builder.built;
    size_t count = runner->request->plan->num_parts;
    u64_list lengths = {.items = arena_zeroed(&built->arena, count, sizeof *lengths.items), .count = count};
    for (size_t i = 0; i < count; i++)
        lengths.items[i] = runner->locator.part_walks[i].length;
    built->outcome.part_lengths = lengths;
    built->outcome.part_tallies = built->part_tallies;
}
