/* What workers and `feedline jobserver` agree on.
 *
 * The hosted pool speaks version 2 of GHC's -jsem: the name `v2-NAME` is a Unix stream socket, a command is
 * one byte, and a connection carries one token. Closing it returns the token or cancels the wait. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/text.h"

#define JOBSERVER_VARIABLE "FEEDLINE_JOBSERVER"
#define EVENT_LOG_VERSION 1

#define JSEM_SPEC_PREFIX "sem:v2-"
#define JSEM_HOSTED_PREFIX "feedline-"

enum { JSEM_WAIT = '-', JSEM_TRY = '?', JSEM_RELEASE = '+', JSEM_DONE = '.', JSEM_REFUSED = '!' };

/* Where the sockets are. The caller frees it. */
static inline char *jsem_folder(void)
{
    const char *temporary = getenv("TMPDIR");
    return xformat("%s/semaphore-compat", text_is_empty(temporary) ? "/tmp" : temporary);
}

/* A non-blocking socket, connected to `name` or else bound to it; or -1, with errno. An address holds only
 * 107 bytes, so it names the folder by a descriptor. */
static inline int jsem_socket(const char *folder, const char *name, bool bound)
{
    AUTO(io_close) int at = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (at < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", at, name);
    int end = -1;
    if (length < (int)sizeof address.sun_path)
        end = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    else
        errno = ENAMETOOLONG;
    if (end >= 0 && (bound ? bind : connect)(end, (struct sockaddr *)&address, sizeof address) != 0)
        io_close(&end);
    return end;
}

/* How the spec of a hosted pool begins, given the pipe through which make shares it. A worker that is
 * handed the pipe can thus tell that the socket leads to the same pool. The caller frees it. */
static inline char *jsem_hosted_spec_prefix(int pipe_end)
{
    struct stat pipe = {0};
    fstat(pipe_end, &pipe);
    return xformat(JSEM_SPEC_PREFIX JSEM_HOSTED_PREFIX "%llu-", (unsigned long long)pipe.st_ino);
}

/* The length of the options in MAKEFLAGS. Variables, which may hold any text, follow a lone "--". */
static inline size_t makeflags_options_length(const char *flags)
{
    const char *variables = text_after(flags, "-- ") ? flags : strstr(flags, " -- ");
    return variables ? (size_t)(variables - flags) : strlen(flags);
}
