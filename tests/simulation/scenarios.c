/* What trainers do, and what they are promised. */
#include <inttypes.h>

#include "tests/simulation/world.h"

enum { MOST_RANKS = 4, MOST_EPOCHS = 2, PATIENCE_MS = 180000, MOST_TAIL_STEPS = 64 };

/* The one answer for each epoch, and how much of it has been seen. */
struct truth {
    struct split_rows epochs[MOST_EPOCHS];
    size_t seen[MOST_EPOCHS];
};

static void truth_free(struct truth *truth)
{
    for (size_t epoch = 0; epoch < MOST_EPOCHS; epoch++)
        split_rows_free(&truth->epochs[epoch]);
}

static struct truth compute_truth(const struct data *data)
{
    struct truth truth = {0};
    for (size_t epoch = 0; epoch < MOST_EPOCHS; epoch++)
        truth.epochs[epoch] = data_compute(data, epoch, (struct split){.count = data->length});
    return truth;
}

bool run_to_the_end(struct trainer *const *trainers, size_t count)
{
    uint64_t deadline_ms = MAX(world.now_ms, world.calm_ms) + PATIENCE_MS;
    for (size_t i = 0; i < count; i++)
        while (!trainers[i]->peer.is_dead)
            REQUIRE(world_step() && world.now_ms < deadline_ms,
                    "the faults have stopped, but the trainers hang");
    for (size_t i = 0; i < count; i++)
        if ((world.worker_deaths >= 2 && strstr(trainers[i]->failure.message, "three workers died")) ||
            (world.calm_ms && (world.was_left_to_sick || strstr(trainers[i]->failure.message, SICKNESS))))
            return false;
    return true;
}

/* ---- Ranks ---- */

static struct trainer_plan invent_plan(uint64_t epochs)
{
    struct trainer_plan plan = {.data = &world.data, .epochs = epochs, .take = UNKNOWN};
    plan.batch = ANY_OF(0, 1, 2, 5, 8, 50);
    plan.world_size = ANY_OF(1, 1, 2, 3, MOST_RANKS);
    plan.tail = (feedline_tail)ANY_OF(FEEDLINE_TAIL_EVEN, FEEDLINE_TAIL_EVEN, FEEDLINE_TAIL_DROP,
                                      FEEDLINE_TAIL_UNEVEN);
    return plan;
}

/* How many of an epoch's last `rows` the plan may leave out. */
static uint64_t rows_to_drop(const struct trainer_plan *plan, uint64_t rows)
{
    if (plan->tail == FEEDLINE_TAIL_DROP)
        return rows % (MAX(plan->batch, 1) * plan->world_size);
    return plan->tail == FEEDLINE_TAIL_EVEN && (plan->batch <= 1 || rows < plan->world_size)
               ? rows % plan->world_size
               : 0;
}

/* The first of the batches that end after the row. */
static size_t first_batch_after(const u64_list *ends, uint64_t row)
{
    size_t at = 0;
    while (at < ends->count && ends->items[at] <= row)
        at++;
    return at;
}

/* The same, for batches that workers cut, from `row` on. */
static uint64_t cut_rows_to_drop(const struct trainer_plan *plan, const u64_list *ends, uint64_t row)
{
    uint64_t ranks = plan->world_size, first = first_batch_after(ends, row), count = ends->count - first;
    if (count % ranks == 0 || plan->tail == FEEDLINE_TAIL_UNEVEN)
        return 0;
    uint64_t steps = howmany(count, ranks), tail_steps = MIN(steps, MOST_TAIL_STEPS);
    uint64_t before_tail = (steps - tail_steps) * ranks, whole = (steps - 1) * ranks;
    uint64_t tail_rows = VEC_LAST(ends) - (before_tail ? ends->items[first + before_tail - 1] : row);
    if (plan->tail == FEEDLINE_TAIL_EVEN && tail_rows >= tail_steps * ranks)
        return 0;
    return VEC_LAST(ends) - (whole ? ends->items[first + whole - 1] : row);
}

/* Whether a rank may get `count` rows from the first that has not been seen. */
static bool is_fair_batch(const struct trainer_plan *plan, const struct truth *truth, uint64_t epoch,
                          uint64_t count)
{
    uint64_t batch = MAX(plan->batch, 1), row = truth->seen[epoch],
             left = truth->epochs[epoch].values.count - row;
    if (!plan->data->usual_batch)
        return count <= MIN(batch, left) && (count == batch || left < 2 * batch * plan->world_size);
    const u64_list *ends = &truth->epochs[epoch].batch_ends;
    size_t at = first_batch_after(ends, row);
    if (at == ends->count || row + count > ends->items[at])
        return false;
    return row + count == ends->items[at] ||
           (plan->tail == FEEDLINE_TAIL_EVEN && ends->count - at <= MOST_TAIL_STEPS * plan->world_size &&
            plan->world_size > 1);
}

/* Follows one epoch step by step. `next` is each rank's next element. */
static void check_epoch(struct trainer *const *ranks, size_t *next, uint64_t epoch, struct truth *truth)
{
    const struct trainer_plan *plan = &ranks[0]->plan;
    const value_vec *expected = &truth->epochs[epoch].values;
    uint64_t rank = 0;
    for (;; rank = (rank + 1) % plan->world_size) {
        const struct trainer *trainer = ranks[rank];
        if (next[rank] == trainer->elements.count || trainer->elements.items[next[rank]].epoch != epoch)
            break;
        const struct handed *element = &trainer->elements.items[next[rank]++];
        size_t left = expected->count - truth->seen[epoch];
        REQUIRE(is_fair_batch(plan, truth, epoch, element->count),
                "%s got a batch of %" PRIu64 " with %zu samples to go", trainer->peer.name, element->count,
                left);
        for (size_t i = 0; i < element->count; i++)
            REQUIRE(trainer->values.items[element->first + i] == expected->items[truth->seen[epoch]++],
                    "%s got the wrong sample as number %zu of epoch %" PRIu64, trainer->peer.name,
                    truth->seen[epoch] - 1, epoch);
    }
    REQUIRE(!rank || plan->tail == FEEDLINE_TAIL_UNEVEN, "the ranks took different numbers of steps");
}

/* False if the ranks rightly refused to deal an epoch evenly. */
static bool check_ranks(struct trainer *const *ranks, struct truth *truth)
{
    const struct trainer_plan *plan = &ranks[0]->plan;
    size_t next[MOST_RANKS] = {0};
    for (uint64_t epoch = ranks[0]->first_epoch; epoch <= MIN(ranks[0]->epoch, plan->epochs - 1); epoch++) {
        uint64_t dropped = plan->data->usual_batch
                               ? cut_rows_to_drop(plan, &truth->epochs[epoch].batch_ends, truth->seen[epoch])
                               : rows_to_drop(plan, truth->epochs[epoch].values.count - truth->seen[epoch]);
        bool must_refuse = dropped && plan->tail == FEEDLINE_TAIL_EVEN && !plan->data->facts.variable;
        if (must_refuse && ranks[0]->elements.count < plan->take) {
            for (size_t rank = 0; rank < plan->world_size; rank++)
                REQUIRE(strstr(ranks[rank]->failure.message, "uneven"), "an uneven epoch was not refused");
            return false;
        }
        check_epoch(ranks, next, epoch, truth);
        REQUIRE(epoch == ranks[0]->epoch || truth->seen[epoch] + dropped == truth->epochs[epoch].values.count,
                "epoch %" PRIu64 " ended after %zu of %zu samples", epoch, truth->seen[epoch],
                truth->epochs[epoch].values.count);
    }
    for (size_t rank = 0; rank < plan->world_size; rank++) {
        REQUIRE(!ranks[rank]->failure.status, "%s failed: %s", ranks[rank]->peer.name,
                ranks[rank]->failure.message);
        REQUIRE(next[rank] == ranks[rank]->elements.count, "%s got too much", ranks[rank]->peer.name);
        REQUIRE(text_equal(ranks[rank]->checkpoint, ranks[0]->checkpoint),
                "the ranks' checkpoints differ: %s and %s", ranks[rank]->checkpoint, ranks[0]->checkpoint);
    }
    return true;
}

void check_one_run(struct trainer *const *ranks)
{
    AUTO(truth_free) struct truth truth = compute_truth(ranks[0]->plan.data);
    check_ranks(ranks, &truth);
}

static void check_twin(const struct trainer *twin, const struct trainer *original)
{
    REQUIRE(twin->values.count == original->values.count, "two trainers of one rank got different amounts");
    for (size_t i = 0; i < twin->values.count; i++)
        REQUIRE(twin->values.items[i] == original->values.items[i],
                "two trainers of one rank got different samples");
}

/* Up to three runs, each resuming the last with other ranks and another batch size. */
bool run_ranks(void)
{
    AUTO(truth_free) struct truth truth = compute_truth(&world.data);
    uint64_t epochs = between(1, MOST_EPOCHS);
    const char *checkpoint = NULL;
    for (uint64_t runs = between(1, 3); runs-- > 0;) {
        struct trainer_plan plan = invent_plan(epochs);
        plan.checkpoint = checkpoint;
        if (runs) {
            plan.take = between(0, world.data.length / MAX(plan.batch, 1) / plan.world_size + 2);
            plan.tail = plan.tail == FEEDLINE_TAIL_UNEVEN ? FEEDLINE_TAIL_EVEN : plan.tail;
        }
        trace("%" PRIu64 " ranks take %" PRId64 " batches of %" PRIu64 ", tail %d, from %s", plan.world_size,
              (int64_t)plan.take, plan.batch, plan.tail, checkpoint ? checkpoint : "the start");
        struct trainer *ranks[MOST_RANKS + 1];
        size_t count = plan.world_size + one_in(3);
        for (size_t i = 0; i < count; i++) {
            plan.rank = i % plan.world_size;
            ranks[i] = trainer_start(plan);
        }
        if (!run_to_the_end(ranks, count) || !check_ranks(ranks, &truth))
            return false;
        if (count > plan.world_size)
            check_twin(ranks[plan.world_size], ranks[0]);
        checkpoint = ranks[0]->checkpoint;
    }
    return true;
}

/* ---- Pools ---- */

/* Of each value, how often it was handed over in that epoch. */
static u64_list count_dealt(struct trainer *const *trainers, size_t count, uint64_t epoch)
{
    u64_list times = {0};
    for (size_t i = 0; i < count; i++) {
        VEC_EACH (element, &trainers[i]->elements) {
            for (size_t at = 0; element->epoch == epoch && at < element->count; at++) {
                uint64_t value = trainers[i]->values.items[element->first + at];
                while (times.count <= value)
                    VEC_PUSH(&times, 0);
                times.items[value]++;
            }
        }
    }
    return times;
}

bool run_pool(void)
{
    struct trainer_plan plan = {.data = &world.data, .is_pool = true, .world_size = 1};
    struct data dealt = world.data;
    if (dealt.facts.mixed) {
        plan.source = mix_invent_source();
        dealt.schedule = mix_schedule_of(arena_format(world_arena(), "{\"source\": %s}", plan.source));
    }
    AUTO(truth_free) struct truth truth = compute_truth(&dealt);
    plan.batch = ANY_OF(0, 3, 16);
    plan.epochs = between(1, MOST_EPOCHS);
    struct trainer *trainers[MOST_RANKS] = {0};
    size_t count = between(1, MOST_RANKS);
    for (size_t i = 0; i < count; i++) {
        plan.take = i && one_in(3) ? between(0, 20) : UNKNOWN;
        trainers[i] = trainer_start(plan);
    }
    if (!run_to_the_end(trainers, count))
        return false;
    for (size_t i = 0; i < count; i++)
        REQUIRE(!trainers[i]->failure.status, "%s failed: %s", trainers[i]->peer.name,
                trainers[i]->failure.message);
    for (uint64_t epoch = 0; epoch < plan.epochs; epoch++) {
        AUTO(vec_cleanup) u64_list dealings = count_dealt(trainers, count, epoch);
        VEC_EACH (value, &truth.epochs[epoch].values) {
            size_t times = *value < dealings.count ? dealings.items[*value] : 0;
            REQUIRE(times == 1 || (times && world.may_lose_state),
                    "epoch %" PRIu64 " dealt sample %" PRIu64 " %zu times", epoch, *value, times);
        }
    }
    return true;
}
