#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/session.h"
#include "common/base/memory.h"

struct export_values {
    const char *dispatcher, *db, *worker;
};

#define AT(member) offsetof(struct export_values, member)

const struct command export_command = {
    .name = "feedline export",
    .summary = "Print a dispatcher's or a worker's state as JSON.",
    .details = "A dispatcher's has its settings, workers, datasets, jobs, iterations and tasks.\n\n"
               "  feedline export --dispatcher head:5050 | jq .workers\n",
    .flags =
        (const struct flag[]){
            {"dispatcher", FLAG_TEXT, AT(dispatcher), "HOST:PORT",
             "ask a running dispatcher (default $FEEDLINE_DISPATCHER)"},
            {"db", FLAG_TEXT, AT(db), "FILE", "read a dispatcher's database instead"},
            {"worker", FLAG_TEXT, AT(worker), "HOST:PORT", "ask a worker instead"},
            {NULL},
        },
};

/* The dispatcher's program knows its tables, so a client need not link SQLite. */
static feedline_status export_database(const char *path, const struct invocation *invocation,
                                       feedline_error *error)
{
    AUTO(free_pointer) char *folder = command_folder();
    AUTO(free_pointer) char *program = xformat("%s/feedline-dispatcher", folder);
    execl(program, program, "--db", path, "--export", "--log-level", invocation->log_level, "--log-format",
          invocation->log_format, NULL);
    return FAIL(error, FEEDLINE_FAILED, "cannot run %s: %m", program);
}

static feedline_status export_server(const char *address, const feedline_access *access,
                                     feedline_error *error)
{
    char *json;
    TRY(feedline_export(address, access, &json, error));
    return command_print(json, error);
}

int export_main(int argc, char **argv)
{
    struct export_values values = {0};
    struct invocation invocation = flags_parse(&export_command, argc, argv, &values);
    if (!!values.dispatcher + !!values.db + !!values.worker > 1)
        flags_refuse(&export_command, "give only one of --dispatcher, --db and --worker");
    feedline_error error;
    if (values.db)
        return command_finish(export_database(values.db, &invocation, &error), &error);
    const char *address = values.worker ?: session_dispatcher(values.dispatcher);
    if (!address)
        flags_refuse(&export_command, "give --dispatcher, --db or --worker, or set FEEDLINE_DISPATCHER");
    return command_finish(export_server(address, &invocation.access, &error), &error);
}
