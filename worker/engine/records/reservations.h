/* Makes threads take turns with huge records, which together would be more than a worker's memory. A split
 * reserves what such a record will need before it reads it, and its block keeps that. Any thread may call. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "common/base/thread.h"

struct reservations {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t granted_bytes;
    _Atomic uint64_t expected_bytes; /* of the splits that wait or compute, for which blocks must make way */
    struct reservation *waiting;
    void (*make_way)(void *context);
    void *context;
};

/* Set the first three, and zero the rest. */
struct reservation {
    struct reservations *reservations;
    uint64_t memory;
    const atomic_bool *cancelled;

    uint64_t granted_bytes, expected_bytes;
    struct reservation *prev, *next;
};

/* A thread that has been granted bytes calls `make_way` before it uses them. */
void reservations_init(struct reservations *reservations, void (*make_way)(void *context), void *context);

/* Waits for its turn, and then until the bytes fit or no other has any. One that has some already never
 * waits, or two could wait for each other. Returns false if it was cancelled meanwhile. */
bool reservation_add(struct reservation *reservation, uint64_t bytes);
/* The split is over, and only this much is still held. 0 ends the reservation. */
void reservation_settle(struct reservation *reservation, uint64_t held_bytes);

/* Changes what a decoder is expected to take. It gets no turn, since a split that has one may be waiting for
 * it. The first argument is the reservations. */
void reservations_expect(void *self, uint64_t bytes_before, uint64_t bytes);
