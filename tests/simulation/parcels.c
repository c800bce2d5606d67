/* What workers answer to fetches. A row is its value and, if it is packed, its tokens. */
#include "common/data/message.h"
#include "common/data/runs.h"
#include "tests/simulation/world.h"

enum { VALUES_PART, TOKENS_PART, LAYOUT_PART, MOST_PARTS };

static void release(feedline_parcel *parcel)
{
}

static feedline_parcel *seal(const struct block_header *header, const feedline_part *parts, size_t count)
{
    AUTO(vec_cleanup) byte_vec encoded = {0};
    message_encode(&block_header_type, header, &encoded);
    feedline_parcel *parcel = world_alloc(sizeof *parcel);
    *parcel = (feedline_parcel){arena_copy(world_arena(), encoded.items, encoded.count), encoded.count,
                                arena_copy(world_arena(), parts, count * sizeof *parts), count, release};
    return parcel;
}

feedline_parcel *parcel_of_fault(struct fault fault)
{
    return seal(&(struct block_header){.outcome.fault = fault}, NULL, 0);
}

/* Each token counts as a sample of its part. */
static void tally_parts(const struct split_rows *rows, uint64_t length, struct split_outcome *outcome)
{
    static uint64_t part_lengths[MIX_PARTS] = {1, 1, 1};
    outcome->part_lengths = (u64_list){part_lengths, MIX_PARTS};
    for (size_t at = 0; at < rows->tokens.count; at++) {
        uint64_t token = rows->tokens.items[at];
        uint64_t tally[TALLY_WIDTH] = {
            [TALLY_ROW] = at / length, [TALLY_PART] = token / MOST_TOKENS % MIX_PARTS, [TALLY_SAMPLES] = 1};
        if (token != NO_TOKEN)
            VEC_APPEND(&outcome->part_tallies, tally, TALLY_WIDTH);
    }
}

/* The caller frees its tallies. */
static struct split_outcome outcome_of(const struct data *data, const struct split_rows *rows)
{
    struct split_outcome outcome = {.rows = rows->values.count, .batch_ends = rows->batch_ends};
    uint32_t *origins = world_alloc(rows->origins.count * sizeof *origins);
    for (size_t i = 0; i < rows->origins.count; i++)
        origins[i] = (uint32_t)rows->origins.items[i];
    outcome.origins =
        (struct blob){origins, data->facts.variable ? rows->origins.count * sizeof *origins : 0};
    if (data->schedule)
        tally_parts(rows, data->row_length ?: 1, &outcome);
    if (data->row_length) {
        outcome.padding = (struct padding){.windows = 1, .items = rows->tokens.count, .advice = "none"};
        VEC_EACH (token, &rows->tokens)
            outcome.padding.avoidable = outcome.padding.padded += *token == NO_TOKEN;
    }
    return outcome;
}

/* As runs where that is shorter. Returns the size. */
static size_t write_tokens(const uint64_t *tokens, size_t length, uint32_t *into)
{
    struct item_run runs[MOST_TOKENS];
    size_t count = 0;
    for (size_t at = 0; at < length; at++) {
        into[at] = (uint32_t)tokens[at];
        struct item_run *last = count ? &runs[count - 1] : NULL;
        if (last && last->first + last->count * last->step == into[at])
            last->count++;
        else
            runs[count++] = (struct item_run){.count = 1, .first = into[at], .step = tokens[at] != NO_TOKEN};
    }
    if (count * sizeof *runs >= length * sizeof *into)
        return length * sizeof *into;
    memcpy(into, runs, count * sizeof *runs);
    return count * sizeof *runs;
}

static void fill_parts(const struct split_rows *rows, const u64_list *chosen, uint64_t length,
                       feedline_part parts[MOST_PARTS])
{
    enum { WIDTH = LAYOUT_SHAPE + 1 };
    size_t count = chosen->count, stride = roundup(length * sizeof(uint32_t), 8);
    uint64_t *values = world_alloc(count * sizeof *values),
             *layout = world_alloc(count * WIDTH * sizeof *layout);
    char *tokens = world_alloc(count * stride);
    for (size_t at = 0; at < count; at++) {
        values[at] = rows->values.items[chosen->items[at]];
        size_t size = write_tokens(rows->tokens.items + chosen->items[at] * length, length,
                                   (void *)(tokens + at * stride));
        memcpy(layout + at * WIDTH, (uint64_t[WIDTH]){at * stride, size, length}, WIDTH * sizeof *layout);
    }
    parts[VALUES_PART] = (feedline_part){values, count * sizeof *values, -1};
    parts[TOKENS_PART] = (feedline_part){tokens, count * stride, -1};
    parts[LAYOUT_PART] = (feedline_part){layout, count * WIDTH * sizeof *layout, -1};
}

feedline_parcel *parcel_for(const struct data *data, const struct fetch *fetch)
{
    AUTO(split_rows_free) struct split_rows rows = data_compute(data, fetch->epoch, fetch->split);
    AUTO(vec_cleanup) u64_list chosen = {0};
    u64_list ranges = fetch->all_rows ? (u64_list){(uint64_t[]){0, rows.values.count}, 2} : fetch->ranges;
    for (size_t i = 0; i < ranges.count; i += 2)
        for (uint64_t row = ranges.items[i]; row < ranges.items[i] + ranges.items[i + 1]; row++)
            VEC_PUSH(&chosen, row);
    REQUIRE(!chosen.count || VEC_LAST(&chosen) < rows.values.count, "a fetch asks for rows past its split");
    if (fetch->room && chosen.count * data->row_bytes > fetch->room)
        return seal(&(struct block_header){.withheld = chosen.count * data->row_bytes}, NULL, 0);

    trait_run_list traits = {.items = &(struct trait_run){0}, .count = 1};
    struct column_header columns[] = {
        {.name = "first", .dtype = FEEDLINE_UINT64, .traits = traits},
        {.name = "tokens",
         .dtype = FEEDLINE_INT32,
         .rank = 1,
         .varied = true,
         .has_runs = true,
         .traits = traits},
    };
    struct block_header header = {.outcome = outcome_of(data, &rows),
                                  .rows = chosen.count,
                                  .columns = {.items = columns, .count = data->row_length ? 2 : 1}};
    feedline_part parts[MOST_PARTS];
    fill_parts(&rows, &chosen, data->row_length, parts);
    feedline_parcel *parcel = seal(&header, parts, data->row_length ? MOST_PARTS : 1);
    VEC_FREE(&header.outcome.part_tallies);
    return parcel;
}
