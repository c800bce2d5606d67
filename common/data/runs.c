#include "common/data/runs.h"

#include <string.h>

uint64_t runs_count_items(const struct item_run *runs, size_t count)
{
    uint64_t items = 0;
    for (size_t i = 0; i < count; i++)
        items += runs[i].count;
    return items;
}

void runs_expand(const struct item_run *runs, size_t count, void *into)
{
    typedef uint32_t four_items __attribute__((vector_size(16)));
    for (const struct item_run *run = runs; run < runs + count; run++) {
        uint32_t step = run->step;
        four_items next = (four_items){0, 1, 2, 3} * step + run->first;
        size_t left = run->count * sizeof(uint32_t);
        for (; left >= sizeof next; left -= sizeof next, next += 4 * step)
            into = mempcpy(into, &next, sizeof next);
        into = mempcpy(into, &(four_items[]){next}, left);
    }
}
