/* The command line of feedline-worker, and of programs that host the same worker. */
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/flags/flags.h"
#include "common/net/loop.h"
#include "common/process/daemon.h"
#include "worker/service/worker.h"

enum { REGISTRATION_POLL_MS = 2, STUCK_AFTER_MS = 3000, STUCK_GRACE_SECONDS = 2, EXIT_STUCK = 3 };

struct worker_flags {
    feedline_worker_options options;
    uint64_t threads;
    const char **plugins;
    double grace, stuck_timeout;
};

#define AT(member) offsetof(struct worker_flags, member)

static const struct command command = {
    .name = "feedline-worker",
    .summary = "read, decode and batch data for a Feedline cluster",
    .details =
        "Start one on each machine. Workers may come and go at any time. SIGTERM drains one: it takes no "
        "more work, lets clients fetch what it has, and exits with 0.",
    .flags =
        (const struct flag[]){
            {"dispatcher", FLAG_TEXT, AT(options.dispatcher), "HOST:PORT",
             "the dispatcher (default: FEEDLINE_DISPATCHER)"},
            {"listen", FLAG_TEXT, AT(options.listen), "HOST:PORT",
             "where to listen; port 0 is any (default 127.0.0.1:0)"},
            {"advertise", FLAG_TEXT, AT(options.advertise), "HOST[:PORT]",
             "how clients reach it (default: as it listens; for a wildcard, by this host's name)"},
            {"threads", FLAG_NUMBER, AT(threads), "N", "compute threads (default: the cores that it may use)",
             1, LIMIT_THREADS},
            {"memory", FLAG_SIZE, AT(options.memory), "SIZE", "for blocks that wait for clients (default 1G)",
             1},
            {"cache-dir", FLAG_TEXT, AT(options.cache_dir), "DIR",
             "for indexes and unpacked or downloaded files (default: feedline in the user's cache folder)"},
            {"cache-size", FLAG_SIZE, AT(options.cache_size), "SIZE", "the most that --cache-dir may hold",
             1},
            {"tag", FLAG_TEXTS, AT(options.tags), "TAG", "a tag by which jobs can choose it"},
            {"allow", FLAG_TEXTS, AT(options.allow), "PREFIX", "confine it to this folder or URL prefix"},
            {"plugin", FLAG_TEXTS, AT(plugins), "FILE.so", "load sources, operators and transfers"},
            {"jobserver", FLAG_TEXT, AT(options.jobserver), "SPEC",
             "share cores through sem:NAME, fifo:PATH, make, env or none (default: env if FEEDLINE_JOBSERVER "
             "is set)"},
            {"event-log", FLAG_TEXT, AT(options.event_log), "FILE",
             "record the jobserver's slots as JSON lines"},
            {"release-debounce", FLAG_SECONDS, AT(options.release_debounce), "S",
             "keep a spare token this long (default 1)"},
            {"resize-debounce", FLAG_SECONDS, AT(options.resize_debounce), "S",
             "keep a spare thread this long (default 1)"},
            {"grace", FLAG_SECONDS, AT(grace), "S", "drain for at most this long (default 10)"},
            {"stuck-timeout", FLAG_SECONDS, AT(stuck_timeout), "S",
             "exit with 3, to be started again, once abandoned work has held a thread this long (default 0: "
             "never)"},
            {0},
        },
};

struct watchdog {
    struct loop *loop;
    struct loop_timer timer;
    uint64_t due_ms;
};

static void give_up(void *unused)
{
    log_warning("leaving without the work that does not return");
    _exit(0);
}

static void arm(void *context)
{
    struct watchdog *watchdog = context;
    loop_set_timer(watchdog->loop, &watchdog->timer, watchdog->due_ms);
}

/* Stopping waits for the compute threads, and nothing can interrupt one in user code or on a hung mount. */
static void stop(feedline_worker *worker, double grace)
{
    struct watchdog watchdog = {.loop = loop_start("watchdog", NULL, NULL),
                                .timer = {.run = give_up},
                                .due_ms = clock_ms() + clock_seconds_to_ms(grace) + STUCK_AFTER_MS};
    loop_call(watchdog.loop, arm, &watchdog);
    feedline_worker_stop(worker, grace);
    loop_stop(watchdog.loop);
}

static atomic_bool is_stuck;

static void note_stuck(void)
{
    is_stuck = true;
    kill(getpid(), SIGTERM);
}

/* It drains first, or the dispatcher would hold its end against the work that it has. */
static void drain_and_exit(feedline_worker *worker, double grace)
{
    log_warning("abandoned work does not return, so this worker makes way for another");
    worker_drain(worker, MIN(grace, STUCK_GRACE_SECONDS));
    _exit(EXIT_STUCK);
}

static feedline_status serve(const struct worker_flags *values, feedline_error *error)
{
    for (const char **path = values->plugins; path && *path; path++)
        TRY(feedline_worker_load_plugin(*path, error));
    feedline_worker *worker;
    TRY(feedline_worker_start(&values->options, &worker, error));

    feedline_status status;
    for (uint64_t polls = 0; (status = worker_registration(worker, error)) == FEEDLINE_AGAIN; polls++)
        if (daemon_await_stop(MIN(REGISTRATION_POLL_MS + polls / 10, 200)))
            break;
    if (status == FEEDLINE_OK) {
        daemon_announce(feedline_worker_address(worker));
        if (values->stuck_timeout > 0)
            worker_watch_for_stuck_work(worker, clock_seconds_to_ms(values->stuck_timeout), note_stuck);
        daemon_await_stop(NEVER_MS);
    }
    if (is_stuck)
        drain_and_exit(worker, values->grace);
    stop(worker, values->grace);
    return status == FEEDLINE_AGAIN ? FEEDLINE_OK : status;
}

/* On the command line 0 means none; in the options it means the default. */
static void keep_zero(double *seconds)
{
    *seconds = *seconds > 0 ? *seconds : -1;
}

int feedline_worker_main(int argc, char **argv)
{
    struct worker_flags values = {.options = {.release_debounce = 1, .resize_debounce = 1}, .grace = 10};
    struct invocation invocation = flags_parse(&command, argc, argv, &values);
    values.options.access = &invocation.access;
    values.options.insecure = invocation.insecure;
    values.options.threads = (uint32_t)values.threads;
    keep_zero(&values.options.release_debounce);
    keep_zero(&values.options.resize_debounce);

    daemon_prepare();
    feedline_error error;
    feedline_status status = serve(&values, &error);
    if (status != FEEDLINE_OK)
        log_error("%s", error.message);
    return error_exit_code(status);
}
