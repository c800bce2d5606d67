#include "worker/storage/cache/kept.h"

#include <utlist.h>

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/thread.h"

#define LEAST_BYTES (64 * KIB) /* counted for each, which bounds how many there are */

struct kept_entry {
    struct lru_entry *entry;
    uint64_t bytes;
    struct kept_entry *prev, *next;
};

static void shrink(struct kept *kept, uint64_t most_bytes)
{
    while (kept->entries && kept->bytes > most_bytes) {
        struct kept_entry *oldest = kept->entries;
        DL_DELETE(kept->entries, oldest);
        kept->bytes -= oldest->bytes;
        lru_forget(oldest->entry);
        lru_give_back(oldest->entry);
        free(oldest);
    }
}

void kept_add(struct kept *kept, struct lru_entry *entry, uint64_t bytes, uint64_t room)
{
    struct kept_entry *added = NEW(struct kept_entry);
    *added = (struct kept_entry){.entry = entry, .bytes = MAX(bytes, LEAST_BYTES)};
    LOCK(&kept->mutex);
    shrink(kept, room - MIN(added->bytes, room));
    DL_APPEND(kept->entries, added);
    kept->bytes += added->bytes;
}

void kept_clear(struct kept *kept)
{
    LOCK(&kept->mutex);
    shrink(kept, 0);
}
