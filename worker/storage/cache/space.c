#include "worker/storage/cache/space.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/base/thread.h"

#define LARGEST_DEFAULT_SIZE (100 * GIB)

enum { BLOCK_BYTES = 512, LOCK_PATIENCE_MS = 200 };

/* The content of the file that the workers share. */
struct cache_tally {
    uint64_t total, evictions, added;
};

struct surveyed_entry {
    const char *name;
    uint64_t bytes, used_ns;
};

struct cache_survey {
    struct arena arena;
    VEC(struct surveyed_entry) entries;
    uint64_t bytes;
};

void cache_space_init(struct cache_space *space, const char *folder, uint64_t size)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    *space = (struct cache_space){.chosen_size = size, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (!text_is_empty(folder))
        space->folder = xstrdup(folder);
    else if (!text_is_empty(caches))
        space->folder = xformat("%s/feedline", caches);
    else if (!text_is_empty(home))
        space->folder = xformat("%s/.cache/feedline", home);
    else
        return;
    /* Names that no folder of the user's own would have, since what is in them gets removed. */
    space->entries = xformat("%s/feedline-entries", space->folder);
    space->unfinished = xformat("%s/feedline-drafts", space->folder);
}

void cache_space_free(struct cache_space *space)
{
    free(space->folder);
    free(space->entries);
    free(space->unfinished);
}

/* An unfinished entry that nobody has locked was left by a worker that died. */
static bool remove_if_abandoned(int folder, const char *name)
{
    AUTO(io_close) int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    struct stat locked, named;
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &locked) == 0 &&
           fstatat(folder, name, &named, 0) == 0 && locked.st_ino == named.st_ino &&
           unlinkat(folder, name, 0) == 0;
}

static void survey_folder(struct cache_survey *survey, const char *path, bool is_unfinished)
{
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (entry->d_name[0] == '.' || (is_unfinished && remove_if_abandoned(dirfd(folder), entry->d_name)) ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct surveyed_entry surveyed = {
            .name = arena_text(&survey->arena, entry->d_name),
            .bytes = (uint64_t)MAX(status.st_blocks * BLOCK_BYTES, status.st_size),
            .used_ns = (uint64_t)status.st_atim.tv_sec * 1000000000 + (uint64_t)status.st_atim.tv_nsec,
        };
        survey->bytes += surveyed.bytes;
        if (!is_unfinished)
            VEC_PUSH(&survey->entries, surveyed);
    }
    if (folder)
        closedir(folder);
}

static void survey_free(struct cache_survey *survey)
{
    arena_free(&survey->arena);
    VEC_FREE(&survey->entries);
}

static int compare_use(const void *a, const void *b)
{
    uint64_t first = ((const struct surveyed_entry *)a)->used_ns,
             second = ((const struct surveyed_entry *)b)->used_ns;
    return (first > second) - (first < second);
}

/* Returns the bytes that remain. */
static uint64_t shrink_to(struct cache_space *space, uint64_t target)
{
    AUTO(survey_free) struct cache_survey survey = {0};
    survey_folder(&survey, space->unfinished, true);
    survey_folder(&survey, space->entries, false);
    if (survey.entries.count > 0)
        qsort(survey.entries.items, survey.entries.count, sizeof *survey.entries.items, compare_use);
    VEC_EACH (surveyed, &survey.entries) {
        if (survey.bytes <= target)
            break;
        AUTO(free_pointer) char *path = xformat("%s/%s", space->entries, surveyed->name);
        if (unlink(path) == 0 || errno == ENOENT)
            survey.bytes -= surveyed->bytes;
    }
    return survey.bytes;
}

/* Goes on without the lock if its holder is slow or frozen: the next survey corrects the total. */
static int open_total(const struct cache_space *space)
{
    AUTO(free_pointer) char *path = xformat("%s/feedline-total", space->folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    uint64_t due_ms = clock_ms() + LOCK_PATIENCE_MS;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && clock_ms() < due_ms)
        usleep(200);
    return fd;
}

static struct cache_tally read_tally(struct cache_space *space, int fd)
{
    struct cache_tally tally = {0};
    if (io_read_at(fd, 0, sizeof tally, &tally) < (ssize_t)sizeof tally.total)
        tally.total = shrink_to(space, UINT64_MAX);
    return tally;
}

int cache_space_prepare(struct cache_space *space, uint64_t *limit)
{
    if (!space->folder)
        return ENOENT;
    LOCK(&space->mutex);
    /* Every time, because people clear caches under running programs. */
    if ((access(space->unfinished, W_OK) != 0 || access(space->entries, W_OK) != 0) &&
        !(io_make_folders(space->entries, S_IRWXU) && io_make_folders(space->unfinished, S_IRWXU)))
        return errno;
    if (space->limit == 0) {
        AUTO(survey_free) struct cache_survey survey = {0};
        survey_folder(&survey, space->unfinished, true);
        AUTO(io_close) int fd = open_total(space);
        struct statvfs disk;
        if (fd < 0 || statvfs(space->folder, &disk) != 0)
            return errno;
        uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize + read_tally(space, fd).total;
        space->limit = space->chosen_size ? space->chosen_size : MIN(available / 2, LARGEST_DEFAULT_SIZE);
    }
    *limit = space->limit;
    return 0;
}

uint64_t cache_space_added(struct cache_space *space)
{
    AUTO(io_close) int fd = open_total(space);
    return read_tally(space, fd).added;
}

int cache_space_grow(struct cache_space *space, struct cache_growth *growth)
{
    LOCK(&space->mutex);
    AUTO(io_close) int fd = open_total(space);
    struct cache_tally tally = read_tally(space, fd);
    uint64_t bytes = growth->to - growth->from, limit = space->limit;
    if (tally.total > limit || bytes > limit - tally.total) {
        tally.evictions++;
        /* With some slack, so that surveys are rare. */
        uint64_t target = limit - limit / 8;
        tally.total = shrink_to(space, target - MIN(bytes, target));
    }
    bool fits = growth->may_overflow || tally.total + bytes <= limit;
    int cause = fits ? posix_fallocate(growth->fd, (off_t)growth->from, (off_t)bytes) : EAGAIN;
    /* Removing files may have taken so long that others went on without the lock. */
    struct cache_tally latest = tally;
    io_read_at(fd, 0, sizeof latest, &latest);
    uint64_t added = MAX(latest.added, tally.added) - tally.added + (cause ? 0 : bytes);
    tally.total += added;
    tally.added += added;
    io_write_at(fd, 0, sizeof tally, &tally);
    growth->evicted = tally.evictions != space->evictions_seen;
    space->evictions_seen = tally.evictions;
    return cause;
}

void cache_space_touch(int fd, const char *path, uint64_t for_ms)
{
    /* Set outright, the access time is kept whatever the mount's options. */
    struct timespec times[] = {{0}, {.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[0]);
    times[0].tv_sec += (time_t)(for_ms / 1000);
    if (path)
        utimensat(fd, path, times, 0);
    else
        futimens(fd, times);
}
