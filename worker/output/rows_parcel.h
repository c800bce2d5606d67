/* Packs the rows that a fetch asks for, as transfers carry them. Any thread may call. */
#pragma once

#include "worker/output/built_block.h"

/* One range of rows is served from the block's own memory; several are copied together first. Rows
 * past the block's end are left out. `moves` is as for `gather_rows`. */
MUST_USE feedline_status rows_parcel_create(struct built_block *built, const struct fetch *fetch, bool moves,
                                            feedline_parcel **parcel, feedline_error *error);
/* Whether it may have to copy for this fetch. */
bool rows_parcel_copies(const struct fetch *fetch);

/* The `block_footprint` of what the fetch asks for, if the block's rows are of about one size. */
uint64_t rows_parcel_footprint(const struct built_block *built, const struct fetch *fetch);
/* Has no rows, and only tells the client how much room they need. */
feedline_parcel *rows_parcel_withhold(uint64_t footprint);
