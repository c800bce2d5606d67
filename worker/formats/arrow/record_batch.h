/* An Arrow record batch, as a table's source hands it over, and packing its rows. <feedline/plugin.h> says
 * which types it may have. Its producer is trusted to have made it well-formed. One thread at a time owns it.
 */
#pragma once

#include "common/data/message.h"
#include "worker/formats/arrow/c_data.h"
#include "worker/formats/arrow/row_format.h"

enum { MOST_PACKED_ROWS = 64 };

/* Ready for `record_batch_release` when zeroed. */
struct record_batch {
    struct ArrowSchema schema;
    struct ArrowArray array;
    const struct row_format *format;
    struct arrow_column *columns; /* one for each field */
    struct arrow_column *faults;  /* or NULL */
    struct arena arena;
};

/* Call it once `schema` and `array` are filled in. Fails unless they suit the format, which it borrows. */
MUST_USE feedline_status record_batch_open(struct record_batch *batch, const struct row_format *format,
                                           feedline_error *error);
void record_batch_release(struct record_batch *batch);

/* Whether any row may be a bad record. */
bool record_batch_is_doubtful(const struct record_batch *batch);
/* FEEDLINE_BAD_RECORD for a null, inner lists of unequal lengths, broken text, or the source's own reason. */
MUST_USE feedline_status record_batch_check(const struct record_batch *batch, int64_t row,
                                            feedline_error *error);

/* A text that is too long to be worth copying. It stays in its batch. */
struct packing_gap {
    uint64_t offset;
    struct blob text;
};

/* Ready when zeroed. */
struct packed_rows {
    byte_vec bytes;
    VEC(struct packing_gap) gaps; /* in `bytes`, which were never written there; in order */
};

/* Replaces `packed` with some sound rows, and tells where each begins. */
void record_batch_pack(const struct record_batch *batch, const int64_t *rows, size_t count,
                       struct packed_rows *packed, uint64_t *starts);
