#include <inttypes.h>
#include <stdio.h>

#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/session.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/text.h"

struct snapshot_values {
    struct session session;
    feedline_snapshot_options options;
};

static const struct flag snapshot_flags[] = {
    SESSION_SEED_FLAG,
    {"epoch", FLAG_NUMBER, SESSION_AT(options.epoch), "N", "the epoch to save (default 0)", 0, INT64_MAX / 2},
    {"chunk-records", FLAG_NUMBER, offsetof(struct snapshot_values, options.chunk_records), "N",
     "source records for each chunk (default: what makes about 64 MiB)", 1, LIMIT_WINDOW},
    SESSION_WORKERS_FLAG,
    SESSION_FLAGS,
    SESSION_WORKER_TAG_FLAG,
    {NULL},
};

const struct command snapshot_command = {
    .name = "feedline snapshot",
    .operands = "PIPELINE.json DIR",
    .summary = "Save a pipeline's samples, to read them again without the work.",
    .details = "The workers write in parallel, so all must see DIR at the same path. After any interruption "
               "the same command goes on where it stopped. To read the result, use the source "
               "{\"type\": \"snapshot\", \"path\": DIR}.\n\n"
               "  feedline snapshot decode.json /data/decoded\n",
    .flags = snapshot_flags,
};

static feedline_snapshot_progress progress_of(feedline_snapshot *snapshot)
{
    feedline_snapshot_progress progress = {0};
    feedline_snapshot_stats(snapshot, &progress);
    return progress;
}

static char *describe(feedline_snapshot_progress progress)
{
    return xformat("%" PRIu64 " sample%s in %" PRIu64 " chunk%s, %s", progress.samples,
                   plural(progress.samples), progress.chunks, plural(progress.chunks),
                   progress_amount((double)progress.bytes, "B").text);
}

static void draw(feedline_snapshot_progress progress)
{
    AUTO(free_pointer) char *remark = describe(progress);
    if (!progress.position && progress.files_indexed < progress.files)
        progress_draw("indexing", progress.files_indexed, progress.files, "");
    else
        progress_draw("saving", progress.position, progress.length, remark);
}

static feedline_status write_and_report(feedline_snapshot *snapshot, const char *path, feedline_error *error)
{
    feedline_status status = FEEDLINE_AGAIN;
    while (status == FEEDLINE_AGAIN && !interrupt_requested()) {
        if (progress_is_due())
            draw(progress_of(snapshot));
        status = feedline_snapshot_write(snapshot, INTERRUPT_POLL_SECONDS, error);
    }
    progress_erase();
    if (status == FEEDLINE_AGAIN) {
        log_info("stopped before %s was complete; the same command goes on from there", path);
        return FEEDLINE_OK;
    }
    TRY(status);
    feedline_snapshot_progress progress = progress_of(snapshot);
    if (progress.skipped)
        log_warning("skipped %" PRIu64 " bad record%s", progress.skipped, plural(progress.skipped));
    if (progress.samples_found)
        log_info("%" PRIu64 " samples were already there", progress.samples_found);
    AUTO(free_pointer) char *amounts = describe(progress);
    return command_print(xformat("%s: %s", path, amounts), error);
}

int snapshot_main(int argc, char **argv)
{
    struct snapshot_values values = {SESSION_DEFAULTS};
    struct invocation invocation = flags_parse(&snapshot_command, argc, argv, &values);
    if (invocation.num_operands != 2)
        flags_refuse(&snapshot_command, "name a pipeline's file, and a folder for its snapshot");
    values.options.path = invocation.operands[--invocation.num_operands];

    feedline_error error;
    feedline_snapshot *snapshot = NULL;
    feedline_status status = session_open(&values.session, &snapshot_command, &invocation, &error);
    interrupt_watch();
    if (status == FEEDLINE_OK)
        status = feedline_snapshot_open(&values.session.options, &values.options, &snapshot, &error);
    if (status == FEEDLINE_OK)
        status = write_and_report(snapshot, values.options.path, &error);
    feedline_snapshot_close(snapshot);
    int exit_code = command_finish(status, &error);
    session_close(&values.session);
    interrupt_pass_on();
    return exit_code;
}
