#include "common/data/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/thread.h"
#include "common/data/pages.h"

#define SMALLEST_BYTES 256
#define LARGEST_BYTES ((uint64_t)1 << 46)
#define MAPPED_FROM_BYTES (128 * KIB) /* below this, copying is cheaper than mapping */
/* A virtual machine may take milliseconds to provide a huge page. First batches and small jobs are spared. */
#define HUGE_PAGES_AFTER_BYTES (64 * MIB)
#define SPARE_PRIVATE_BYTES (2 * MIB)
#define MOST_FILES 256
#define CLASSES_PER_DOUBLING 4
#define NUM_CLASSES (48 * CLASSES_PER_DOUBLING)

enum buffer_kinds { PRIVATE_BUFFERS = 1, FILE_BUFFERS = 2, ALL_BUFFERS = 3 };

static struct {
    pthread_mutex_t mutex;
    struct buffer *idle[2][NUM_CLASSES]; /* by whether it is a file; the most recently used comes first */
    uint64_t idle_bytes, idle_limit;
    atomic_uint files;
    _Atomic uint64_t private_bytes, idle_private_bytes, private_budget;
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .idle_limit = 256 * MIB};

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.mutex);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.mutex);
}

/* A forked child releases what it inherited, so it must not inherit a held lock. */
__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

static int floor_log2(size_t size)
{
    return 63 - __builtin_clzll(size);
}

static size_t class_step(size_t size)
{
    return ((size_t)1 << floor_log2(size)) / CLASSES_PER_DOUBLING;
}

static struct buffer **idle_list(size_t capacity, bool is_file)
{
    size_t within = capacity / class_step(capacity) - CLASSES_PER_DOUBLING;
    return &pool.idle[is_file][(size_t)floor_log2(capacity) * CLASSES_PER_DOUBLING + within];
}

static void destroy(struct buffer *buffer)
{
    if (buffer->capacity < MAPPED_FROM_BYTES)
        free(buffer->data);
    else
        munmap(buffer->data, buffer->capacity);
    if (buffer->fd >= 0) {
        close(buffer->fd);
        pool.files--;
    } else {
        pool.private_bytes -= buffer->capacity;
    }
    free(buffer);
}

static void leave_idle(struct buffer *buffer)
{
    struct buffer **list = idle_list(buffer->capacity, buffer->fd >= 0);
    DL_DELETE(*list, buffer);
    pool.idle_bytes -= buffer->capacity;
    pool.idle_private_bytes -= buffer->fd < 0 ? buffer->capacity : 0;
}

static struct buffer *longest_idle(enum buffer_kinds kinds)
{
    struct buffer *oldest = NULL;
    for (int is_file = kinds == FILE_BUFFERS; is_file <= (kinds != PRIVATE_BUFFERS); is_file++)
        for (int size_class = 0; size_class < NUM_CLASSES; size_class++) {
            const struct buffer *list = pool.idle[is_file][size_class];
            if (list && (!oldest || list->prev->idle_since_ms < oldest->idle_since_ms))
                oldest = list->prev;
        }
    return oldest;
}

/* Frees the longest idle buffer, if it has been idle that long or the pool is over its limit. */
static bool evict(enum buffer_kinds kinds, uint64_t idle_ms)
{
    lock_pool();
    bool over_limit = pool.idle_bytes > pool.idle_limit;
    struct buffer *oldest = over_limit || idle_ms != NEVER_MS ? longest_idle(kinds) : NULL;
    bool evicts = oldest && (over_limit || clock_ms() - oldest->idle_since_ms >= idle_ms);
    if (evicts)
        leave_idle(oldest);
    unlock_pool();
    if (evicts)
        destroy(oldest);
    return evicts;
}

static void evict_all(uint64_t idle_ms)
{
    while (evict(ALL_BUFFERS, idle_ms))
        continue;
}

static struct buffer *reuse(size_t capacity, bool is_file)
{
    LOCK(&pool.mutex);
    struct buffer *buffer = *idle_list(capacity, is_file);
    if (buffer)
        leave_idle(buffer);
    return buffer;
}

static struct buffer *wrap(void *data, size_t capacity, int fd)
{
    struct buffer *buffer = NEW(struct buffer);
    buffer->data = data;
    buffer->capacity = capacity;
    buffer->fd = fd;
    pool.private_bytes += fd < 0 ? capacity : 0;
    return buffer;
}

static bool has_room_for_file(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return pool.files < MIN(MOST_FILES, descriptors.rlim_cur / 4) || evict(FILE_BUFFERS, 0);
}

static struct buffer *create_file(size_t capacity)
{
    int fd = has_room_for_file() ? memfd_create("feedline", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    if (fd < 0)
        return NULL;
    /* Sealed, so that a process that is given the file cannot cut it short under the others. */
    bool sized = ftruncate(fd, (off_t)capacity) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    void *data = sized ? pages_map(fd, 0, capacity, MAP_SHARED) : NULL;
    if (!data) {
        close(fd);
        return NULL;
    }
    pool.files++;
    return wrap(data, capacity, fd);
}

/* Past the budget, if much is idle and none of it fits, then sizes have changed, and the new buffer takes the
 * place of old ones. So memory grows further only while seven eighths of it are in use. */
static void make_way_for_private(size_t capacity)
{
    uint64_t budget = pool.private_budget, before = pool.private_bytes;
    while (budget && pool.private_bytes + capacity > MAX(budget, before) &&
           pool.idle_private_bytes > pool.private_bytes / 8 + SPARE_PRIVATE_BYTES &&
           evict(PRIVATE_BUFFERS, 0))
        continue;
}

static struct buffer *create_private(size_t capacity)
{
    make_way_for_private(capacity);
    if (capacity < MAPPED_FROM_BYTES) {
        void *data = aligned_alloc(BUFFER_ALIGNMENT, capacity);
        return data ? wrap(data, capacity, -1) : NULL;
    }
    void *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    if (capacity >= HUGE_PAGE_BYTES)
        madvise(data, capacity, MADV_HUGEPAGE);
    return wrap(data, capacity, -1);
}

static struct buffer *obtain(size_t capacity, bool as_file)
{
    struct buffer *buffer = reuse(capacity, as_file);
    if (buffer)
        return buffer;
    return as_file ? create_file(capacity) : create_private(capacity);
}

static void consider_huge_pages(struct buffer *file)
{
    static _Atomic uint64_t bytes_handed_out;
    if (file->huge || atomic_fetch_add(&bytes_handed_out, file->capacity) < HUGE_PAGES_AFTER_BYTES)
        return;
    pages_make_huge(file->data, file->capacity);
    file->huge = true;
}

feedline_status buffer_acquire(size_t size, bool shareable, struct buffer **buffer, feedline_error *error)
{
    *buffer = NULL;
    if (size <= LARGEST_BYTES) {
        size_t wanted = MAX(size, SMALLEST_BYTES);
        size_t capacity = roundup(wanted, class_step(wanted));
        if (shareable && capacity >= MAPPED_FROM_BYTES)
            *buffer = obtain(capacity, true);
        if (!*buffer)
            *buffer = obtain(capacity, false);
    }
    if (!*buffer)
        return FAIL(error, FEEDLINE_FAILED, "out of memory for a buffer of %zu bytes", size);
    (*buffer)->references = 1;
    if ((*buffer)->fd >= 0)
        consider_huge_pages(*buffer);
    return FEEDLINE_OK;
}

feedline_status buffer_acquire_sparse(size_t size, struct buffer **buffer, feedline_error *error)
{
    if (size < MAPPED_FROM_BYTES || size > LARGEST_BYTES || !(*buffer = create_file(size)))
        return buffer_acquire(size, true, buffer, error);
    (*buffer)->references = 1;
    (*buffer)->abandoned = true;
    return FEEDLINE_OK;
}

struct buffer *buffer_retain(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

static bool join_idle(struct buffer *buffer)
{
    LOCK(&pool.mutex);
    if (buffer->abandoned || buffer->capacity > pool.idle_limit)
        return false;
    struct buffer **list = idle_list(buffer->capacity, buffer->fd >= 0);
    DL_PREPEND(*list, buffer);
    buffer->idle_since_ms = clock_ms();
    pool.idle_bytes += buffer->capacity;
    pool.idle_private_bytes += buffer->fd < 0 ? buffer->capacity : 0;
    return true;
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    if (join_idle(buffer))
        evict_all(NEVER_MS);
    else
        destroy(buffer);
}

void buffer_abandon(struct buffer *buffer)
{
    if (buffer && buffer->fd >= 0)
        buffer->abandoned = true;
    buffer_release(buffer);
}

void buffer_set_idle_limit(uint64_t bytes)
{
    lock_pool();
    pool.idle_limit = bytes;
    unlock_pool();
    evict_all(NEVER_MS);
}

void buffer_add_budget(uint64_t bytes)
{
    pool.private_budget += bytes;
}

void buffer_remove_budget(uint64_t bytes)
{
    pool.private_budget -= bytes;
}

bool buffer_trim(uint64_t idle_ms)
{
    evict_all(idle_ms);
    LOCK(&pool.mutex);
    return pool.idle_bytes > 0;
}
