/* Which rows of a huge block have gone to clients. A copy of a rank's rows may be too much to hold beside the
 * block. The block can then give those rows up as they are copied, so long as nobody has had them before. */
#pragma once

#include "schema/data.h"

/* Ready when zeroed. */
struct sent_rows {
    bool *is_sent; /* for each row; the owner frees it */
    bool any_moved, any_repeated;
};

enum sending { SEND_ROWS, MOVE_ROWS, ROWS_ARE_GONE };

/* Notes the fetch's rows, and says how they can be sent. */
enum sending sent_rows_add(struct sent_rows *sent, uint64_t rows, const struct fetch *fetch,
                           bool should_move);
