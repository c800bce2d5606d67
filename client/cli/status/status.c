#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/session.h"
#include "client/cli/status/status_text.h"
#include "common/base/log.h"
#include "common/rpc/rpc.h"

#define NO_WRAP "\033[?7l"
#define WRAP "\033[?7h"

enum { SILENCE_MS = 10000 };
enum status_format { STATUS_TEXT, STATUS_JSON };

struct status_values {
    const char *dispatcher, *worker;
    bool watch;
    double interval;
    int format;
};

#define AT(member) offsetof(struct status_values, member)

const struct command status_command = {
    .name = "feedline status",
    .summary = "Show whether trainers wait, why, and how many workers they need.",
    .details = "It lists the jobs, with their progress, rates and each operator's share of CPU time, and the "
               "workers. Rates and shares are those of the last few seconds.\n\n"
               "  feedline status --dispatcher head:5050 --watch\n",
    .flags =
        (const struct flag[]){
            {"dispatcher", FLAG_TEXT, AT(dispatcher), "HOST:PORT",
             "the cluster (default $FEEDLINE_DISPATCHER, or else 127.0.0.1:5050)"},
            {"watch", FLAG_SWITCH, AT(watch), NULL, "keep showing it, until interrupted"},
            {"interval", FLAG_SECONDS, AT(interval), "S", "between the updates of --watch (default 1)"},
            {"format", FLAG_CHOICE, AT(format), "text|json", "json is one object a line (default text)"},
            {"worker", FLAG_TEXT, AT(worker), "HOST:PORT",
             "instead, probe a worker: fail unless it is registered and takes work"},
            {NULL},
        },
};

static feedline_status ask(const char *address, const char *role, const feedline_access *access,
                           enum call call, json_t **answer, feedline_error *error)
{
    struct rpc_channel_options options = {.address = address, .role = role, .silence_ms = SILENCE_MS};
    TRY(rpc_access_load(access, &options.access, error));
    AUTO(arena_free) struct arena arena = {0};
    struct export_reply reply;
    feedline_status status = rpc_call_once(&options, call, &(struct empty){}, &arena, &reply, error);
    rpc_access_release(options.access);
    TRY(status);
    *answer = json_loads(reply.state, 0, NULL);
    return *answer ? FEEDLINE_OK : FAIL(error, FEEDLINE_FAILED, "%s did not answer with JSON", address);
}

static feedline_status probe_worker(const char *address, const feedline_access *access, feedline_error *error)
{
    json_auto_t *state = NULL;
    TRY(ask(address, "worker", access, CALL_EXPORT, &state, error));
    if (text_equal(status_text_at(state, "state").text, "draining"))
        return FAIL(error, FEEDLINE_UNAVAILABLE, "worker %s is draining", address);
    struct shown_text dispatcher = status_text_at(state, "dispatcher");
    if (!json_flag_at(state, "registered"))
        return FAIL(error, FEEDLINE_UNAVAILABLE, "worker %s is waiting for the dispatcher at %s", address,
                    dispatcher.text);
    return command_print(xformat("worker %s takes work from %s", address, dispatcher.text), error);
}

static feedline_status add_status(const struct status_values *values, const feedline_access *access,
                                  struct stdout_buffer *output, feedline_error *error)
{
    json_auto_t *status = NULL;
    TRY(ask(values->dispatcher, "dispatcher", access, CALL_GET_STATUS, &status, error));
    if (values->format == STATUS_TEXT) {
        status_write(status, output);
        return FEEDLINE_OK;
    }
    AUTO(free_pointer) char *line = json_dumps(status, JSON_COMPACT | JSON_ENSURE_ASCII);
    output_format(output, "%s\n", line);
    return FEEDLINE_OK;
}

/* Makes the pending lines replace the last ones on the screen, without flicker, wrapping or scrolling. */
static void fit_screen(struct stdout_buffer *output, unsigned rows)
{
    output_char(output, '\0');
    AUTO(free_pointer) char *lines = output->pending.items;
    output->pending = (__typeof__(output->pending)){0};
    output_text(output, "\033[H");
    char *rest = lines;
    for (unsigned row = 1; rest && *rest && row != rows; row++)
        output_format(output, "\033[K" NO_WRAP "%s" WRAP "\n", strsep(&rest, "\n"));
    output_text(output, "\033[J");
}

static void quit(int signal_number)
{
    _exit(0);
}

/* A dispatcher that is away may come back, which is just what one watches for. */
static feedline_status watch(const struct status_values *values, const feedline_access *access,
                             struct stdout_buffer *output, feedline_error *error)
{
    signal(SIGINT, quit);
    signal(SIGTERM, quit);
    for (;; interrupt_sleep(values->interval)) {
        struct winsize screen;
        bool redraws = values->format == STATUS_TEXT && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0;
        feedline_status status = add_status(values, access, output, error);
        if (status != FEEDLINE_OK && status != FEEDLINE_UNAVAILABLE)
            return status;
        if (status != FEEDLINE_OK && redraws) {
            text_disarm(error->message);
            output_format(output, "%s\n", error->message);
        } else if (status != FEEDLINE_OK) {
            log_warning("%s", error->message);
        }
        if (redraws)
            fit_screen(output, screen.ws_row);
        else if (status == FEEDLINE_OK && values->format == STATUS_TEXT)
            output_char(output, '\n');
        TRY(output_flush(output, error));
    }
}

int status_main(int argc, char **argv)
{
    struct status_values values = {.interval = 1};
    struct invocation invocation = flags_parse(&status_command, argc, argv, &values);
    if (values.worker && (values.dispatcher || values.watch || values.format))
        flags_refuse(&status_command, "--worker goes with none of --dispatcher, --watch and --format");
    if (values.interval < 0.05)
        flags_refuse(&status_command, "--interval must be at least 0.05");
    feedline_error error;
    if (values.worker)
        return command_finish(probe_worker(values.worker, &invocation.access, &error), &error);

    values.dispatcher = session_dispatcher(values.dispatcher) ?: "127.0.0.1:5050";
    signal(SIGPIPE, SIG_IGN);
    struct stdout_buffer output = {0};
    feedline_status status =
        (values.watch ? watch : add_status)(&values, &invocation.access, &output, &error);
    status = status == FEEDLINE_OK && !values.watch ? output_flush(&output, &error) : status;
    VEC_FREE(&output.pending);
    return command_finish(status == FEEDLINE_CANCELLED ? FEEDLINE_OK : status, &error);
}
