/* A worker's part in streams. As with splits, a fetch says all that is needed to answer it, and what the
 * worker holds only saves time: a tap is an open iterator with the pages that it has read, and serves every
 * fetch whose position lies among them.
 *
 * The loop's thread owns all of this. A tap's calls run on threads that only wait for the network, and its
 * pauses are timers, so a quiet shard holds no thread at all. */
#pragma once

#include "worker/service/service.h"
#include "worker/sources/kinesis/kinesis.h"

struct stream_request {
    feedline_worker *worker;
    struct fetch fetch;
    struct arena arena;
    feedline_delivery *deliver;
    void *context;
    uint64_t calls_before; /* that its tap had begun: what those say of the shard's tip is stale */
    struct stream_request *prev, *next;
};

struct page {
    struct kinesis_page content;
    unsigned references;
    struct page *prev, *next;
};

/* stream_blocks.c. Each takes the request. */
void stream_refuse(struct stream_request *request, const feedline_error *error);
/* Answers with no rows. `fault` may be NULL. */
void stream_tell(struct stream_request *request, const struct stream_outcome *outcome,
                 const feedline_error *fault);
/* Answers with what the job's operators make of these records of the page. */
void stream_compute(struct stream_request *request, uint64_t job_id, struct page *page, size_t first,
                    size_t count);
void page_release(struct page *page);
