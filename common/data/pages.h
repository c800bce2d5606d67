/* Mapping memory files in huge pages. With small ones, mapping and unmapping a block costs a client about
 * as much as filling it costs the worker. Any thread may call. */
#pragma once

#include "common/base/limits.h"
#include "common/base/memory.h"

#define HUGE_PAGE_BYTES (2 * MIB)

/* A writable mapping, placed so that the file's huge pages can be mapped whole; or NULL. `sharing` is
 * MAP_SHARED or MAP_PRIVATE. End it with munmap. */
void *pages_map(int fd, uint64_t offset, size_t size, int sharing);

/* Gives a memory file's shared mapping huge pages, if the kernel can. It spoils the contents. */
void pages_make_huge(uint8_t *mapping, size_t size);

/* Gives the kernel back the whole pages among these bytes, which then read as zeros. `sharing` is as they
 * were mapped. */
void pages_discard(const void *start, size_t size, int sharing);
