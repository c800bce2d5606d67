#include "worker/engine/records/reservations.h"

#include <utlist.h>

#include "common/base/clock.h"

enum { CANCEL_CHECK_MS = 50 };

void reservations_init(struct reservations *reservations, void (*make_way)(void *context), void *context)
{
    *reservations =
        (struct reservations){.mutex = PTHREAD_MUTEX_INITIALIZER, .make_way = make_way, .context = context};
    thread_condition_init(&reservations->changed);
}

static bool may_have(const struct reservation *reservation, uint64_t bytes)
{
    const struct reservations *reservations = reservation->reservations;
    bool fits = !reservations->granted_bytes || reservations->granted_bytes + bytes <= reservation->memory;
    return reservation->granted_bytes || (reservations->waiting == reservation && fits);
}

static bool await_grant(struct reservation *reservation, uint64_t bytes)
{
    struct reservations *reservations = reservation->reservations;
    LOCK(&reservations->mutex);
    reservation->expected_bytes += bytes;
    reservations->expected_bytes += bytes;
    DL_APPEND(reservations->waiting, reservation);
    while (!may_have(reservation, bytes) && !*reservation->cancelled)
        thread_wait(&reservations->changed, &reservations->mutex, clock_ms() + CANCEL_CHECK_MS);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the list
    DL_DELETE(reservations->waiting, reservation);
    pthread_cond_broadcast(&reservations->changed);
    if (*reservation->cancelled)
        return false;
    reservation->granted_bytes += bytes;
    reservations->granted_bytes += bytes;
    return true;
}

bool reservation_add(struct reservation *reservation, uint64_t bytes)
{
    if (!await_grant(reservation, bytes))
        return false;
    reservation->reservations->make_way(reservation->reservations->context);
    return true;
}

void reservation_settle(struct reservation *reservation, uint64_t held_bytes)
{
    if (!reservation->expected_bytes && !reservation->granted_bytes)
        return;
    struct reservations *reservations = reservation->reservations;
    LOCK(&reservations->mutex);
    reservations->expected_bytes -= reservation->expected_bytes;
    reservations->granted_bytes += held_bytes - reservation->granted_bytes;
    reservation->expected_bytes = 0;
    reservation->granted_bytes = held_bytes;
    pthread_cond_broadcast(&reservations->changed);
}

void reservations_expect(void *self, uint64_t bytes_before, uint64_t bytes)
{
    struct reservations *reservations = self;
    reservations->expected_bytes += bytes - bytes_before;
    if (bytes > bytes_before)
        reservations->make_way(reservations->context);
}
