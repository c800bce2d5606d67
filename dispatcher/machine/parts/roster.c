#include "dispatcher/machine/parts/roster.h"

bool roster_has(const struct roster *roster, uint64_t loader)
{
    struct roster_entry *entry;
    HASH_FIND(hh, roster->by_loader, &loader, sizeof loader, entry);
    return entry;
}

void roster_add(struct roster *roster, uint64_t loader, uint64_t rank)
{
    if (roster_has(roster, loader))
        return;
    struct roster_entry *entry = NEW(struct roster_entry);
    *entry = (struct roster_entry){.loader = loader, .rank = rank};
    HASH_ADD(hh, roster->by_loader, loader, sizeof loader, entry);
    while (roster->counts.count <= rank)
        VEC_PUSH(&roster->counts, 0);
    roster->counts.items[rank]++;
    roster->most = MAX(roster->most, roster->counts.items[rank]);
}

uint64_t roster_count(const struct roster *roster, uint64_t rank)
{
    return rank < roster->counts.count ? roster->counts.items[rank] : 0;
}

void roster_free(struct roster *roster)
{
    struct roster_entry *entry = roster->by_loader;
    HASH_CLEAR(hh, roster->by_loader);
    for (struct roster_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
    VEC_FREE(&roster->counts);
    *roster = (struct roster){0};
}
