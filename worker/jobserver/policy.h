/* When a worker takes and gives back slots, and how many threads it keeps: a pure function of state,
 * event and time. worker/compute/thread_pool.c reports the events and makes the world match the state.
 *
 * A worker owns one implicit slot, and one more for each token. No protocol says who else is waiting, so
 * fairness comes from taking turns: a worker with n tokens gives one back every TURN / n, between two
 * jobs, and stands aside for a moment before it asks again. Those with many tokens return them more
 * often, and all who wait have the same chance, so shares even out. */
#pragma once

#include <stdbool.h>

#include "common/base/limits.h"

#define POLICY_TURN_MS 1000
#define POLICY_ASIDE_MS 5 /* enough for another process to wake; idles a core for ASIDE / TURN at worst */

struct policy_settings {
    unsigned most_slots; /* from 1 to LIMIT_THREADS */
    bool shared;         /* if not, there is no jobserver, and every slot is owned for good */
    uint64_t release_debounce_ms, resize_debounce_ms;
};

enum policy_event {
    POLICY_TICK,      /* only time has passed */
    POLICY_SUBMITTED, /* a job is pending */
    POLICY_WITHDRAWN, /* a pending job was cancelled */
    POLICY_STARTED,   /* a pending job runs; only if policy_can_start */
    POLICY_FINISHED,
    POLICY_ACQUIRED, /* a token came, perhaps just after it ceased to be wanted */
    POLICY_RETURNED, /* a leaving token is back in the jobserver */
    POLICY_STOPPING,
};

struct policy {
    struct policy_settings settings;
    unsigned owned;            /* slots, the implicit one included */
    unsigned leaving;          /* tokens no longer owned, and still to be returned */
    unsigned running, pending; /* jobs */
    unsigned threads;          /* to keep; those beyond `running` are asleep */
    bool stopping, aside;
    uint64_t turn_began_ms;
    uint64_t unused_since_ms[LIMIT_THREADS]; /* [k]: when more than k slots were last in use */
};

void policy_init(struct policy *policy, struct policy_settings settings);
void policy_step(struct policy *policy, enum policy_event event, uint64_t now_ms);

bool policy_can_start(const struct policy *policy);
bool policy_wants_token(const struct policy *policy);

/* When a tick would next change something, or NEVER_MS. */
uint64_t policy_due_ms(const struct policy *policy);
