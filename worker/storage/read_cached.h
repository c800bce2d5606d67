/* Answering other workers, who ask for indexes and for chunks of remote files. Any thread may call, and may
 * block. */
#pragma once

#include "worker/storage/storage.h"

/* The reply lives in the arena. */
MUST_USE feedline_status storage_read_cached(struct storage *storage,
                                             const struct read_cached_request *request, struct arena *arena,
                                             struct read_cached_reply *reply, feedline_error *error);
