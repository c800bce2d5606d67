#include "client/cli/jobserver/host.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/random.h"
#include "common/base/thread.h"
#include "common/jobserver/protocol.h"

enum {
    MAKE_CHANCE_MS = 2,    /* a returned token lies in the pipe this long, or make would never get one */
    ACCEPT_PAUSE_MS = 100, /* when descriptors have run out */
    SETTLED_SECONDS = 10,  /* a younger socket that refuses may be about to listen */
};

enum { WATCH_STOP, WATCH_LISTENER, WATCH_PIPE, WATCH_FIRST_MEMBER };

struct jobserver_member {
    int socket;
    unsigned tokens;
    uint64_t ticket; /* its place in the queue, or 0 if it is not waiting */
};

struct jobserver_host {
    char *spec, *path;
    int pipe[2], listener, stop;
    pthread_t thread;

    /* The thread's own. */
    VEC(struct jobserver_member) members;
    VEC(struct pollfd) watched;
    uint64_t last_ticket, take_after_ms, accept_after_ms;
};

static bool take_token(struct jobserver_host *host, struct jobserver_member *member)
{
    bool taken = read(host->pipe[0], &(char){0}, 1) == 1;
    member->tokens += taken;
    return taken;
}

static void put_tokens(struct jobserver_host *host, unsigned count)
{
    for (unsigned put = 0; put < count && write(host->pipe[1], "+", 1) == 1;)
        put++;
    /* A pause is never extended, so a stream of returns cannot shut the workers out. */
    uint64_t now_ms = clock_ms();
    if (count > 0 && now_ms > host->take_after_ms)
        host->take_after_ms = now_ms + MAKE_CHANCE_MS;
}

/* A member that has left, or does not read its replies, is dropped at the next poll. */
static void reply(const struct jobserver_member *member, bool done)
{
    if (send(member->socket, &(char){done ? JSEM_DONE : JSEM_REFUSED}, 1, MSG_NOSIGNAL) != 1)
        shutdown(member->socket, SHUT_RDWR);
}

/* False if the member has left. */
static bool serve_request(struct jobserver_host *host, struct jobserver_member *member)
{
    char command;
    if (member->ticket || recv(member->socket, &command, 1, 0) != 1)
        return false;
    if (command == JSEM_WAIT) {
        member->ticket = ++host->last_ticket;
    } else if (command == JSEM_RELEASE && member->tokens > 0) {
        member->tokens--;
        put_tokens(host, 1);
        reply(member, true);
    } else {
        reply(member, command == JSEM_TRY && take_token(host, member));
    }
    return true;
}

static void serve_members(struct jobserver_host *host)
{
    for (size_t i = host->members.count; i-- > 0;) {
        struct jobserver_member *member = &host->members.items[i];
        if (!host->watched.items[WATCH_FIRST_MEMBER + i].revents || serve_request(host, member))
            continue;
        put_tokens(host, member->tokens);
        close(member->socket);
        *member = host->members.items[--host->members.count];
    }
}

static struct jobserver_member *first_in_queue(struct jobserver_host *host)
{
    struct jobserver_member *first = NULL;
    VEC_EACH (member, &host->members)
        if (member->ticket && (!first || member->ticket < first->ticket))
            first = member;
    return first;
}

static void grant_tokens(struct jobserver_host *host)
{
    if (clock_ms() < host->take_after_ms)
        return;
    for (struct jobserver_member *member; (member = first_in_queue(host)) && take_token(host, member);) {
        member->ticket = 0;
        reply(member, true);
    }
}

static void accept_member(struct jobserver_host *host)
{
    int socket = accept4(host->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0)
        VEC_PUSH(&host->members, (struct jobserver_member){.socket = socket});
    else if (errno != EAGAIN && errno != ECONNABORTED)
        host->accept_after_ms = clock_ms() + ACCEPT_PAUSE_MS;
}

static void watch(struct jobserver_host *host, int descriptor, short events)
{
    VEC_PUSH(&host->watched, (struct pollfd){.fd = descriptor, .events = events});
}

static void wait_for_events(struct jobserver_host *host)
{
    uint64_t now_ms = clock_ms();
    bool accepting = now_ms >= host->accept_after_ms, taking = now_ms >= host->take_after_ms;
    host->watched.count = 0;
    watch(host, host->stop, POLLIN);
    watch(host, accepting ? host->listener : -1, POLLIN);
    watch(host, taking && first_in_queue(host) ? host->pipe[0] : -1, POLLIN);
    VEC_EACH (member, &host->members)
        watch(host, member->socket, member->ticket ? POLLRDHUP : POLLIN);
    int timeout_ms = accepting ? -1 : ACCEPT_PAUSE_MS;
    poll(host->watched.items, host->watched.count, taking ? timeout_ms : (int)(host->take_after_ms - now_ms));
}

static void *serve(void *context)
{
    struct jobserver_host *host = context;
    for (;;) {
        wait_for_events(host);
        if (host->watched.items[WATCH_STOP].revents)
            return NULL;
        serve_members(host);
        grant_tokens(host);
        if (host->watched.items[WATCH_LISTENER].revents)
            accept_member(host);
    }
}

static void remove_sockets_of_killed_hosts(const char *folder)
{
    AUTO(io_close_folder) DIR *entries = opendir(folder);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct stat file;
        if (!text_after(entry->d_name, JSEM_HOSTED_PREFIX) ||
            fstatat(dirfd(entries), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISSOCK(file.st_mode) || file.st_mtime > time(NULL) - SETTLED_SECONDS)
            continue;
        int socket = jsem_socket(folder, entry->d_name, false);
        if (socket >= 0)
            close(socket);
        else if (errno == ECONNREFUSED)
            unlinkat(dirfd(entries), entry->d_name, 0);
    }
}

static MUST_USE feedline_status open_pool(struct jobserver_host *host, feedline_error *error)
{
    if (pipe2(host->pipe, O_NONBLOCK | O_CLOEXEC) != 0 || (host->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return FAIL(error, FEEDLINE_FAILED, "cannot make the jobserver's pipe: %m");
    AUTO(free_pointer) char *prefix = jsem_hosted_spec_prefix(host->pipe[0]);
    host->spec = xformat("%s%016" PRIx64, prefix, random_id());
    const char *name = host->spec + strlen(JSEM_SPEC_PREFIX);

    AUTO(free_pointer) char *folder = jsem_folder();
    if (mkdir(folder, 0700) == 0)
        chmod(folder, 01777); /* as /tmp: other users keep their pools here too */
    remove_sockets_of_killed_hosts(folder);
    host->path = xformat("%s/%s", folder, name);
    host->listener = jsem_socket(folder, name, true);
    if (host->listener < 0 || chmod(host->path, 0600) != 0 || listen(host->listener, SOMAXCONN) != 0)
        return FAIL(
            error, FEEDLINE_FAILED,
            "cannot make the jobserver's socket in %s: %m\n  set TMPDIR to a folder that you can write to",
            folder);
    return FEEDLINE_OK;
}

static void host_free(struct jobserver_host *host)
{
    if (host->listener >= 0)
        unlink(host->path);
    io_close(&host->listener);
    io_close(&host->pipe[0]);
    io_close(&host->pipe[1]);
    io_close(&host->stop);
    VEC_EACH (member, &host->members)
        close(member->socket);
    VEC_FREE(&host->members);
    VEC_FREE(&host->watched);
    free(host->path);
    free(host->spec);
    free(host);
}

feedline_status jobserver_host_start(unsigned slots, unsigned implicit, struct jobserver_host **host,
                                     feedline_error *error)
{
    struct jobserver_host *started = NEW(struct jobserver_host);
    *started = (struct jobserver_host){.pipe = {-1, -1}, .listener = -1, .stop = -1};
    feedline_status status = open_pool(started, error);
    if (status != FEEDLINE_OK) {
        host_free(started);
        return status;
    }
    put_tokens(started, slots > implicit ? slots - implicit : 0);
    started->thread = thread_start("jobserver", serve, started);
    *host = started;
    return FEEDLINE_OK;
}

const char *jobserver_host_spec(const struct jobserver_host *host)
{
    return host->spec;
}

const int *jobserver_host_pipe(const struct jobserver_host *host)
{
    return host->pipe;
}

void jobserver_host_stop(struct jobserver_host *host)
{
    if (!host)
        return;
    eventfd_write(host->stop, 1);
    pthread_join(host->thread, NULL);
    host_free(host);
}
