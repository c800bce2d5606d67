#include "client/cli/session.h"

#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "client/cli/commands.h"
#include "client/cli/progress.h"
#include "client/cli/python.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/pipeline/pipeline.h"
#include "common/pipeline/python_stores.h"

static const char standard_input[] = "/dev/stdin";

const char *session_dispatcher(const char *given)
{
    const char *address = given ?: getenv("FEEDLINE_DISPATCHER");
    return text_is_empty(address) ? NULL : address;
}

static void check_usage(const struct session *session, const struct command *command,
                        const struct invocation *invocation)
{
    const feedline_loader_options *options = &session->options;
    if (invocation->num_operands && options->dataset)
        flags_refuse(command, "give a pipeline's file or --dataset, not both");
    if (!invocation->num_operands && !options->dataset)
        flags_refuse(command, "name a pipeline's file");
    if (invocation->num_operands > 1)
        flags_refuse(command, "unexpected argument \"%s\"", invocation->operands[1]);
    if (!options->dispatcher && (options->dataset || options->worker_tags))
        flags_refuse(command, "%s needs --dispatcher or FEEDLINE_DISPATCHER",
                     options->dataset ? "--dataset" : "--worker-tag");
    if (options->dispatcher && session->workers)
        log_warning("--workers is ignored, since the dispatcher at %s has its own", options->dispatcher);
}

/* Only a private cluster's workers are sure to know no more steps than this process does. */
static feedline_status check_pipeline(struct session *session, feedline_error *error)
{
    bool is_private = !session->options.dispatcher;
    /* Python takes a moment to start, so it is asked only about steps that are not known otherwise. */
    session->needs_python =
        python_is_available() && feedline_check_pipeline(session->pipeline, true, error) != FEEDLINE_OK;
    if (session->needs_python)
        TRY(python_declare_steps(is_private, error));
    if (feedline_check_pipeline(session->pipeline, is_private, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    return is_private ? python_explain(error) : error->status;
}

/* A pipeline that comes through a pipe has no folder, so its paths start at the current one. */
static feedline_status read_pipeline(struct session *session, const char *operand, feedline_error *error)
{
    session->path = text_equal(operand, "-") ? standard_input : operand;
    TRY(flags_read_file(session->path, LIMIT_PIPELINE_BYTES, &session->pipeline, error));
    struct stat file;
    if (!text_equal(session->path, standard_input) && stat(operand, &file) == 0 && S_ISREG(file.st_mode)) {
        AUTO(free_pointer) char *path = xstrdup(operand);
        session->folder = realpath(dirname(path), NULL);
    }
    session->options.pipeline = session->pipeline;
    session->options.folder = session->folder;
    TRY_IN(check_pipeline(session, error), error, "%s", session->path);
    return FEEDLINE_OK;
}

static bool names_python_stores(const char *text)
{
    AUTO(pipeline_free) struct pipeline pipeline = {0};
    return pipeline_parse_again(text, &pipeline, &(feedline_error){0}) == FEEDLINE_OK &&
           pipeline.python_stores.count;
}

static feedline_status start_private_cluster(struct session *session, feedline_error *error)
{
    bool has_python_stores = names_python_stores(session->pipeline);
    if (has_python_stores && !python_is_available())
        return FAIL(error, FEEDLINE_INVALID, PYTHON_STORES_REMEDY);
    AUTO(free_pointer) char *programs = command_folder();
    feedline_cluster_options options = {
        .workers = (uint32_t)session->workers, .programs = programs, .plugins = session->plugins};
    AUTO(arena_free) struct arena arena = {0};
    double timeout = MAX(session->options.timeout, 0); /* as a flag, in which 0 is never */
    options.flags = (const char *[]){arena_format(&arena, "--owners-timeout=%f", timeout), NULL};
    if (session->needs_python || has_python_stores) {
        options.worker_command = python_worker_command(&(struct python_permissions){.any = true}, &arena);
        options.workers = options.workers ?: python_default_workers();
    }
    TRY(feedline_cluster_start(&options, &session->private_cluster, error));
    session->options.dispatcher = feedline_cluster_address(session->private_cluster);
    session->options.access = feedline_cluster_access(session->private_cluster);
    return FEEDLINE_OK;
}

static void warn(void *context, const char *message)
{
    progress_erase();
    log_warning("%s", message);
}

feedline_status session_open(struct session *session, const struct command *command,
                             const struct invocation *invocation, feedline_error *error)
{
    feedline_loader_options *options = &session->options;
    options->dispatcher = session_dispatcher(options->dispatcher);
    options->access = &invocation->access;
    options->timeout = session_seconds(options->timeout);
    options->warn = warn;
    check_usage(session, command, invocation);
    signal(SIGXFSZ, SIG_IGN); /* a file at its size limit is then an error like a full disk */
    for (const char **plugin = session->plugins; plugin && *plugin; plugin++)
        TRY(feedline_load_plugin(*plugin, error));
    if (!options->dataset)
        TRY(read_pipeline(session, invocation->operands[0], error));
    return options->dispatcher ? FEEDLINE_OK : start_private_cluster(session, error);
}

void session_close(struct session *session)
{
    feedline_cluster_stop(session->private_cluster);
    free(session->pipeline);
    free(session->folder);
}
