/* A parcel's parts as one zstd frame, and back. Any thread may call. */
#pragma once

#include "common/rpc/parcel.h"
#include "schema/define.h"

/* A parcel with the same header and one part, or NULL where that would save little. */
feedline_parcel *compress_parcel(const feedline_parcel *parcel);

/* A parcel with the same header, and parts of these sizes. */
MUST_USE feedline_status decompress_parcel(const feedline_parcel *packed, u64_list sizes,
                                           feedline_parcel **parcel, feedline_error *error);
