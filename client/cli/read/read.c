/* The flags of `read`. read_loop.c does the work. */
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/read/read_loop.h"
#include "client/cli/session.h"
#include "common/base/limits.h"

struct read_values {
    struct session session;
    struct read_loop_options loop;
    uint64_t rank, world_size;
    int tail, compression;
};

#define AT(member) offsetof(struct read_values, member)
#define OPTION(member) SESSION_AT(options.member)

static const struct flag read_flags[] = {
    {"format", FLAG_CHOICE, AT(loop.format), "summary|jsonl|digest",
     "fields, counts and rate; an object for each element; or a hash for each (default summary)"},
    SESSION_SEED_FLAG,
    {"epoch", FLAG_NUMBER, OPTION(epoch), "N", "the first epoch (default 0)", 0, INT64_MAX / 2},
    {"epochs", FLAG_NUMBER, OPTION(epochs), "N", "how many epochs (default 1)", 1, INT64_MAX / 2},
    {"take", FLAG_NUMBER, AT(loop.take), "N", "stop after this many elements"},
    {"checkpoint", FLAG_TEXT, AT(loop.checkpoint), "FILE",
     "resume from it if it exists; replace it on a clean stop, SIGINT or SIGTERM"},
    {"remix", FLAG_SWITCH, AT(loop.remix), NULL,
     "let a mix have other weights, parts or samples than the checkpoint's"},
    {"rank", FLAG_NUMBER, AT(rank), "R", "in step s, get element s*W + R (default 0)", 0, LIMIT_WORLD_SIZE},
    {"world-size", FLAG_NUMBER, AT(world_size), "W", "how many ranks there are (default 1)", 1,
     LIMIT_WORLD_SIZE},
    {"tail", FLAG_CHOICE, AT(tail), "even|drop|uneven",
     "at an epoch's end: equal steps and every sample; only full steps; or some ranks end a step sooner "
     "(default even)"},
    {"job", FLAG_TEXT, OPTION(job), "NAME", "names the job"},
    {"pool", FLAG_SWITCH, OPTION(pool), NULL,
     "share each epoch with the named job's other readers, first come, first served"},
    {"step-time", FLAG_SECONDS, AT(loop.step_time), "S",
     "flush and pause after each element, as a trainer would"},
    SESSION_DATASET_FLAG,
    SESSION_WORKERS_FLAG,
    SESSION_FLAGS,
    SESSION_WORKER_TAG_FLAG,
    {"transfer", FLAG_TEXT, OPTION(transfer), "NAME", "auto, tcp, shm or a plugin's (default auto)"},
    {"compression", FLAG_CHOICE, AT(compression), "none|zstd", "of what travels by tcp (default none)"},
    {"keep-alive", FLAG_SECONDS, OPTION(keep_alive), "S",
     "the dispatcher reaps this reader after this long without a call; 0 is never (default 30)"},
    {"split-timeout", FLAG_SECONDS, OPTION(split_timeout), "S",
     "fail once some work has run this long on two workers (default 0: never)"},
    {"prefetch", FLAG_SIZE, OPTION(prefetch), "SIZE", "how much is fetched ahead (default 256M)", 1},
    {NULL},
};

const struct command read_command = {
    .name = "feedline read",
    .operands = "PIPELINE.json | --dataset ID",
    .summary = "Read a pipeline's elements, as a trainer would.",
    .details = "Without a dispatcher it starts a private cluster, which ends with it. Relative paths in the "
               "pipeline start at its file's folder; `-` reads the pipeline from stdin.\n\n"
               "  feedline read train.json --workers 4\n"
               "  feedline read train.json --format jsonl --take 3\n"
               "  feedline read train.json --dispatcher head:5050 --rank 0 --world-size 8\n",
    .flags = read_flags,
};

int read_main(int argc, char **argv)
{
    struct read_values values = {SESSION_DEFAULTS, .loop.take = UINT64_MAX, .world_size = 1};
    feedline_loader_options *options = &values.session.options;
    options->epochs = 1;
    options->keep_alive = 30;
    struct invocation invocation = flags_parse(&read_command, argc, argv, &values);
    if (values.rank >= values.world_size)
        flags_refuse(&read_command, "--rank counts from 0, and must be less than --world-size");
    if (options->pool && values.loop.checkpoint)
        flags_refuse(&read_command, "a --pool has no --checkpoint: the dispatcher keeps its progress");
    if (values.loop.remix && !values.loop.checkpoint)
        flags_refuse(&read_command, "--remix needs a --checkpoint to go on from");
    options->rank = (uint32_t)values.rank;
    options->world_size = (uint32_t)values.world_size;
    options->tail = values.tail;
    options->compression = values.compression ? "zstd" : NULL;
    options->keep_alive = session_seconds(options->keep_alive);

    feedline_error error;
    feedline_status status = session_open(&values.session, &read_command, &invocation, &error);
    if (status == FEEDLINE_OK)
        status = read_loop_run(options, &values.loop, &error);
    int exit_code = command_finish(status, &error);
    session_close(&values.session);
    interrupt_pass_on();
    return exit_code;
}
