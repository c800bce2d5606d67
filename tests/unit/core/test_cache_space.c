#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>

#include "common/base/limits.h"
#include "worker/storage/cache/space.h"

TestSuite(cache_space, .timeout = 30);

static struct cache_space *overtaking;

/* Stands in for the C library's, and is so slow that another worker grows its entry meanwhile. */
int posix_fallocate(int fd, off_t offset,
                    off_t size) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    struct cache_space *other = overtaking;
    overtaking = NULL;
    return other ? cache_space_grow(other, &(struct cache_growth){.to = 20}) : 0;
}

static int remove_entry(const char *path, const struct stat *unused, int kind, struct FTW *place)
{
    return remove(path);
}

Test(cache_space, what_is_added_without_the_lock_is_counted)
{
    char folder[] = "/tmp/feedline-space-XXXXXX";
    cr_assert(mkdtemp(folder));
    struct cache_space spaces[2];
    for (size_t i = 0; i < 2; i++) {
        cache_space_init(&spaces[i], folder, MIB);
        cr_assert_eq(cache_space_prepare(&spaces[i], &(uint64_t){0}), 0);
    }
    overtaking = &spaces[1];
    cr_assert_eq(cache_space_grow(&spaces[0], &(struct cache_growth){.to = 100}), 0);
    cr_assert_eq(cache_space_added(&spaces[0]), 120);

    for (size_t i = 0; i < 2; i++)
        cache_space_free(&spaces[i]);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
