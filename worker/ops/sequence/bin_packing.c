/* First fit decreasing is as good as any rule while there are short sequences for the gaps. Where it leaves
 * more, as when a row has room for only a few, the emptiest rows are spread over the others, and rows then
 * trade sequences until none is overfull. That is repeated for as long as it succeeds. */
#include "worker/ops/sequence/bin_packing.h"

#include "common/base/memory.h"
#include "common/base/random.h"

enum {
    ROWS_FOR_ONE_GIVEN_UP = 512, /* in one attempt */
    MOST_ROUNDS = 32,            /* of trading, in one attempt */
    MOST_OFFERS = 16,            /* by one row in one trade */
};

#define NO_ITEM UINT32_MAX

struct bin_item {
    uint32_t length, at;
    uint32_t next; /* in its row */
};

struct bin_row {
    uint64_t load;
    uint32_t first;
};

/* What a row may give in a trade: nothing, an item, or two that are next to each other. */
struct offer {
    uint32_t *link; /* to the first */
    size_t count;
    int64_t length;
};

struct bin_packer {
    struct bin_item *items; /* longest first */
    struct bin_row *rows;
    size_t num_items, num_rows, room;
    struct random random;
};

static int longest_first(const void *left, const void *right)
{
    const struct bin_item *a = left, *b = right;
    if (a->length != b->length)
        return a->length > b->length ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static int fullest_first(const void *left, const void *right)
{
    const struct bin_row *a = left, *b = right;
    if (a->load != b->load)
        return a->load > b->load ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void put(struct bin_packer *packer, uint32_t item, struct bin_row *row)
{
    packer->items[item].next = row->first;
    row->first = item;
    row->load += packer->items[item].length;
}

/* Of the items that have no row; `num_items` if there is none. `skip` has an item's own index while it
 * has no row, and then a later one. */
static uint32_t longest_within(const struct bin_packer *packer, uint32_t *skip, size_t gap)
{
    uint32_t item = 0;
    for (uint32_t end = (uint32_t)packer->num_items; item < end;) {
        uint32_t middle = (item + end) / 2;
        if (packer->items[middle].length > gap)
            item = middle + 1;
        else
            end = middle;
    }
    while (skip[item] != item)
        item = skip[item] = skip[skip[item]];
    return item;
}

static void fit_longest_first(struct bin_packer *packer)
{
    AUTO(free_pointer) uint32_t *skip = xcalloc(packer->num_items + 1, sizeof *skip);
    for (uint32_t item = 0; item <= packer->num_items; item++)
        skip[item] = item;
    while (longest_within(packer, skip, packer->room) < packer->num_items) {
        struct bin_row *row = &packer->rows[packer->num_rows++];
        *row = (struct bin_row){.first = NO_ITEM};
        for (uint32_t item;
             (item = longest_within(packer, skip, packer->room - row->load)) < packer->num_items;) {
            put(packer, item, row);
            skip[item] = item + 1;
        }
    }
}

/* Returns how many. The first is empty. */
static size_t list_offers(struct bin_item *items, struct bin_row *row, struct offer offers[MOST_OFFERS])
{
    size_t count = 0;
    offers[count++] = (struct offer){0};
    for (uint32_t *link = &row->first; *link != NO_ITEM && count + 2 <= MOST_OFFERS;
         link = &items[*link].next) {
        const struct bin_item *item = &items[*link];
        offers[count++] = (struct offer){.link = link, .count = 1, .length = item->length};
        if (item->next != NO_ITEM)
            offers[count++] = (struct offer){
                .link = link, .count = 2, .length = (int64_t)item->length + items[item->next].length};
    }
    return count;
}

static void move_items(struct bin_packer *packer, uint32_t *link, size_t count, struct bin_row *from,
                       struct bin_row *to)
{
    for (; count > 0; count--) {
        uint32_t item = *link;
        *link = packer->items[item].next;
        from->load -= packer->items[item].length;
        put(packer, item, to);
    }
}

/* Makes the trade that brings the two rows' loads closest. */
static void trade(struct bin_packer *packer, struct bin_row *one, struct bin_row *other)
{
    struct offer ours[MOST_OFFERS], theirs[MOST_OFFERS], *given = ours, *taken = theirs;
    size_t num_ours = list_offers(packer->items, one, ours),
           num_theirs = list_offers(packer->items, other, theirs);
    int64_t excess = (int64_t)(one->load - other->load), least = llabs(excess);
    for (struct offer *our = ours; our < ours + num_ours; our++)
        for (struct offer *their = theirs; their < theirs + num_theirs; their++) {
            int64_t left = llabs(excess - 2 * (our->length - their->length));
            if (left >= least)
                continue;
            least = left;
            given = our;
            taken = their;
        }
    struct bin_row aside = {.first = NO_ITEM};
    move_items(packer, given->link, given->count, one, &aside);
    move_items(packer, taken->link, taken->count, other, one);
    move_items(packer, &aside.first, given->count, &aside, other);
}

/* Whether it has left no row overfull. In each round every row trades once, and the overfull ones share as
 * many trades again. */
static bool even_out(struct bin_packer *packer)
{
    struct bin_row *rows = packer->rows;
    for (size_t round = 0, count = packer->num_rows;; round++) {
        size_t overfull = 0;
        for (size_t at = 0; at < count; at++)
            overfull += rows[at].load > packer->room;
        if (!overfull || round == MOST_ROUNDS)
            return !overfull;
        for (size_t at = 0; at < count; at++)
            for (size_t tried = 0; !tried || (rows[at].load > packer->room && tried <= count / overfull);
                 tried++)
                trade(packer, &rows[at], &rows[random_below(&packer->random, count)]);
    }
}

/* Spreads the emptiest rows over the next emptiest. */
static void give_up_rows(struct bin_packer *packer, size_t count)
{
    qsort(packer->rows, packer->num_rows, sizeof *packer->rows, fullest_first);
    packer->num_rows -= count;
    for (size_t i = 0, moved = 0; i < count; i++)
        for (uint32_t item = packer->rows[packer->num_rows + i].first, next; item != NO_ITEM; item = next) {
            next = packer->items[item].next;
            put(packer, item, &packer->rows[packer->num_rows - 1 - moved++ % packer->num_rows]);
        }
}

/* Sets, for each sequence, where the longest of its row stands. */
static void note_leaders(const struct bin_packer *packer, size_t *leaders)
{
    const struct bin_item *items = packer->items;
    for (const struct bin_row *row = packer->rows; row < packer->rows + packer->num_rows; row++) {
        uint32_t longest = NO_ITEM;
        for (uint32_t item = row->first; item != NO_ITEM; item = items[item].next)
            longest = MIN(longest, item);
        for (uint32_t item = row->first; item != NO_ITEM; item = items[item].next)
            leaders[items[item].at] = items[longest].at;
    }
}

static size_t number_rows(const size_t *leaders, size_t count, size_t *rows)
{
    size_t num_rows = 0;
    for (size_t at = 0; at < count; at++)
        if (leaders[at] == at)
            rows[at] = num_rows++;
    for (size_t at = 0; at < count; at++)
        rows[at] = rows[leaders[at]];
    return num_rows;
}

size_t bin_pack(const size_t *lengths, size_t count, size_t room, size_t *rows)
{
    AUTO(free_pointer) struct bin_item *items = xcalloc(count, sizeof *items);
    AUTO(free_pointer) struct bin_row *bins = xcalloc(count, sizeof *bins);
    AUTO(free_pointer) size_t *leaders = xcalloc(count, sizeof *leaders);
    size_t total = 0, over_half = 0;
    for (uint32_t at = 0; at < count; at++) {
        items[at] = (struct bin_item){.length = (uint32_t)lengths[at], .at = at};
        total += lengths[at];
        over_half += lengths[at] > room / 2;
    }
    qsort(items, count, sizeof *items, longest_first);

    struct bin_packer packer = {.items = items, .rows = bins, .num_items = count, .room = room};
    fit_longest_first(&packer);
    size_t step = howmany(packer.num_rows, ROWS_FOR_ONE_GIVEN_UP);
    size_t fewest = MAX(howmany(total, room), over_half);
    do {
        note_leaders(&packer, leaders);
        if (packer.num_rows - step < MAX(fewest, 1))
            break;
        give_up_rows(&packer, step);
    } while (even_out(&packer));
    return number_rows(leaders, count, rows);
}
