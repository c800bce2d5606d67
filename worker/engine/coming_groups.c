#include "worker/engine/coming_groups.h"

#include "worker/table/table.h"

/* Only so many positions are looked at. A group that they miss is decoded when it is read. */
enum { LOOKS = MOST_COMING_GROUPS };

/* In the background they are decoded whether or not they will be needed, and else only for as long as one
 * waits. */
enum { GROUPS_IN_BACKGROUND = 4, GROUPS_MEANWHILE = 16 };

struct group_search {
    const struct run_request *request;
    uint64_t gap, groups_ahead;
};

static uint64_t rows_allowed(const struct plan *plan)
{
    uint64_t least = UINT64_MAX;
    for (const struct source_part *part = plan->parts; part < plan->parts + plan->num_parts; part++)
        least = MIN(least, part->table ? table_rows_ahead(part->table) : 0);
    return least;
}

/* Groups after the split's own may be for other hosts, unless splits come here so often that each group has
 * one. */
static uint64_t positions_to_search(struct group_search search, uint64_t allowed, const struct located *first)
{
    const struct source_part *part = &search.request->plan->parts[first->part];
    uint64_t rows = table_rows_in(part->table, first->place.shard),
             mixed_rows = rows * MAX(part->rule.shards, 1);
    bool has_all = search.gap > 0 && search.gap <= mixed_rows && mixed_rows <= allowed;
    uint64_t positions =
        search.request->split.count + (has_all ? MAX(search.groups_ahead * rows, mixed_rows) : 0);
    /* The last position's group must have room too. */
    return MAX(MIN(positions, allowed - MIN(rows, allowed)), 1);
}

/* Any row of a shuffle needs all of its groups. Without room for two shuffles, the next would push out groups
 * that are still being read, perhaps by the split before. */
static bool would_displace(struct group_search search, uint64_t allowed, const struct located *where,
                           uint64_t into_split)
{
    return where->shuffle && where->shuffle->size > allowed + allowed / 2 &&
           (where->offset < into_split || where->offset - into_split < search.gap);
}

static void consider(const struct plan *plan, const struct located *where, struct coming_groups *coming)
{
    struct coming_group group = {
        .table = plan->parts[where->part].table, .shard = where->place.shard, .is_shuffled = where->shuffle};
    for (size_t i = 0; i < coming->count; i++)
        if (coming->items[i].table == group.table && coming->items[i].shard == group.shard)
            return;
    feedline_rows row = {
        .count = 1, .places = &where->place, .shuffle = where->shuffle, .offset = where->offset};
    group.bytes = table_cost_ahead(group.table, &row);
    coming->items[coming->count++] = group;
}

static void find(struct group_search search, struct coming_groups *coming)
{
    const struct run_request *request = search.request;
    coming->count = 0;
    uint64_t allowed = rows_allowed(request->plan);
    if (request->split.has_killed || !allowed)
        return;
    AUTO(locator_free) struct locator locator;
    locator_init(&locator, request->plan, request->seed, request->epoch, request->split.mark);
    struct located where;
    feedline_error past_the_end;
    for (uint64_t look = 0, positions = 0; look < LOOKS; look++) {
        uint64_t position = request->split.start + positions * look / LOOKS;
        if (locator_find(&locator, position, &where, &past_the_end) != FEEDLINE_OK)
            return;
        if (where.part == MIX_NO_PART)
            continue;
        if (would_displace(search, allowed, &where, position - request->split.start))
            return;
        positions = positions ?: positions_to_search(search, allowed, &where);
        consider(request->plan, &where, coming);
    }
}

void coming_groups_find(const struct run_request *request, uint64_t gap, struct coming_groups *coming)
{
    find((struct group_search){.request = request, .gap = gap, .groups_ahead = GROUPS_IN_BACKGROUND}, coming);
}

void coming_groups_decode_meanwhile(const struct run_request *request, const feedline_rows *awaited)
{
    struct table *table = request->plan->parts->table;
    if (!table || awaited->shuffle || !table_would_wait(table, awaited))
        return;
    struct coming_groups coming;
    find((struct group_search){.request = request, .gap = 1, .groups_ahead = GROUPS_MEANWHILE}, &coming);
    for (size_t i = 0; i < coming.count && !*request->cancelled && table_would_wait(table, awaited); i++)
        if (coming.items[i].bytes)
            table_decode_ahead(table, coming.items[i].shard, false, false);
}
