#include <criterion/criterion.h>

#include "tests/unit/eventually.h"
#include "worker/engine/records/claims.h"

TestSuite(claims, .timeout = 120);

enum { MEMORY = 100 };

struct claimant {
    struct claim claim;
    uint64_t bytes;
    atomic_bool cancelled, granted;
    pthread_t thread;
};

static void *ask(void *context)
{
    struct claimant *self = context;
    self->granted = claim_add(&self->claim, self->bytes);
    return NULL;
}

/* Returns once it has its bytes, or its place in the queue. */
static void start(struct claimant *self, struct claims *claims, uint64_t bytes)
{
    uint64_t before = claims->expected_bytes;
    *self = (struct claimant){.claim = {.claims = claims, .memory = MEMORY, .cancelled = &self->cancelled},
                              .bytes = bytes};
    self->thread = thread_start("claimant", ask, self);
    EVENTUALLY(claims->expected_bytes == before + bytes);
}

static bool finish(struct claimant *self)
{
    pthread_join(self->thread, NULL);
    return self->granted;
}

static uint64_t granted_bytes(struct claims *claims)
{
    LOCK(&claims->mutex);
    return claims->granted_bytes;
}

Test(claims, one_that_is_alone_may_have_any_size_and_may_add_to_it)
{
    struct claims claims;
    struct claimant first, second;
    claims_init(&claims);
    start(&first, &claims, 500);
    cr_assert(finish(&first));
    start(&second, &claims, 1);
    cr_assert(claim_add(&first.claim, 500));
    cr_assert_eq(granted_bytes(&claims), 1000);

    claim_settle(&first.claim, MEMORY - 1);
    cr_assert(finish(&second));
    cr_assert_eq(granted_bytes(&claims), MEMORY);
    cr_assert_eq(claims.expected_bytes, 1);
}

Test(claims, a_small_one_does_not_overtake_a_large_one_until_that_is_cancelled)
{
    struct claims claims;
    struct claimant first, large, small;
    claims_init(&claims);
    start(&first, &claims, 60);
    cr_assert(finish(&first));
    start(&large, &claims, 60);
    start(&small, &claims, 10);
    cr_assert_eq(granted_bytes(&claims), 60);

    large.cancelled = true;
    cr_assert_not(finish(&large));
    cr_assert(finish(&small));
    claim_settle(&large.claim, 0);
    cr_assert_eq(granted_bytes(&claims), 70);
    cr_assert_eq(claims.expected_bytes, 70);
}
