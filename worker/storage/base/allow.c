#include "worker/storage/base/allow.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/base/url_secrets.h"
#include "worker/storage/base/url.h"

enum { MOST_LINKS = 40 }; /* as the kernel */

static char *join(const char *folder, const char *name)
{
    return xformat("%s/%s", text_equal(folder, "/") ? "" : folder, name);
}

/* As realpath, but the path, or the target of a link on it, need not exist. */
static char *resolve(const char *path, unsigned *links)
{
    char *real = realpath(path, NULL);
    if (real || text_equal(path, ".") || text_equal(path, "/") || strlen(path) >= PATH_MAX)
        return real ? real : xstrdup("");

    AUTO(free_pointer) char *for_folder = xstrdup(path), *for_name = xstrdup(path);
    AUTO(free_pointer) char *folder = resolve(dirname(for_folder), links);
    const char *name = basename(for_name);
    if (!*folder || text_equal(name, "."))
        return xstrdup(folder);
    if (text_equal(name, ".."))
        return xstrdup(dirname(folder));

    AUTO(free_pointer) char *place = join(folder, name), *target = xcalloc(1, PATH_MAX + 1);
    if (readlink(place, target, PATH_MAX) < 0 || ++*links > MOST_LINKS)
        return xstrdup(place);
    AUTO(free_pointer) char *followed = target[0] == '/' ? xstrdup(target) : join(folder, target);
    return resolve(followed, links);
}

/* A login says who asks, not for what. So no password need be on a worker's command line. */
static char *without_login(const char *url)
{
    char *plain = xstrdup(url);
    if (url_is_http(plain))
        url_remove_login(plain);
    return plain;
}

void allow_init(struct allow *allow, const char *const *prefixes, char *(*without_revision)(const char *url))
{
    *allow = (struct allow){.confined = prefixes && *prefixes, .without_revision = without_revision};
    for (; prefixes && *prefixes; prefixes++) {
        if (url_after_scheme(*prefixes)) {
            VEC_PUSH(&allow->urls, without_login(*prefixes));
            allow->urls_key = key_with_text(allow->urls_key, *prefixes);
        } else if (**prefixes) {
            VEC_PUSH(&allow->folders, resolve(*prefixes, &(unsigned){0}));
        }
    }
}

void allow_free(struct allow *allow)
{
    VEC_EACH (folder, &allow->folders)
        free(*folder);
    VEC_EACH (url, &allow->urls)
        free(*url);
    VEC_FREE(&allow->folders);
    VEC_FREE(&allow->urls);
}

/* A prefix ends at a boundary: /data does not cover /data-private, nor http://host http://host.evil. */
static bool is_under(const char *path, const char *prefix, const char *boundaries)
{
    size_t length = strlen(prefix);
    return length > 0 && strncmp(path, prefix, length) == 0 &&
           (prefix[length - 1] == '/' || !path[length] || strchr(boundaries, path[length]));
}

static bool covers_real_path(const struct allow *allow, const char *real)
{
    VEC_EACH (folder, &allow->folders)
        if (is_under(real, *folder, "/"))
            return true;
    return false;
}

/* Whether a server might read a part of the URL's path as "..", in any of the spellings that some accept. */
static bool may_climb(const char *url)
{
    const char *end = url + strcspn(url, url_is_http(url) ? "?#" : "");
    size_t length = 0, dots = 0;
    for (const char *at = url; at < end;) {
        char byte = url_next_byte(&at);
        bool ends_part = byte == '/' || byte == '\\' || byte == ';';
        if (ends_part && length == 2 && dots == 2)
            return true;
        length = ends_part ? 0 : length + 1;
        dots = ends_part ? 0 : dots + (byte == '.');
    }
    return length == 2 && dots == 2;
}

static bool covers_url(const struct allow *allow, const char *url)
{
    AUTO(free_pointer) char *plain = without_login(url), *any_revision = allow->without_revision(plain);
    const char *boundaries = url_is_http(url) ? "/?" : "/";
    VEC_EACH (prefix, &allow->urls)
        if (is_under(plain, *prefix, boundaries) || is_under(any_revision, *prefix, boundaries))
            return !may_climb(url);
    return false;
}

static bool covers_path(const struct allow *allow, const char *path)
{
    AUTO(free_pointer) char *real = resolve(path, &(unsigned){0});
    return covers_real_path(allow, real);
}

feedline_status allow_refuse(const char *path, feedline_error *error)
{
    return FAIL(error, FEEDLINE_DENIED, "%s is, or leads, outside what the worker's --allow permits", path);
}

feedline_status allow_check(const struct allow *allow, const char *path, feedline_error *error)
{
    if (!allow->confined || (url_after_scheme(path) ? covers_url(allow, path) : covers_path(allow, path)))
        return FEEDLINE_OK;
    return allow_refuse(path, error);
}

int allow_open(const struct allow *allow, const char *path, int flags)
{
    if (!allow->confined)
        return open(path, flags | O_CLOEXEC);

    /* O_PATH pins the file without opening it, which for a device would already have effects. */
    AUTO(io_close) int pinned = open(path, O_PATH | O_CLOEXEC);
    if (pinned < 0) {
        int cause = errno;
        errno = covers_path(allow, path) ? cause : ALLOW_REFUSED;
        return -1;
    }
    char link[32], real[PATH_MAX + 1];
    snprintf(link, sizeof link, "/proc/self/fd/%d", pinned);
    real[MAX(readlink(link, real, PATH_MAX), 0)] = '\0';
    if (!covers_real_path(allow, real)) {
        errno = ALLOW_REFUSED;
        return -1;
    }
    return open(link, flags | O_CLOEXEC);
}
