#include "worker/engine/records/claims.h"

#include <utlist.h>

#include "common/base/clock.h"

enum { CANCEL_CHECK_MS = 50 };

void claims_init(struct claims *claims)
{
    *claims = (struct claims){.mutex = PTHREAD_MUTEX_INITIALIZER};
    thread_condition_init(&claims->changed);
}

static bool may_have(const struct claim *claim, uint64_t bytes)
{
    const struct claims *claims = claim->claims;
    bool fits = !claims->granted_bytes || claims->granted_bytes + bytes <= claim->memory;
    return claim->granted_bytes || (claims->waiting == claim && fits);
}

bool claim_add(struct claim *claim, uint64_t bytes)
{
    struct claims *claims = claim->claims;
    LOCK(&claims->mutex);
    claim->expected_bytes += bytes;
    claims->expected_bytes += bytes;
    DL_APPEND(claims->waiting, claim);
    while (!may_have(claim, bytes) && !*claim->cancelled)
        thread_wait(&claims->changed, &claims->mutex, clock_ms() + CANCEL_CHECK_MS);
    DL_DELETE(claims->waiting, claim);
    pthread_cond_broadcast(&claims->changed);
    if (*claim->cancelled)
        return false;
    claim->granted_bytes += bytes;
    claims->granted_bytes += bytes;
    return true;
}

void claim_settle(struct claim *claim, uint64_t held_bytes)
{
    if (!claim->expected_bytes && !claim->granted_bytes)
        return;
    struct claims *claims = claim->claims;
    LOCK(&claims->mutex);
    claims->expected_bytes -= claim->expected_bytes;
    claims->granted_bytes += held_bytes - claim->granted_bytes;
    claim->expected_bytes = 0;
    claim->granted_bytes = held_bytes;
    pthread_cond_broadcast(&claims->changed);
}
