#include <criterion/criterion.h>

#include "common/base/text.h"
#include "worker/storage/remote/kept_ranges.h"
#include "worker/storage/remote/peer_ring.h"

enum { WORKERS = 5, CHUNKS = 5000 };

static const char *addresses[WORKERS] = {"a:1", "a:2", "b:1", "c:1", "d:1"};

static feedline_status never_asked(void *context, const char *address,
                                   const struct read_cached_request *request, struct arena *arena,
                                   struct read_cached_reply *reply, feedline_error *error)
{
    abort();
}

static storage_key chunk_numbered(uint64_t number)
{
    return key_with_number((storage_key){0}, number);
}

/* Each chunk's holder among the first `count` workers, as one of them sees it. */
static void find_holders(size_t count, size_t own, size_t *holders)
{
    struct cache_peers *known = peers_create(never_asked, NULL, NULL);
    struct peer_ring ring = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    peer_ring_set(&ring, known, &(struct job_peers){.addresses = {.items = addresses, .count = count}},
                  addresses[own]);
    for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
        const struct cache_peer *holder = peer_ring_holder(&ring, chunk_numbered(chunk));
        holders[chunk] = own;
        for (size_t i = 0; i < count; i++)
            holders[chunk] = holder == peers_find(known, addresses[i], NULL) ? i : holders[chunk];
    }
    peer_ring_free(&ring);
    peers_destroy(known);
}

Test(peer_ring, workers_agree_on_even_shares_and_one_that_leaves_changes_only_its_own)
{
    static size_t holders[CHUNKS], by_another[CHUNKS], without_last[CHUNKS];
    find_holders(WORKERS, 0, holders);
    find_holders(WORKERS, 3, by_another);
    find_holders(WORKERS - 1, 1, without_last);
    size_t shares[WORKERS] = {0};
    for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
        cr_assert_eq(by_another[chunk], holders[chunk]);
        cr_assert(holders[chunk] == WORKERS - 1 || without_last[chunk] == holders[chunk]);
        shares[holders[chunk]]++;
    }
    for (size_t i = 0; i < WORKERS; i++)
        cr_assert(shares[i] > CHUNKS / WORKERS * 9 / 10 && shares[i] < CHUNKS / WORKERS * 11 / 10);
}

static void keep(struct kept_ranges *kept, uint64_t chunk, uint64_t offset, size_t size)
{
    struct buffer *buffer;
    feedline_error error;
    cr_assert_eq(buffer_acquire(size, false, &buffer, &error), FEEDLINE_OK);
    for (size_t i = 0; i < size; i++)
        buffer->data[i] = (uint8_t)(offset + i);
    kept_ranges_add(kept, chunk_numbered(chunk), offset, size, buffer);
    buffer_release(buffer);
}

/* How many of the ten bytes from there on it has. */
static uint64_t read_ten(struct kept_ranges *kept, uint64_t chunk, uint64_t offset)
{
    uint8_t bytes[10];
    uint64_t size = sizeof bytes;
    if (!kept_ranges_read(kept, chunk_numbered(chunk), offset, &size, bytes))
        return 0;
    for (size_t i = 0; i < size; i++)
        cr_assert_eq(bytes[i], (uint8_t)(offset + i));
    return size;
}

Test(kept_ranges, give_only_their_own_bytes_and_the_oldest_goes_first)
{
    enum { SIZE = 64 * KIB };
    struct kept_ranges *kept = kept_ranges_create((uint64_t)2 * SIZE);
    keep(kept, 0, 100, SIZE);
    keep(kept, 1, 7, SIZE);
    cr_assert_eq(read_ten(kept, 0, 99), 0);
    cr_assert_eq(read_ten(kept, 0, 100), 10);
    cr_assert_eq(read_ten(kept, 0, SIZE + 97), 3);
    cr_assert_eq(read_ten(kept, 0, SIZE + 100), 0);
    cr_assert_eq(read_ten(kept, 2, 100), 0);

    keep(kept, 2, 0, SIZE);
    cr_assert_eq(read_ten(kept, 0, 100), 0);
    cr_assert_eq(read_ten(kept, 1, 100), 10);
    kept_ranges_destroy(kept);
}
