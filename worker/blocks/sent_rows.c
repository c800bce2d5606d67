#include "worker/blocks/sent_rows.h"

#include "common/base/memory.h"

/* Stops at the first that was sent before, and then returns false. */
static bool mark(struct sent_rows *sent, uint64_t rows, uint64_t first, uint64_t count)
{
    for (uint64_t row = first; row < rows && row - first < count; row++) {
        if (sent->is_sent[row])
            return false;
        sent->is_sent[row] = true;
    }
    return true;
}

enum sending sent_rows_add(struct sent_rows *sent, uint64_t rows, const struct fetch *fetch, bool should_move)
{
    sent->is_sent = sent->is_sent ?: xcalloc(rows + 1, sizeof *sent->is_sent);
    bool are_new = !fetch->all_rows || mark(sent, rows, 0, rows);
    for (size_t i = 0; are_new && i + 1 < fetch->ranges.count; i += 2)
        are_new = mark(sent, rows, fetch->ranges.items[i], fetch->ranges.items[i + 1]);
    if (!are_new && sent->any_moved)
        return ROWS_ARE_GONE;
    sent->any_repeated |= !are_new;
    if (!should_move || sent->any_repeated)
        return SEND_ROWS;
    sent->any_moved = true;
    return MOVE_ROWS;
}
