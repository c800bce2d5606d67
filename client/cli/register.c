#include "client/cli/commands.h"
#include "client/cli/session.h"

struct register_values {
    struct session session;
    const char *name;
};

const struct command register_command = {
    .name = "feedline register",
    .operands = "PIPELINE.json",
    .summary = "Register a pipeline as a dataset, and print its id.",
    .details = "The same pipeline always gets the same id. Readers then need only that:\n\n"
               "  feedline register train.json --name train\n"
               "  feedline read --dataset train\n",
    .flags =
        (const struct flag[]){
            {"name", FLAG_TEXT, offsetof(struct register_values, name), "ID", "an id of your own choice"},
            SESSION_DISPATCHER_FLAG,
            {"plugin", FLAG_TEXTS, SESSION_AT(plugins), "FILE.so", "load a plugin, to check its steps"},
            {NULL},
        },
};

static feedline_status register_pipeline(struct register_values *values, const struct invocation *invocation,
                                         feedline_error *error)
{
    char *id;
    TRY(session_open(&values->session, &register_command, invocation, error));
    TRY(feedline_register(&values->session.options, values->name, &id, error));
    return command_print(id, error);
}

int register_main(int argc, char **argv)
{
    struct register_values values = {SESSION_DEFAULTS};
    struct invocation invocation = flags_parse(&register_command, argc, argv, &values);
    if (!session_dispatcher(values.session.options.dispatcher))
        flags_refuse(&register_command, "give --dispatcher, or set FEEDLINE_DISPATCHER");
    feedline_error error;
    feedline_status status = register_pipeline(&values, &invocation, &error);
    session_close(&values.session);
    return command_finish(status, &error);
}
