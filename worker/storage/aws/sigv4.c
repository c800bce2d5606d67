#include "worker/storage/aws/sigv4.h"

#include <ctype.h>
#include <time.h>

#include "common/base/text.h"
#include "common/data/digest.h"
#include "worker/storage/base/key.h"
#include "worker/storage/base/url.h"

static struct sha256 hmac(const void *key, size_t key_size, const char *text)
{
    return digest_hmac_sha256(key, key_size, text, strlen(text));
}

static const char *in_hex(struct sha256 digest, struct arena *arena)
{
    char *hex = arena_zeroed(arena, 2 * sizeof digest.bytes + 1, 1);
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        hex[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xF];
    return hex;
}

static const char *hash(const char *text, struct arena *arena)
{
    return in_hex(digest_sha256(text, strlen(text)), arena);
}

/* `where` is "DAY/REGION/SERVICE/aws4_request". Deriving the key costs more than signing with it. */
static struct sha256 signing_key(const char *secret, const char *where, struct arena *arena)
{
    static _Thread_local storage_key derived_from;
    static _Thread_local struct sha256 key;
    storage_key from = key_with_text(key_with_text((storage_key){0}, secret), where);
    if (XXH128_isEqual(from, derived_from))
        return key;
    char *rounds = arena_text(arena, where), *first = arena_format(arena, "AWS4%s", secret);
    key = hmac(first, strlen(first), strsep(&rounds, "/"));
    while (rounds)
        key = hmac(key.bytes, sizeof key.bytes, strsep(&rounds, "/"));
    derived_from = from;
    return key;
}

static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t a_length = strcspn(a, ":"), b_length = strcspn(b, ":");
    return memcmp(a, b, MIN(a_length, b_length)) ?: (a_length > b_length) - (a_length < b_length);
}

/* The lines "name:value", a blank one, and the names. Only what must be signed is: proxies change others. */
static const char *canonical_headers(const char *const *headers, const char **names, struct arena *arena)
{
    AUTO(vec_cleanup) text_list lines = {0};
    for (; *headers; headers++) {
        char *name = arena_text_n(arena, *headers, strcspn(*headers, ":"));
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (text_equal(name, "host") || text_equal(name, "content-type") || text_after(name, "x-amz-"))
            VEC_PUSH(&lines, arena_format(arena, "%s:%s", name, *headers + strlen(name) + strlen(": ")));
    }
    if (lines.count)
        qsort((void *)lines.items, lines.count, sizeof *lines.items, compare_names);
    const char *text = *names = "";
    VEC_EACH (line, &lines) {
        text = arena_format(arena, "%s%s\n", text, *line);
        *names = arena_format(arena, "%s%s%.*s", *names, **names ? ";" : "", (int)strcspn(*line, ":"), *line);
    }
    return arena_format(arena, "%s\n%s", text, *names);
}

/* The path and the query, a line each. */
static const char *canonical_target(const char *url, const char *service, struct arena *arena)
{
    const char *authority = url_after_scheme(url) ?: url;
    char *query = arena_text(arena, authority + strcspn(authority, "/?"));
    const char *path = strsep(&query, "?");
    AUTO(free_pointer) char *twice = text_equal(service, "s3") ? NULL : url_encode(path, "/");
    return arena_format(arena, "%s\n%s", *path ? twice ?: path : "/", query ?: "");
}

const char *const *sigv4_headers(const struct http_request *request,
                                 const struct aws_credentials *credentials, struct sigv4_scope scope,
                                 struct arena *arena)
{
    char time[sizeof "20300131T120000Z"];
    strftime(time, sizeof time, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){(time_t)(scope.wall_ms / 1000)}, &(struct tm){0}));
    const char *day = arena_text_n(arena, time, strlen("20300131")),
               *body_hash = hash(request->body ?: "", arena);
    AUTO(free_pointer) char *origin = url_origin(request->url);

    AUTO(vec_cleanup) text_list headers = {0};
    for (const char *const *header = request->headers; header && *header; header++)
        VEC_PUSH(&headers, *header);
    VEC_PUSH(&headers, arena_format(arena, "Host: %s", url_after_scheme(origin) ?: origin));
    VEC_PUSH(&headers, arena_format(arena, "X-Amz-Date: %s", time));
    if (text_equal(scope.service, "s3"))
        VEC_PUSH(&headers, arena_format(arena, "X-Amz-Content-SHA256: %s", body_hash));
    if (credentials->token)
        VEC_PUSH(&headers, arena_format(arena, "X-Amz-Security-Token: %s", credentials->token));
    VEC_PUSH(&headers, NULL);

    const char *names, *lines = canonical_headers(headers.items, &names, arena);
    const char *canonical =
        arena_format(arena, "%s\n%s\n%s\n%s", request->method ?: "GET",
                     canonical_target(request->url, scope.service, arena), lines, body_hash);
    const char *where = arena_format(arena, "%s/%s/%s/aws4_request", day, scope.region, scope.service);
    const char *to_sign =
        arena_format(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", time, where, hash(canonical, arena));

    struct sha256 key = signing_key(credentials->secret, where, arena);
    VEC_LAST(&headers) = arena_format(
        arena, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        credentials->key_id, where, names, in_hex(hmac(key.bytes, sizeof key.bytes, to_sign), arena));
    VEC_PUSH(&headers, NULL);
    return (const char *const *)arena_copy(arena, (const void *)headers.items,
                                           headers.count * sizeof *headers.items);
}
