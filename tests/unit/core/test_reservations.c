#include <criterion/criterion.h>

#include "tests/unit/eventually.h"
#include "worker/engine/records/reservations.h"

TestSuite(reservations, .timeout = 120);

enum { MEMORY = 100 };

struct asker {
    struct reservation reservation;
    uint64_t bytes;
    atomic_bool cancelled, granted;
    pthread_t thread;
};

static atomic_uint ways_made;

static void count_call(void *count)
{
    ++*(atomic_uint *)count;
}

static void *ask(void *context)
{
    struct asker *self = context;
    self->granted = reservation_add(&self->reservation, self->bytes);
    return NULL;
}

/* Returns once it has its bytes, or its place in the queue. */
static void start(struct asker *self, struct reservations *reservations, uint64_t bytes)
{
    uint64_t before = reservations->expected_bytes;
    *self = (struct asker){
        .reservation = {.reservations = reservations, .memory = MEMORY, .cancelled = &self->cancelled},
        .bytes = bytes};
    self->thread = thread_start("asker", ask, self);
    EVENTUALLY(reservations->expected_bytes == before + bytes);
}

static bool finish(struct asker *self)
{
    pthread_join(self->thread, NULL);
    return self->granted;
}

static uint64_t granted_bytes(struct reservations *reservations)
{
    LOCK(&reservations->mutex);
    return reservations->granted_bytes;
}

Test(reservations, one_that_is_alone_may_have_any_size_and_may_add_to_it)
{
    struct reservations reservations;
    struct asker first, second;
    reservations_init(&reservations, count_call, &ways_made);
    start(&first, &reservations, 500);
    cr_assert(finish(&first));
    start(&second, &reservations, 1);
    cr_assert(reservation_add(&first.reservation, 500));
    cr_assert_eq(granted_bytes(&reservations), 1000);
    cr_assert_eq(ways_made, 2);

    reservation_settle(&first.reservation, MEMORY - 1);
    cr_assert(finish(&second));
    cr_assert_eq(granted_bytes(&reservations), MEMORY);
    cr_assert_eq(reservations.expected_bytes, 1);
}

Test(reservations, a_small_one_does_not_overtake_a_large_one_until_that_is_cancelled)
{
    struct reservations reservations;
    struct asker first, large, small;
    reservations_init(&reservations, count_call, &ways_made);
    start(&first, &reservations, 60);
    cr_assert(finish(&first));
    start(&large, &reservations, 60);
    start(&small, &reservations, 10);
    cr_assert_eq(granted_bytes(&reservations), 60);

    large.cancelled = true;
    cr_assert_not(finish(&large));
    cr_assert(finish(&small));
    reservation_settle(&large.reservation, 0);
    cr_assert_eq(granted_bytes(&reservations), 70);
    cr_assert_eq(reservations.expected_bytes, 70);
}
