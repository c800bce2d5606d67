/* Sharing cached indexes and content with other workers. Reading the cache has threads of its own: on the
 * compute threads, two workers could each wait for the other. Call from the loop's thread unless a comment
 * says otherwise. */
#pragma once

#include "worker/compute/context.h"

/* Any thread. It answers through `*server`, while that is not NULL. */
struct cache_sharing *cache_sharing_start(const struct worker_context *worker,
                                          struct rpc_server *const *server);
void cache_sharing_serve(struct cache_sharing *sharing, struct rpc_ticket ticket,
                         const struct read_cached_request *request);
/* For storage, on the threads that read files. */
MUST_USE feedline_status cache_sharing_ask(void *sharing, const char *address,
                                           const struct read_cached_request *request, struct arena *arena,
                                           struct read_cached_reply *reply, feedline_error *error);
/* Closing the channels needs every thread that reads files idle; cancelling makes them so. */
void cache_sharing_cancel(struct cache_sharing *sharing);
void cache_sharing_close(struct cache_sharing *sharing);
/* From another thread. */
void cache_sharing_stop(struct cache_sharing *sharing);
