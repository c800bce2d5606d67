#include "common/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1; older ones refuse it */
#endif

void *pages_map(int fd, uint64_t offset, size_t size, int sharing)
{
    size_t slack = size < HUGE_PAGE_BYTES ? 0 : HUGE_PAGE_BYTES;
    size = roundup(size, (size_t)getpagesize());
    uint8_t *room = mmap(NULL, size + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t lead = slack ? (offset - (uintptr_t)room) % HUGE_PAGE_BYTES : 0;
    void *start = mmap(room + lead, size, PROT_READ | PROT_WRITE, sharing | MAP_FIXED, fd, (off_t)offset);
    if (start == MAP_FAILED) {
        munmap(room, size + slack);
        return NULL;
    }
    if (lead > 0)
        munmap(room, lead);
    if (slack > lead)
        munmap(room + lead + size, slack - lead);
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
