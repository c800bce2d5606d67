/* Keeps a huge record from being in memory twice, once as samples and once in their block. It counts the
 * samples that read each page of the arena's huge allocations, and gives a page back to the kernel once the
 * last of them is in the block. For the runner's thread. */
#pragma once

#include "worker/step/sample.h"

struct counted_pages;

struct page_readers {
    const struct arena *arena;
    VEC(struct counted_pages) allocations;
};

/* No others may be read from now on, and these only on their way into the block. Returns whether
 * there is anything to give back. */
bool page_readers_count(struct page_readers *readers, const struct arena *arena,
                        feedline_sample *const *samples, size_t count);
/* Takes a sample as it was when it was counted, once it is in the block or has been dropped. */
void page_readers_leave(struct page_readers *readers, const feedline_sample *sample);
void page_readers_free(struct page_readers *readers);
