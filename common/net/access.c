#include "common/net/access.h"

#include <openssl/ssl.h>

#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/flags/file.h"
#include "common/net/access_settings.h"
#include "common/net/tls_context.h"
#include "common/net/user_token.h"

#define SPACES " \t\r\n"

static feedline_status read_pem(struct arena *arena, const char *flag, const char **path, const char **text,
                                feedline_error *error)
{
    *path = text_is_empty(*path) ? NULL : arena_text(arena, *path);
    if (!*path)
        return FEEDLINE_OK;
    AUTO(free_pointer) char *read = NULL;
    TRY_IN(flags_read_file(*path, LIMIT_PEM_BYTES, &read, error), error, "%s", flag);
    *text = arena_text(arena, read);
    return strstr(*text, "-----BEGIN ") ? FEEDLINE_OK
                                        : FAIL(error, FEEDLINE_INVALID, "%s %s: not a PEM file", flag, *path);
}

static feedline_status load_tls(struct rpc_access *access, feedline_error *error)
{
    feedline_access *paths = &access->settings;
    TRY(read_pem(&access->arena, "--tls-cert", &paths->tls_cert, &access->cert, error));
    TRY(read_pem(&access->arena, "--tls-key", &paths->tls_key, &access->key, error));
    TRY(read_pem(&access->arena, "--tls-ca", &paths->tls_ca, &access->ca, error));
    if (!access->cert != !access->key)
        return FAIL(error, FEEDLINE_INVALID, "--tls-cert and --tls-key go together");
    if (!access->cert && !access->ca)
        return FEEDLINE_OK;
    struct tls_files files = {.cert = {.path = paths->tls_cert, .text = access->cert},
                              .key = {.path = paths->tls_key, .text = access->key},
                              .ca = {.path = paths->tls_ca, .text = access->ca}};
    return tls_context_create(&files, &access->tls, error);
}

/* A secret that passes through a file or an editor gains line ends, and must stay the same secret. */
static feedline_status set_token(struct rpc_access *access, const char *given, feedline_error *error)
{
    const char *token = given + strspn(given, SPACES);
    size_t length = strlen(token);
    while (length > 0 && strchr(SPACES, token[length - 1]))
        length--;
    access->settings.token = arena_text_n(&access->arena, token, length);
    return length || !*given ? FEEDLINE_OK : FAIL(error, FEEDLINE_INVALID, "the token is blank");
}

static feedline_status load_default_token(struct rpc_access *access, feedline_error *error)
{
    access->is_default = true;
    AUTO(free_pointer) char *token = NULL;
    if (user_token_load(&token, error) == FEEDLINE_OK)
        return set_token(access, token, error);
    if (access->is_server)
        return error_hint(error, "or give a token (FEEDLINE_TOKEN or --token-file), set XDG_STATE_HOME to a "
                                 "folder of your own, or pass --insecure");
    /* The cluster may need none. If it does, its refusal will say this. */
    access->default_fault = arena_text(&access->arena, error->message);
    return set_token(access, "", error);
}

static feedline_status load(struct rpc_access *access, bool insecure, feedline_error *error)
{
    /* OpenSSL would take itself apart as the program exits, under the threads that still use it. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    TRY(load_tls(access, error));

    const char *token = access->settings.token, *variable = getenv("FEEDLINE_TOKEN");
    token = token || text_is_empty(variable) ? token : variable;
    /* Under mutual TLS the certificates say who is a member, and each host would have another default. */
    bool needs_none = insecure || (access->is_server && access->ca);
    TRY(token || needs_none ? set_token(access, token ? token : "", error)
                            : load_default_token(access, error));
    access->given = access->settings;
    access->given.token = access->is_default ? NULL : access->settings.token;
    return FEEDLINE_OK;
}

static feedline_status create(const feedline_access *given, bool is_server, bool insecure,
                              struct rpc_access **loaded, feedline_error *error)
{
    struct rpc_access *access = NEW(struct rpc_access);
    access->references = 1;
    access->settings = given ? *given : (feedline_access){0};
    access->is_server = is_server;
    feedline_status status = load(access, insecure, error);
    if (status != FEEDLINE_OK)
        rpc_access_release(access);
    *loaded = status == FEEDLINE_OK ? access : NULL;
    return status;
}

feedline_status rpc_access_load(const feedline_access *access, struct rpc_access **loaded,
                                feedline_error *error)
{
    return create(access, false, false, loaded, error);
}

feedline_status rpc_access_load_server(const feedline_access *access, bool insecure,
                                       struct rpc_access **loaded, feedline_error *error)
{
    return create(access, true, insecure, loaded, error);
}

const feedline_access *rpc_access_given(const struct rpc_access *access)
{
    return &access->given;
}

const feedline_access *rpc_access_settings(const struct rpc_access *access)
{
    return &access->settings;
}

SSL_CTX *rpc_access_server_tls(const struct rpc_access *access)
{
    return access->cert ? access->tls : NULL;
}

struct rpc_access *rpc_access_of(const feedline_access *settings)
{
    return settings ? CONTAINER_OF(settings, struct rpc_access, settings) : NULL;
}

struct rpc_access *access_share(struct rpc_access *access)
{
    if (!access) {
        access = NEW(struct rpc_access);
        access->settings = access->given = (feedline_access){.token = ""};
    }
    access->references++;
    return access;
}

void rpc_access_release(struct rpc_access *access)
{
    if (!access || --access->references > 0)
        return;
    SSL_CTX_free(access->tls);
    arena_free(&access->arena);
    free(access);
}
