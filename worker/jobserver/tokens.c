#include "worker/jobserver/tokens.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/jobserver/protocol.h"
#include "worker/jobserver/channel.h"

/* How often to look whether the pool has gone, or come back. */
enum { CHECK_MS = 1000 };

struct tokens {
    char *spec, *address;
    channel_opener *open;
    struct channel *channel;
    VEC(int) held;
    bool gone;
    uint64_t check_due_ms;
};

/* Copies the word at `*text` without its backslashes, and moves past it. */
static char *take_word(const char **text)
{
    char *word = xstrdup(*text), *end = word;
    for (; **text && **text != ' '; ++*text) {
        if (**text == '\\' && (*text)[1])
            ++*text;
        *end++ = **text;
    }
    *end = '\0';
    *text += strspn(*text, " ");
    return word;
}

static MUST_USE feedline_status parse_makeflags(struct tokens *tokens, feedline_error *error)
{
    const char *flags = getenv("MAKEFLAGS") ?: "";
    const char *end = flags + makeflags_options_length(flags);
    while (flags < end) {
        AUTO(free_pointer) char *word = take_word(&flags);
        const char *auth = text_after(word, "--jobserver-auth=");
        if (!auth && !(auth = text_after(word, "--jobserver-fds="))) /* its name before make 4.2 */
            continue;
        const char *path = text_after(auth, "fifo:");
        tokens->open = path ? fifo_channel_open : pipe_channel_open;
        free(tokens->address);
        tokens->address = xstrdup(path ?: auth);
    }
    if (!tokens->open)
        return FAIL(
            error, FEEDLINE_NOT_FOUND,
            "MAKEFLAGS names no jobserver\n  start the worker from a recipe of make -jN, with N over 1");
    return FEEDLINE_OK;
}

static MUST_USE feedline_status parse_spec(struct tokens *tokens, feedline_error *error)
{
    static const struct {
        const char *prefix;
        channel_opener *open;
    } protocols[] = {
        {JSEM_SPEC_PREFIX, socket_channel_open},
        {"sem:", semaphore_channel_open},
        {"fifo:", fifo_channel_open},
    };
    if (text_equal(tokens->spec, "make"))
        return parse_makeflags(tokens, error);
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        const char *address = text_after(tokens->spec, protocols[i].prefix);
        if (!text_is_empty(address)) {
            tokens->open = protocols[i].open;
            tokens->address = xstrdup(address);
            return FEEDLINE_OK;
        }
    }
    return FAIL(error, FEEDLINE_INVALID, "expected sem:NAME, fifo:PATH, make, env or none");
}

feedline_status tokens_open(const char *spec, struct tokens **tokens, feedline_error *error)
{
    *tokens = NULL;
    bool inherited = !spec || text_equal(spec, "env");
    const char *chosen = inherited ? getenv(JOBSERVER_VARIABLE) : spec;
    if (inherited && text_is_empty(chosen))
        return spec ? FAIL(error, FEEDLINE_NOT_FOUND,
                           "jobserver \"env\": " JOBSERVER_VARIABLE " is not set\n"
                           "  start the worker under feedline jobserver --slots N -- COMMAND")
                    : FEEDLINE_OK;
    if (text_equal(chosen, "none"))
        return FEEDLINE_OK;

    struct tokens *opened = NEW(struct tokens);
    opened->spec = xstrdup(chosen);
    opened->check_due_ms = clock_ms() + CHECK_MS;
    feedline_status status = parse_spec(opened, error);
    if (status == FEEDLINE_OK)
        status = opened->open(opened->address, &opened->channel, error);
    if (status == FEEDLINE_OK) {
        *tokens = opened;
        return FEEDLINE_OK;
    }
    tokens_close(opened);
    error_wrap(error, "jobserver \"%s\"%s", chosen, inherited ? " (from " JOBSERVER_VARIABLE ")" : "");
    return status;
}

static void lose_pool(struct tokens *tokens, const feedline_error *error)
{
    log_warning("jobserver \"%s\" is gone: %s\n  this worker goes on with one slot until it is back",
                tokens->spec, error->message);
    tokens_cancel(tokens);
    tokens->gone = true;
}

/* Only once the old pool's tokens have left, as the policy's turns see to: they are not the new one's. */
static void join_again(struct tokens *tokens)
{
    struct channel *channel;
    feedline_error unused;
    if (tokens->held.count > 0 || tokens->open(tokens->address, &channel, &unused) != FEEDLINE_OK)
        return;
    tokens->channel->calls->close(tokens->channel);
    tokens->channel = channel;
    tokens->gone = false;
    log_info("jobserver \"%s\" is back", tokens->spec);
}

static void check_pool(struct tokens *tokens)
{
    if (clock_ms() < tokens->check_due_ms)
        return;
    feedline_error error;
    if (tokens->gone)
        join_again(tokens);
    else if (tokens->channel->calls->check(tokens->channel, &error) != FEEDLINE_OK)
        lose_pool(tokens, &error);
    tokens->check_due_ms = clock_ms() + CHECK_MS;
}

bool tokens_acquire(struct tokens *tokens, int wake, uint64_t due_ms)
{
    check_pool(tokens);
    due_ms = MIN(due_ms, tokens->check_due_ms);
    if (tokens->gone) {
        channel_poll(wake, -1, due_ms);
        return false;
    }
    int token = 0;
    feedline_error error;
    feedline_status status = tokens->channel->calls->acquire(tokens->channel, wake, due_ms, &token, &error);
    if (status == FEEDLINE_OK)
        VEC_PUSH(&tokens->held, token);
    else if (status != FEEDLINE_AGAIN)
        lose_pool(tokens, &error);
    return status == FEEDLINE_OK;
}

void tokens_rest(struct tokens *tokens, int wake, uint64_t due_ms)
{
    if (tokens) {
        check_pool(tokens);
        due_ms = MIN(due_ms, tokens->check_due_ms);
    }
    channel_poll(wake, -1, due_ms);
}

void tokens_cancel(struct tokens *tokens)
{
    if (tokens && tokens->channel->calls->cancel)
        tokens->channel->calls->cancel(tokens->channel);
}

void tokens_release(struct tokens *tokens)
{
    tokens->channel->calls->release(tokens->channel, tokens->held.items[--tokens->held.count]);
}

void tokens_close(struct tokens *tokens)
{
    if (!tokens)
        return;
    if (tokens->channel)
        tokens->channel->calls->close(tokens->channel);
    VEC_FREE(&tokens->held);
    free(tokens->address);
    free(tokens->spec);
    free(tokens);
}
