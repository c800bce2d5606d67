/* The dispatcher's read-only pages: the dashboard, the metrics, the status and the export. */
#pragma once

#include "dispatcher/dispatcher.h"

struct http;

struct http_options {
    const char *listen;
    const feedline_access *access; /* its token guards the pages, and its certificate makes them HTTPS */
    bool insecure;                 /* with no token given, opens every page to anyone */
};

/* Borrows the dispatcher until `http_stop`. */
MUST_USE feedline_status http_start(const struct http_options *options, struct dispatcher *dispatcher,
                                    struct http **http, feedline_error *error);
const char *http_url(const struct http *http);
void http_stop(struct http *http); /* NULL is fine */
