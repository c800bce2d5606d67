/* Counting an epoch's groups only as far ahead as someone needs, so that the first batch waits only for the
 * first files, and a resumed run never looks at those behind it. */
#include "dispatcher/machine/state.h"

enum { MOST_SHARDS_AHEAD = 4096 };

void frontier_start(struct frontier *frontier, uint64_t position, struct mark mark)
{
    frontier->marks.count = 0;
    *frontier = (struct frontier){.position = position, .marks = frontier->marks, .counted = mark};
}

static void want_scans(struct machine *machine, struct job *job, const u64_list *shards)
{
    VEC_EACH (shard, shards)
        job_want_scan(machine, job, *shard);
}

/* Keeps every thread busy with the shards that come next. Only remote or large files make this wait. */
static void scan_ahead(struct machine *machine, struct job *job, const struct order *order, uint64_t group,
                       uint64_t shards)
{
    u64_list *missing = &machine->scratch_shards;
    uint64_t width = order->rule.shuffle ? MAX(order->rule.shards, 1) : 1;
    for (uint64_t end = MIN(group + howmany(shards, width), order->num_groups); group < end; group++) {
        missing->count = 0;
        if (!order_load_group(order, group, &machine->scratch_group, missing))
            want_scans(machine, job, missing);
    }
}

static bool any_failed(const struct job *job, const u64_list *shards)
{
    VEC_EACH (shard, shards)
        if (job->scans[*shard] == SCAN_FAILED)
            return true;
    return false;
}

void frontier_count(struct machine *machine, struct iteration *iteration, struct frontier *frontier,
                    uint64_t position)
{
    struct job *job = iteration->job;
    const struct job_facts *facts = &job->plan.facts;
    bool owes_scans = frontier->scan_from && frontier->position >= frontier->scan_from;
    if (frontier->counted_all || (frontier->counted.start > position && !owes_scans))
        return;
    bool is_first = !frontier->marks.count;
    bool all_known = job->counts.num_known == job->counts.num_shards;
    if (facts->mixed && !all_known) {
        job_want_all_counts(machine, job);
        frontier->stuck = job->fault.status;
        return;
    }

    struct order order;
    order_init(&order, &facts->order, facts->mixed ? &job->dealt : &job->counts,
               order_key(job->settings.seed, iteration->key.epoch, 0));
    struct order_group *group = &machine->scratch_group;
    u64_list *missing = &machine->scratch_shards;
    missing->count = 0;
    struct mark *next = &frontier->counted;
    while (next->start <= position && next->group < order.num_groups &&
           order_load_group(&order, next->group, group, missing)) {
        if (group->size)
            VEC_PUSH(&frontier->marks, *next);
        *next = (struct mark){next->group + 1, MIN(next->start + group->size, LIMIT_POSITIONS)};
    }
    frontier->counted_all = next->group >= order.num_groups;
    frontier->stuck = any_failed(job, missing);
    want_scans(machine, job, missing);
    /* The first steps go ahead of the scans of later files, which would take every thread. */
    frontier->scan_from = is_first && next->start > position ? position : 0;
    if (all_known || order.whole || frontier->scan_from)
        return;
    uint64_t lacking = position - MIN(position, next->start);
    uint64_t typical = next->group ? MAX(next->start / next->group, 1) : UINT64_MAX;
    scan_ahead(machine, job, &order, next->group,
               MIN(MAX(machine->threads, 1) + lacking / typical, MOST_SHARDS_AHEAD));
}

/* How many marks are at or before the position. */
static size_t marks_until(const struct frontier *frontier, uint64_t position)
{
    size_t low = 0, high = frontier->marks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (frontier->marks.items[middle].start <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mark frontier_mark(const struct frontier *frontier, uint64_t position)
{
    size_t count = marks_until(frontier, position);
    return count ? frontier->marks.items[count - 1] : frontier->counted;
}

void frontier_forget(struct frontier *frontier, uint64_t group)
{
    size_t behind = marks_until(frontier, frontier->position), count = 0;
    while (count + 1 < behind && frontier->marks.items[count].group < group)
        count++;
    VEC_REMOVE(&frontier->marks, 0, count);
}
