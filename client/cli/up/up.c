#include <inttypes.h>

#include "client/cli/commands.h"
#include "client/cli/jobserver/host.h"
#include "client/cli/python.h"
#include "client/cli/session.h"
#include "client/cli/up/scaler.h"
#include "client/cli/up/supervisor.h"
#include "common/base/host.h"
#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/thread.h"
#include "common/jobserver/protocol.h"
#include "common/process/daemon.h"
#include "common/rpc/rpc.h"

#define SHARED_MEMORY_BYTES (2 * GIB)
#define LEAST_MEMORY_BYTES (256 * MIB)
#define NOT_GIVEN UINT64_MAX

enum { LEAST, MOST };
enum { SCALING_MS = 500, USUAL_START_MS = 120000, LEAST_START_MS = 10000 };
enum stage { STAGE_DISPATCHER, STAGE_WORKERS };

/* The servers check the values that are only passed on. */
struct up {
    uint64_t bounds[2], memory, owner;
    double scale_down_after, owners_timeout;
    const char *listen, *db, *worker_timeout, *http, *advertise, *threads, *cache_dir, *jobserver, *join;
    const char **tags, **allow, **plugins, **worker_command;
    struct python_permissions code;
    bool is_shared;

    struct invocation invocation;
    struct supervisor supervisor;
    struct jobserver_host *pool;
    struct address dispatcher;
    VEC(struct child *) workers;
    struct scaler *scaler;
    struct arena arena;
};

#define AT(member) offsetof(struct up, member)

static const struct flag up_flags[] = {
    {"workers", FLAG_RANGE, AT(bounds), "N|MIN:MAX",
     "how many workers; between MIN and MAX, as many as the trainers need (default 1; for Python code, one "
     "for each core)",
     0, LIMIT_LOCAL_WORKERS},
    {"scale-down-after", FLAG_SECONDS, AT(scale_down_after), "S",
     "stop workers that have not been needed for this long (default 30)"},
    {"listen", FLAG_TEXT, AT(listen), "HOST:PORT",
     "the dispatcher's address; port 0 is any, and the workers listen on that host too (default "
     "127.0.0.1:5050)"},
    {"db", FLAG_TEXT, AT(db), "FILE", "keep the dispatcher's state here (default: in memory)"},
    {"worker-timeout", FLAG_TEXT, AT(worker_timeout), "S", "a worker that is silent for this long is lost"},
    {"http", FLAG_TEXT, AT(http), "HOST:PORT", "serve the dashboard and the metrics"},
    {"advertise", FLAG_TEXT, AT(advertise), "HOST", "this machine's name, as clients reach it"},
    {"threads", FLAG_TEXT, AT(threads), "N",
     "for each worker (default: the workers share the cores; with MIN:MAX, 1)"},
    {"jobserver", FLAG_TEXT, AT(jobserver), "SPEC", "join this pool of CPU slots instead of hosting one"},
    {"memory", FLAG_SIZE, AT(memory), "SIZE",
     "for each worker's finished samples (default: its share of 2G, at least 256M)", 1},
    {"cache-dir", FLAG_TEXT, AT(cache_dir), "DIR", "where the workers keep indexes and unpacked shards"},
    {"tag", FLAG_TEXTS, AT(tags), "TAG", "a tag that readers can choose the workers by"},
    {"allow", FLAG_TEXTS, AT(allow), "PREFIX", "confine the workers to these folders and URL prefixes"},
    {"plugin", FLAG_TEXTS, AT(plugins), "FILE.so", "load a plugin in the workers"},
    {"import", FLAG_TEXTS, AT(code.modules), "MODULE",
     "let pipelines run what this Python module or package defines"},
    {"allow-code", FLAG_SWITCH, AT(code.any), NULL, "let pipelines run any Python code, as this user"},
    /* For private clusters. That of a job serves several ranks, and its other hosts join with only workers.
     */
    {"owner", FLAG_NUMBER, AT(owner), "PID", NULL, 1, INT32_MAX},
    {"owners-timeout", FLAG_SECONDS, AT(owners_timeout), "S", NULL},
    {"worker-command", FLAG_TEXTS, AT(worker_command), "WORD", NULL},
    {"shared", FLAG_SWITCH, AT(is_shared), NULL, NULL},
    {"join", FLAG_TEXT, AT(join), "HOST:PORT", NULL},
    {NULL},
};

const struct command up_command = {
    .name = "feedline up",
    .operands = "[-- WORKER_OPTION...]",
    .summary = "Run a dispatcher and workers on this machine.",
    .details = "It prints `listening on HOST:PORT` once every worker has registered, starts again any server "
               "that dies, and stops them all on SIGINT or SIGTERM. What follows `--` goes to each "
               "feedline-worker.\n\n"
               "  feedline up --workers 1:8 --http 127.0.0.1:8050 &\n"
               "  feedline read train.json --dispatcher 127.0.0.1:5050\n",
    .flags = up_flags,
};

static void pass(word_list *command, const char *flag, const char *value)
{
    if (value)
        VEC_PUSH(command, xformat("--%s=%s", flag, value));
}

static void pass_each(word_list *command, const char *flag, const char **values)
{
    for (; values && *values; values++)
        pass(command, flag, *values);
}

static void add_words(word_list *command, const char *const *words)
{
    for (; *words; words++)
        VEC_PUSH(command, xstrdup(*words));
}

static word_list server_command(const struct up *up, const char *program, const char *const *instead)
{
    word_list command = {0};
    if (instead) {
        add_words(&command, instead);
    } else {
        AUTO(free_pointer) char *folder = command_folder();
        VEC_PUSH(&command, xformat("%s/%s", folder, program));
    }
    pass(&command, "log-level", up->invocation.log_level);
    pass(&command, "log-format", up->invocation.log_format);
    pass(&command, "tls-cert", up->invocation.access.tls_cert);
    pass(&command, "tls-key", up->invocation.access.tls_key);
    pass(&command, "tls-ca", up->invocation.access.tls_ca);
    if (up->invocation.insecure)
        VEC_PUSH(&command, xstrdup("--insecure"));
    return command;
}

static word_list dispatcher_command(const struct up *up)
{
    word_list command = server_command(up, "feedline-dispatcher", NULL);
    pass(&command, "listen", up->listen);
    pass(&command, "db", up->db);
    pass(&command, "worker-timeout", up->worker_timeout);
    pass(&command, "http", up->http);
    if (up->owner) /* who hears of each fault anyway, and should not read it twice */
        pass(&command, "log-level", "error");
    if (up->owner && !up->is_shared)
        VEC_PUSH(&command, xstrdup("--private"));
    return command;
}

/* A certificate names the machine, never the wildcard. */
static char *address_to_dial(const struct up *up)
{
    if (up->join)
        return xstrdup(up->join);
    struct address address = up->dispatcher;
    if (up->advertise && up->invocation.access.tls_ca && address_is_wildcard(&address))
        snprintf(address.host, sizeof address.host, "%s", up->advertise);
    return address_format(&address);
}

static word_list worker_command(const struct up *up)
{
    struct address any_port = up->dispatcher;
    any_port.port = 0;
    AUTO(free_pointer) char *listen = address_format(&any_port);
    AUTO(free_pointer) char *dial = address_to_dial(up);
    uint64_t memory =
        up->memory
            ?: host_memory_budget(MAX(SHARED_MEMORY_BYTES / up->bounds[MOST], LEAST_MEMORY_BYTES),
                                  0.25 / (double)up->bounds[MOST]);

    word_list command = server_command(up, "feedline-worker", up->worker_command);
    pass(&command, "dispatcher", dial);
    pass(&command, "listen", listen);
    pass(&command, "advertise", up->advertise);
    pass(&command, "threads", up->threads);
    pass(&command, "jobserver", up->pool ? jobserver_host_spec(up->pool) : up->jobserver);
    VEC_PUSH(&command, xformat("--memory=%" PRIu64, memory));
    pass(&command, "cache-dir", up->cache_dir);
    pass_each(&command, "tag", up->tags);
    pass_each(&command, "allow", up->allow);
    pass_each(&command, "plugin", up->plugins);
    add_words(&command, (const char *const *)up->invocation.operands);
    return command;
}

static feedline_status host_pool(struct up *up, feedline_error *error)
{
    if (up->bounds[MOST] < 2 || up->threads || up->jobserver || !text_is_empty(getenv(JOBSERVER_VARIABLE)))
        return FEEDLINE_OK;
    return jobserver_host_start(MIN(host_usable_cores(), LIMIT_JOBSERVER_SLOTS), (unsigned)up->bounds[MOST],
                                &up->pool, error);
}

static void set_worker_count(struct up *up, uint64_t count)
{
    while (up->workers.count > count)
        supervisor_retire(up->workers.items[--up->workers.count]);
    while (up->workers.count < count) {
        char *name = xformat("worker %zu", up->workers.count + 1);
        VEC_PUSH(&up->workers, supervisor_add(&up->supervisor, name, worker_command(up), STAGE_WORKERS));
    }
}

static feedline_status start_scaler(struct up *up, feedline_error *error)
{
    AUTO(free_pointer) char *dial = address_to_dial(up);
    struct scaler_options options = {.dispatcher = dial,
                                     .access = &up->invocation.access,
                                     .least = up->bounds[LEAST],
                                     .most = up->bounds[MOST],
                                     .patience_ms = clock_seconds_to_ms(up->scale_down_after)};
    return options.least < options.most ? scaler_start(&options, &up->scaler, error) : FEEDLINE_OK;
}

static void follow_demand(struct up *up)
{
    uint64_t count = scaler_choose(up->scaler, up->workers.count);
    if (count != up->workers.count)
        log_info("going from %zu to %" PRIu64 " workers", up->workers.count, count);
    set_worker_count(up, count);
}

/* An owner's timeout may be meant for a cluster that is running, and be too short for any to start. */
static feedline_status await_servers(struct up *up, feedline_error *error)
{
    uint64_t longest_ms = clock_seconds_to_ms(up->owners_timeout) ?: USUAL_START_MS;
    return supervisor_await(&up->supervisor, MAX(longest_ms, LEAST_START_MS), error);
}

static feedline_status start_dispatcher(struct up *up, const char **address, feedline_error *error)
{
    struct child *dispatcher =
        supervisor_add(&up->supervisor, xstrdup("the dispatcher"), dispatcher_command(up), STAGE_DISPATCHER);
    TRY(await_servers(up, error));
    /* If it has to start again, it must come back on the port that it got. */
    pass(&dispatcher->command, "listen", dispatcher->address);
    *address = arena_text(&up->arena, dispatcher->address);
    return FEEDLINE_OK;
}

static feedline_status start_servers(struct up *up, feedline_error *error)
{
    /* Not a flag, because every user can read a command line. */
    if (up->invocation.access.token)
        setenv("FEEDLINE_TOKEN", up->invocation.access.token, true);
    const char *address = up->join;
    if (!address)
        TRY(start_dispatcher(up, &address, error));

    TRY(address_parse(up->join && up->listen ? up->listen : address, true, &up->dispatcher, error));
    TRY(host_pool(up, error));
    TRY(start_scaler(up, error));
    set_worker_count(up, up->bounds[LEAST]);
    TRY(await_servers(up, error));
    daemon_announce(address);
    return FEEDLINE_OK;
}

static feedline_status run(struct up *up, feedline_error *error)
{
    TRY(supervisor_open(&up->supervisor, (pid_t)up->owner, error));
    feedline_status status = start_servers(up, error);
    while (status == FEEDLINE_OK &&
           supervisor_run(&up->supervisor, up->scaler ? clock_ms() + SCALING_MS : NEVER_MS))
        follow_demand(up);
    scaler_stop(up->scaler);
    VEC_FREE(&up->workers);
    supervisor_close(&up->supervisor);
    jobserver_host_stop(up->pool);
    return status == FEEDLINE_CANCELLED ? FEEDLINE_OK : status;
}

/* The flags that only Python workers take may also stand among the workers' own. */
static void take_python_flags(struct up *up)
{
    VEC(const char *) modules = {0};
    for (const char **module = up->code.modules; module && *module; module++)
        VEC_PUSH(&modules, *module);
    char **kept = up->invocation.operands;
    for (char **word = kept; *word; word++) {
        if (text_equal(*word, "--allow-code"))
            up->code.any = true;
        else if (text_after(*word, "--import="))
            VEC_PUSH(&modules, text_after(*word, "--import="));
        else if (text_equal(*word, "--import") && word[1])
            VEC_PUSH(&modules, *++word);
        else
            *kept++ = *word;
    }
    *kept = NULL;
    VEC_PUSH(&modules, NULL);
    up->code.modules = arena_copy(&up->arena, modules.items, modules.count * sizeof *modules.items);
    VEC_FREE(&modules);
}

static void choose_workers(struct up *up)
{
    take_python_flags(up);
    bool runs_code = up->code.any || *up->code.modules;
    if (runs_code && !python_is_available())
        flags_refuse(&up_command,
                     "--import and --allow-code need the feedline that pip installs, or FEEDLINE_PYTHON");
    /* A private cluster's owner has chosen already. */
    if (python_is_available() && !up->owner && !up->worker_command)
        up->worker_command = python_worker_command(&up->code, &up->arena);
    if (up->bounds[MOST] == NOT_GIVEN)
        up->bounds[LEAST] = up->bounds[MOST] = runs_code ? python_default_workers() : 1;
}

/* As closefrom, which the wheel's glibc 2.28 lacks. */
static void close_inherited(void)
{
    AUTO(io_close_folder) DIR *open_files = opendir("/proc/self/fd");
    for (const struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO && descriptor != dirfd(open_files))
            close(descriptor);
    }
}

int up_main(int argc, char **argv)
{
    struct up up = {.bounds = {NOT_GIVEN, NOT_GIVEN}, .scale_down_after = 30};
    up.invocation = flags_parse(&up_command, argc, argv, &up);
    if (up.invocation.num_operands && up.invocation.operands[0][0] != '-')
        flags_refuse(&up_command, "unexpected argument \"%s\"", up.invocation.operands[0]);
    choose_workers(&up);
    /* Workers that shared the cores would add nothing to one another. */
    if (up.bounds[LEAST] < up.bounds[MOST] && !up.threads)
        up.threads = "1";
    /* An owner's pipes and sockets must close when the owner closes them. */
    if (up.owner)
        close_inherited();

    feedline_error error;
    feedline_status status = run(&up, &error);
    arena_free(&up.arena);
    if (status == FEEDLINE_OK || !up.owner)
        return command_finish(status, &error);
    fputs(error.message, stdout);
    return error_exit_code(status);
}
