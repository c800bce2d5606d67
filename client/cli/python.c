#include "client/cli/python.h"

#include <feedline/client.h>
#include <stdio.h>

#include "common/base/host.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/thread.h"

/* Each process imports the user's libraries anew, and torch alone takes some hundreds of megabytes. */
enum { MOST_WORKERS_UNASKED = 16 };

/* Modules in the current folder can be named, but cannot stand in for installed ones. */
#define RUN_MAIN_OF(module) \
    "import sys; sys.path.sort(key=lambda it: not it); from " module " import main; main()"

/* The registry keeps what it is given for good. */
static struct arena kept;
static json_t *catalogue;
static feedline_plugin plugin = {.abi = FEEDLINE_PLUGIN_ABI};

bool python_is_available(void)
{
    return !text_is_empty(getenv("FEEDLINE_PYTHON"));
}

const char **python_worker_command(const struct python_permissions *code, struct arena *arena)
{
    const char *permissions = code->any ? "any" : "imported";
    for (const char **module = code->modules; module && *module; module++)
        permissions = arena_format(arena, "%s,%s", permissions, *module);
    const char *script = RUN_MAIN_OF("feedline.worker._process");
    const char *words[] = {getenv("FEEDLINE_PYTHON"), "-c", script, "0", permissions, NULL};
    return arena_copy(arena, words, sizeof words);
}

unsigned python_default_workers(void)
{
    return MIN(host_usable_cores(), MOST_WORKERS_UNASKED);
}

/* A plugin's steps must have their functions, though only a worker calls them. */
static feedline_status create(feedline_setup *setup, void **state, feedline_error *error)
{
    return FAIL(error, FEEDLINE_FAILED, "only a Python worker can run this step");
}

static feedline_status list(void *state, feedline_listing *listing, feedline_error *error)
{
    return create(NULL, NULL, error);
}

static feedline_status read_record(void *state, const feedline_record *record, feedline_sample *sample,
                                   feedline_error *error)
{
    return create(NULL, NULL, error);
}

static feedline_status apply(void *state, feedline_sample *sample, feedline_error *error)
{
    return create(NULL, NULL, error);
}

static const feedline_plugin *entry_point(const feedline_host *host)
{
    return &plugin;
}

static feedline_status read_catalogue(feedline_error *error)
{
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): the command is constant */
    FILE *output = popen("exec \"$FEEDLINE_PYTHON\" -c '" RUN_MAIN_OF("feedline.worker._launch") "'", "re");
    if (!output)
        return FAIL(error, FEEDLINE_FAILED, "cannot run Python: %m");
    catalogue = json_loadf(output, 0, NULL);
    pclose(output);
    if (!json_is_array(catalogue))
        return FAIL(error, FEEDLINE_FAILED, "FEEDLINE_PYTHON is %s, which cannot import feedline",
                    getenv("FEEDLINE_PYTHON"));
    return FEEDLINE_OK;
}

feedline_status python_declare_steps(bool to_run_here, feedline_error *error)
{
    TRY(read_catalogue(error));
    size_t count = json_array_size(catalogue);
    const feedline_source **sources = arena_zeroed(&kept, count + 1, sizeof(void *));
    const feedline_operator **operators = arena_zeroed(&kept, count + 1, sizeof(void *));
    plugin.sources = sources;
    plugin.operators = operators;
    for (size_t at = 0; at < count; at++) {
        const json_t *step = json_array_get(catalogue, at);
        const char *name = json_text_at(step, "name"), *schema = json_text_at(step, "schema");
        if (to_run_here && json_text_at(step, "lacks"))
            continue;
        if (json_flag_at(step, "is_source")) {
            feedline_source source = {
                .name = name, .schema = schema, .create = create, .list = list, .read = read_record};
            *sources++ = arena_copy(&kept, &source, sizeof source);
        } else {
            feedline_operator op = {.name = name, .schema = schema, .create = create, .apply = apply};
            *operators++ = arena_copy(&kept, &op, sizeof op);
        }
    }
    return feedline_add_plugin(entry_point, error);
}

feedline_status python_explain(feedline_error *error)
{
    for (size_t at = 0; at < json_array_size(catalogue); at++) {
        const json_t *step = json_array_get(catalogue, at);
        const char *package = json_text_at(step, "lacks");
        if (package && strstr(error->message, arena_format(&kept, "\"%s\"", json_text_at(step, "name"))))
            return error_hint(error, "it needs a package that is missing: pip install %s", package);
    }
    return error->status;
}
