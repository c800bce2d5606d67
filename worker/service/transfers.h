/* A server for each transfer in the registry. Only the threads that start and stop the worker may call. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/memory.h"
#include "schema/control.h"

struct started_transfer {
    const feedline_transfer_server *type;
    void *server;
};
typedef VEC(struct started_transfer) transfer_vec;

/* Lists their addresses in `info`, with text from the arena. Stop and destroy them also after a failure. */
MUST_USE feedline_status transfers_start(transfer_vec *transfers, const feedline_server_options *options,
                                         struct worker_info *info, struct arena *arena,
                                         feedline_error *error);
/* For the loop's thread, while the worker serves. */
void transfers_give_away(const transfer_vec *transfers);
void transfers_stop(const transfer_vec *transfers);
/* Once every fetch has been answered. */
void transfers_destroy(transfer_vec *transfers);
