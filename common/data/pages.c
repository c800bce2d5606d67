#include "common/data/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1; older ones refuse it */
#endif

static void *map_file(void *at, int fd, uint64_t offset, size_t size, int flags)
{
    void *start = mmap(at, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)offset);
    return start == MAP_FAILED ? NULL : start;
}

void *pages_map(int fd, uint64_t offset, size_t size, int sharing)
{
    if (size < HUGE_PAGE_BYTES)
        return map_file(NULL, fd, offset, size, sharing);
    size = roundup(size, (size_t)getpagesize());
    uint8_t *room = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t lead = (offset - (uintptr_t)room) % HUGE_PAGE_BYTES;
    uint8_t *start = map_file(room + lead, fd, offset, size, sharing | MAP_FIXED);
    if (!start) {
        munmap(room, size + HUGE_PAGE_BYTES);
        return NULL;
    }
    if (lead > 0)
        munmap(room, lead);
    munmap(start + size, HUGE_PAGE_BYTES - lead);
    return start;
}

/* MADV_HUGEPAGE does nothing for memory files unless the host's settings were changed. MADV_COLLAPSE needs
 * no setting, but skips a huge page's worth of file that has no page yet. */
void pages_make_huge(uint8_t *mapping, size_t size)
{
    size -= size % HUGE_PAGE_BYTES;
    for (size_t at = 0; at < size; at += HUGE_PAGE_BYTES)
        mapping[at] = 0;
    madvise(mapping, size, MADV_COLLAPSE);
}

void pages_discard(const void *start, size_t size, int sharing)
{
    size_t page = (size_t)getpagesize(), lead = -(uintptr_t)start % page;
    if (size >= lead + page)
        madvise((char *)start + lead, (size - lead) / page * page,
                sharing == MAP_SHARED ? MADV_REMOVE : MADV_DONTNEED);
}
