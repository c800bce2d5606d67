/* Made-up data. Each record yields tokens that name it, so a sample that is lost, repeated or moved shows. */
#include "tests/simulation/world.h"

enum { MOST_SHARDS = 12, MOST_RECORDS = 90, RECORDS_FOR_A_LONG_ONE = 40 };

static void invent_order(struct order_rule *order)
{
    static uint64_t fractions[] = {UINT64_C(3) << 61, UINT64_C(1) << 61};
    order->shuffle = one_in(2);
    order->resample = order->shuffle && one_in(6);
    order->draws = order->resample ? ANY_OF(0, 70) : 0;
    order->shards = order->resample ? 0 : ANY_OF(0, 1, 3);
    order->slice_stop = UNKNOWN;
    if (one_in(6)) {
        order->fractions = (u64_list){fractions, COUNT_OF(fractions)};
        order->part = between(0, 1);
    } else {
        order->slice_start = one_in(5) ? between(0, 40) : 0;
        order->slice_stop = one_in(5) ? between(40, 300) : UNKNOWN;
    }
}

void data_invent(struct data *data, bool is_mix)
{
    uint64_t counts[MOST_SHARDS], num_shards = between(1, MOST_SHARDS), largest = ANY_OF(3, 30, MOST_RECORDS);
    for (size_t i = 0; i < num_shards; i++)
        counts[i] = one_in(6) ? 0 : between(1, largest);
    shard_counts_init(&data->counts, counts, num_shards);

    struct job_facts *facts = &data->facts;
    *facts = (struct job_facts){
        .num_files = num_shards, .names_hash = 1, .versions_hash = 2, .stamps_hash = 3, .fields = "{}"};
    invent_order(&facts->order);
    facts->variable = one_in(2);
    facts->window = ANY_OF(1, 1, 4, 32);
    facts->has_items = one_in(2);
    REQUIRE(order_length(&facts->order, &data->counts, &data->length, NULL), "the epoch has no length");
    if (is_mix) {
        facts->mixed = true;
        facts->order = (struct order_rule){.slice_stop = UNKNOWN};
        facts->samples = data->length = between(1, 300);
        facts->has_windows = facts->variable || facts->window > 1;
        facts->needs_rates = one_in(2);
    }
    data->has_long_records = one_in(2);
    data->row_length = facts->variable ? ANY_OF(0, 0, 0, 1, 4, 16) : 0;
    data->usual_batch = facts->variable && !data->row_length ? ANY_OF(0, 0, 1, 2, 9) : 0;
    data->needs_scans = !one_in(4);
    data->seed = random_next(&world.random);
    data->position_ns = ANY_OF(100000, 2000000, 8000000);
    data->row_bytes = ANY_OF(8, 200000);
    data->giant = one_in(4) ? between(0, data->length) : UNKNOWN;
    data->bad = UNKNOWN;
}

uint64_t data_tokens(const struct data *data, uint64_t record)
{
    struct random random = {random_derive(data->seed, record)};
    bool is_long = data->has_long_records && !random_below(&random, RECORDS_FOR_A_LONG_ONE);
    return data->facts.variable ? random_below(&random, is_long ? MOST_TOKENS + 1 : 3) : 1;
}

static uint64_t record_at(const struct order *order, struct order_cursor *cursor, uint64_t position)
{
    REQUIRE(order_seek(order, cursor, position, NULL), "a split runs past the epoch's end");
    if (order->rule.resample)
        return position; /* only workers know what is drawn, and here each draw must have a name of its own */
    struct record_place place = order_locate(order, &cursor->group, position - cursor->mark.start);
    return place.shard * MOST_RECORDS + place.number;
}

static uint64_t dealt_at(const struct mix_schedule *schedule, uint64_t epoch, uint64_t position)
{
    struct mix_turn turn = mix_turn_at(
        schedule, schedule->first_record + (epoch - schedule->epoch) * schedule->samples + position);
    REQUIRE(turn.part != MIX_NO_PART, "a split has a position that the mix does not deal");
    return turn.count * MIX_PARTS + turn.part;
}

static void cut_batches(const struct data *data, struct split_rows *rows)
{
    for (size_t end = 1; end <= rows->values.count; end++)
        if (end == rows->values.count || rows->origins.items[end] != rows->origins.items[end - 1] ||
            random_derive(~data->seed, rows->values.items[end]) % data->usual_batch == 0)
            VEC_PUSH(&rows->batch_ends, end);
}

struct split_rows data_compute(const struct data *data, uint64_t epoch, struct split split)
{
    struct split_rows rows = {0};
    struct order order;
    order_init(&order, &data->facts.order, &data->counts, order_key(data->seed, epoch, 0));
    struct order_cursor cursor = {.mark = split.mark};
    uint64_t window = data->facts.window, end = split.start + split.count, length = data->row_length ?: 1;
    REQUIRE(split.start % window == 0 && (end % window == 0 || end == data->length), "a split cuts a window");
    for (uint64_t start = split.start; start < end; start += window) {
        size_t first = rows.tokens.count;
        for (uint64_t position = start; position < MIN(start + window, end); position++) {
            uint64_t record = data->schedule ? dealt_at(data->schedule, epoch, position)
                                             : record_at(&order, &cursor, position);
            for (uint64_t token = data_tokens(data, record); token-- > 0;)
                VEC_INSERT(&rows.tokens, first,
                           record * MOST_TOKENS + token); /* a window reverses its records */
        }
        while (rows.tokens.count % length)
            VEC_PUSH(&rows.tokens, NO_TOKEN);
        for (; first < rows.tokens.count; first += length) {
            VEC_PUSH(&rows.values, rows.tokens.items[first]);
            VEC_PUSH(&rows.origins, start - split.start);
        }
    }
    order_group_free(&cursor.group);
    if (data->usual_batch)
        cut_batches(data, &rows);
    return rows;
}

void split_rows_free(struct split_rows *rows)
{
    VEC_FREE(&rows->values);
    VEC_FREE(&rows->origins);
    VEC_FREE(&rows->tokens);
    VEC_FREE(&rows->batch_ends);
}

static struct split_report given_up(uint64_t rows, uint64_t bytes, uint64_t positions)
{
    return (struct split_report){
        .rows = rows, .bytes = bytes, .fault.status = FEEDLINE_UNAVAILABLE, .outgrown_after = positions};
}

struct split_report data_measure(const struct data *data, uint64_t epoch, struct split split)
{
    uint64_t window = data->facts.window, count = split.count;
    if (split.most_bytes && count > window && data->giant >= split.start &&
        data->giant - split.start < count - 1)
        return given_up(1, 1, 1);
    /* What a mix deals is known only from a trainer's fetch. */
    if (data->facts.variable && !data->facts.mixed) {
        AUTO(split_rows_free) struct split_rows rows = data_compute(data, epoch, split);
        count = rows.values.count;
        for (size_t made = 1; split.most_bytes && made <= count; made++) {
            uint64_t done = rows.origins.items[made - 1] + window;
            bool ends_window = made == count || rows.origins.items[made] >= done;
            if (ends_window && made * data->row_bytes >= split.most_bytes && done < split.count)
                return given_up(made, made * data->row_bytes, done);
        }
    }
    return (struct split_report){
        .rows = count, .bytes = count * data->row_bytes, .elapsed_ns = split.count * data->position_ns};
}
