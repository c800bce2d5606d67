#include "client/cli/read/read_loop.h"

#include <inttypes.h>
#include <signal.h>

#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/read/checkpoint_file.h"
#include "client/cli/read/formats.h"
#include "client/cli/summary.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define FLUSH_BYTES (64 * KIB)

struct read_loop {
    const struct read_loop_options *options;
    feedline_loader *loader;
    struct stdout_buffer output;
    struct field_summary summary;
    bool flushes_each;
    char *mark; /* a checkpoint of all that has been written to stdout */
};

/* Keeps a loader that is left open on purpose from counting as a leak. */
static feedline_loader *volatile abandoned;

static feedline_stats stats_of(feedline_loader *loader)
{
    feedline_stats stats = {0};
    feedline_loader_stats(loader, &stats);
    return stats;
}

static feedline_status flush(struct read_loop *loop, feedline_error *error)
{
    TRY(output_flush(&loop->output, error));
    if (!loop->options->checkpoint)
        return FEEDLINE_OK;
    char *mark;
    TRY(feedline_loader_save(loop->loader, &mark, error));
    feedline_free(loop->mark);
    loop->mark = mark;
    return FEEDLINE_OK;
}

/* Returns FEEDLINE_CANCELLED on an interrupt. What is pending goes out before any wait. */
static feedline_status next(struct read_loop *loop, feedline_element **element, feedline_error *error)
{
    for (bool waits = false; !interrupt_requested(); waits = true) {
        if (loop->options->format == FORMAT_SUMMARY && progress_is_due())
            progress_draw_loader(loop->loader);
        feedline_status status =
            feedline_loader_next(loop->loader, waits ? INTERRUPT_POLL_SECONDS : 0, element, error);
        if (status != FEEDLINE_AGAIN)
            return status;
        TRY(output_flush(&loop->output, error));
    }
    return FEEDLINE_CANCELLED;
}

static feedline_status consume(struct read_loop *loop, feedline_element *element, feedline_error *error)
{
    if (loop->options->format == FORMAT_JSONL)
        jsonl_write(&loop->output, element);
    else if (loop->options->format == FORMAT_DIGEST)
        digest_write(&loop->output, element);
    else
        summary_add(&loop->summary, element);
    element->release(element);
    if (loop->output.pending.count >= (loop->flushes_each ? 1 : FLUSH_BYTES))
        TRY(flush(loop, error));
    if (loop->options->step_time > 0)
        interrupt_sleep(loop->options->step_time);
    return FEEDLINE_OK;
}

static feedline_status read_epochs(struct read_loop *loop, uint64_t end_epoch, feedline_error *error)
{
    uint64_t epoch = stats_of(loop->loader).epoch;
    for (uint64_t taken = 0; epoch < end_epoch && taken < loop->options->take;) {
        feedline_element *element = NULL;
        feedline_status status = next(loop, &element, error);
        if (status == FEEDLINE_END) {
            epoch++;
            continue;
        }
        TRY(status);
        TRY(consume(loop, element, error));
        taken++;
    }
    return FEEDLINE_OK;
}

/* What went into a pipe that was then closed may never have been read, so that is no clean stop. */
static feedline_status save(struct read_loop *loop, feedline_error *error)
{
    const char *path = loop->options->checkpoint;
    if (path && loop->output.closed)
        log_warning("stdout was closed, so %s stays as it was", path);
    else if (path)
        TRY(checkpoint_file_replace(path, loop->mark, error));
    return FEEDLINE_OK;
}

static void report_losses(const feedline_stats *stats)
{
    if (stats->skipped)
        log_warning("skipped %" PRIu64 " bad record%s", stats->skipped, plural(stats->skipped));
    if (stats->dropped)
        log_warning("dropped %" PRIu64 " sample%s that made no full step at the end of an epoch",
                    stats->dropped, plural(stats->dropped));
}

static feedline_status unless_cancelled(feedline_status status)
{
    return status == FEEDLINE_CANCELLED ? FEEDLINE_OK : status;
}

static feedline_status read_and_report(struct read_loop *loop, uint64_t end_epoch, feedline_error *error)
{
    if (loop->options->checkpoint)
        TRY(checkpoint_file_resume(loop->options->checkpoint, loop->options->remix, loop->loader, error));
    TRY(flush(loop, error));
    feedline_status status = unless_cancelled(read_epochs(loop, end_epoch, error));
    feedline_stats stats = stats_of(loop->loader);
    progress_erase();
    report_losses(&stats);

    /* The elements before a failure are printed too, but the failure is what gets reported. */
    feedline_error later;
    feedline_status flushed = unless_cancelled(flush(loop, status ? &later : error));
    TRY(status ?: flushed);
    TRY(save(loop, error));
    if (loop->options->format != FORMAT_SUMMARY)
        return FEEDLINE_OK;
    summary_write(&loop->summary, &stats, &loop->output);
    return unless_cancelled(output_flush(&loop->output, error));
}

feedline_status read_loop_run(const feedline_loader_options *loader_options,
                              const struct read_loop_options *options, feedline_error *error)
{
    struct read_loop loop = {
        .options = options,
        .flushes_each = options->step_time > 0 || options->checkpoint || loader_options->pool,
    };
    signal(SIGPIPE, SIG_IGN);
    interrupt_watch();
    TRY(feedline_loader_open(loader_options, &loop.loader, error));
    feedline_status status = read_and_report(&loop, loader_options->epoch + loader_options->epochs, error);
    /* Closing would tell a pool that the last element was used. Left open, it goes to another reader. */
    if (loader_options->pool && loop.output.failed && options->format != FORMAT_SUMMARY)
        abandoned = loop.loader;
    else
        feedline_loader_close(loop.loader);
    feedline_free(loop.mark);
    summary_free(&loop.summary);
    VEC_FREE(&loop.output.pending);
    return status;
}
