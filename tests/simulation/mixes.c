/* A mix of three parts that is changed at each resume, and what it is promised. */
#include <inttypes.h>

#include "common/order/mix_outline.h"
#include "tests/simulation/world.h"

static const uint64_t rates[MIX_PARTS] = {3, 5, 11};

void mix_report(const struct chore *chore, struct findings *findings)
{
    part_findings_list parts = {.items = world_alloc((MIX_PARTS + 1) * sizeof *parts.items),
                                .count = MIX_PARTS + 1};
    for (size_t i = 0; i < parts.count; i++)
        parts.items[i] = (struct part_findings){.names_hash = i,
                                                .stamps_hash = world.data.facts.stamps_hash,
                                                .content = findings->content,
                                                .rate = chore->rates && i < MIX_PARTS ? rates[i] : 0};
    for (size_t i = 0; chore->digest && i < parts.count; i++)
        parts.items[i].content.digests.items =
            arena_copy(world_arena(), findings->content.digests.items, sizeof(uint64_t));
    findings->parts = parts;
    findings->has_rates = chore->rates;
}

const struct mix_schedule *mix_schedule_of(const char *pipeline)
{
    json_auto_t *root = json_loads(pipeline, 0, NULL), *outline = NULL;
    const json_t *source = json_object_get(root, "source");
    struct mix_schedule *schedule = world_alloc(sizeof *schedule);
    feedline_error error;
    REQUIRE(mix_outline_make(source, &outline, &error) == FEEDLINE_OK, "%s", error.message);
    struct mix_sources sources = {.outline = outline,
                                  .history = json_object_get(json_object_get(source, "resume"), "history"),
                                  .rates = world.data.facts.needs_rates ? rates : NULL};
    REQUIRE(mix_schedule_build(sources, UINT64_MAX, world_arena(), schedule, &error) == FEEDLINE_OK, "%s",
            error.message);
    return schedule;
}

const char *mix_invent_source(void)
{
    json_auto_t *parts = json_array();
    for (size_t i = 0; i < MIX_PARTS; i++) {
        int first = (int)between(i == 0, 4), later = (int)between(i == 1, 4);
        json_array_append_new(parts, json_pack("{ss# s[[ii][ii]] s{sssi}}", "name", &"abc"[i], 1, "weight", 0,
                                               first, (int)world.data.length / 2 + 1, later, "source", "type",
                                               "range", "stop", 1));
    }
    json_auto_t *source =
        json_pack("{ss sO sI ss*}", "type", "mix", "datasets", parts, "samples",
                  (json_int_t)world.data.length, "by", world.data.facts.needs_rates ? "id" : NULL);
    AUTO(free_pointer) char *text = json_dumps(source, 0);
    return arena_text(world_arena(), text);
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The records that the parts have given must be their first, and all of their tokens must be here once. */
static void check_values(value_vec *values, bool is_whole)
{
    if (values->count)
        qsort(values->items, values->count, sizeof *values->items, compare_values);
    uint64_t next[MIX_PARTS] = {0}, missing[MIX_PARTS] = {0};
    for (size_t at = 0; at < values->count; at++) {
        uint64_t record = values->items[at] / MOST_TOKENS, part = record % MIX_PARTS;
        REQUIRE(!at || values->items[at] != values->items[at - 1], "sample %" PRIu64 " came twice",
                values->items[at]);
        missing[part]--;
        for (; next[part] <= record / MIX_PARTS; next[part]++)
            missing[part] += data_tokens(&world.data, next[part] * MIX_PARTS + part);
    }
    for (size_t part = 0; is_whole && part < MIX_PARTS; part++)
        REQUIRE(!missing[part], "part %zu lost %" PRIu64 " samples", part, missing[part]);
}

static void check_tallies(const struct trainer *trainer)
{
    feedline_part_stats parts[MIX_PARTS];
    REQUIRE(reading_parts(trainer->reading, parts, MIX_PARTS) == MIX_PARTS, "the mix has other parts");
    VEC_EACH (token, &trainer->tokens)
        parts[*token / MOST_TOKENS % MIX_PARTS].samples--;
    for (size_t part = 0; part < MIX_PARTS; part++)
        REQUIRE(!parts[part].samples, "%s has miscounted part %zu", trainer->peer.name, part);
}

bool run_remixes(void)
{
    AUTO(vec_cleanup) value_vec values = {0};
    struct trainer_plan plan = {.data = &world.data, .epochs = between(1, 2)};
    bool is_whole = true;
    for (uint64_t runs = between(2, 4); runs-- > 0;) {
        plan.source = plan.source && one_in(4) ? plan.source : mix_invent_source();
        world.data.facts.stamps_hash +=
            ANY_OF(0, 2); /* the files were copied, so their content is compared */
        plan.batch = ANY_OF(2, 5, 8);
        plan.world_size = between(1, 3);
        plan.take = runs ? between(0, ANY_OF(2, world.data.length / plan.batch / plan.world_size)) : UNKNOWN;
        trace("%" PRIu64 " ranks take %" PRId64 " of %s from %s", plan.world_size, (int64_t)plan.take,
              plan.source, plan.checkpoint ?: "the start");
        struct trainer *ranks[3];
        for (plan.rank = 0; plan.rank < plan.world_size; plan.rank++)
            ranks[plan.rank] = trainer_start(plan);
        if (!run_to_the_end(ranks, plan.world_size))
            return false;
        for (size_t rank = 0; rank < plan.world_size; rank++) {
            const struct trainer *trainer = ranks[rank];
            if (strstr(trainer->failure.message, "uneven"))
                return false;
            REQUIRE(!trainer->failure.status, "%s failed: %s", trainer->peer.name, trainer->failure.message);
            REQUIRE(text_equal(trainer->checkpoint, ranks[0]->checkpoint),
                    "the ranks' checkpoints differ: %s and %s", trainer->checkpoint, ranks[0]->checkpoint);
            VEC_EACH (value, &trainer->tokens)
                VEC_PUSH(&values, *value);
            check_tallies(trainer);
            feedline_stats stats;
            reading_stats(trainer->reading, &stats);
            is_whole &= !stats.dropped;
        }
        plan.checkpoint = ranks[0]->checkpoint;
    }
    check_values(&values, is_whole);
    return true;
}
