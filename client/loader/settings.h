/* A caller's loader options: checked, with defaults filled in, and in memory of their own. */
#pragma once

#include "client/reading/reading.h"
#include "common/rpc/rpc.h"

struct loader_settings {
    struct reading_options reading;
    struct pipeline pipeline; /* zeroed if the options name a dataset */
    struct rpc_access *access;
    const char *transfer, *compression; /* NULL for "auto", and for none */
    bool unstacked;
    void (*warn)(void *context, const char *message);
    void *warn_context;
    struct arena arena;
};

/* `given`, or else FEEDLINE_DISPATCHER. */
MUST_USE feedline_status settings_find_dispatcher(const char *given, const char **address,
                                                  feedline_error *error);

/* Free the settings also if this fails. */
MUST_USE feedline_status settings_load(const feedline_loader_options *options,
                                       struct loader_settings *settings, feedline_error *error);
void settings_free(struct loader_settings *settings);

/* Unless it is `strict`, a name that resembles no known one is left for the cluster to know. */
MUST_USE feedline_status settings_parse_pipeline(const char *text, const char *folder, bool strict,
                                                 struct pipeline *pipeline, feedline_error *error);
