/* int32 items written as runs that rise evenly, as a packed row's `segment_ids` and `positions` do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct item_run {
    uint32_t count, first, step;
};

uint64_t runs_count_items(const struct item_run *runs, size_t count);
/* `into` has room for all their items, and need not be aligned. */
void runs_expand(const struct item_run *runs, size_t count, void *into);
