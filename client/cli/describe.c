#include "client/cli/commands.h"
#include "client/cli/session.h"

const struct command describe_command = {
    .name = "feedline describe",
    .operands = "PIPELINE.json | --dataset ID",
    .summary = "Print a dataset's fields and size as JSON.",
    .details = "It indexes every file, and workers compute a few records meanwhile. What only reading it all "
               "could tell, such as the size after a filter, is left open.",
    .flags = (const struct flag[]){SESSION_DATASET_FLAG, SESSION_FLAGS, {NULL}},
};

static feedline_status describe(struct session *session, const struct invocation *invocation,
                                feedline_error *error)
{
    char *json;
    TRY(session_open(session, &describe_command, invocation, error));
    TRY(feedline_describe(&session->options, &json, error));
    return command_print(json, error);
}

int describe_main(int argc, char **argv)
{
    AUTO(session_close) struct session session = SESSION_DEFAULTS;
    struct invocation invocation = flags_parse(&describe_command, argc, argv, &session);
    feedline_error error;
    return command_finish(describe(&session, &invocation, &error), &error);
}
