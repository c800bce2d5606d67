/* The pool against a real jobserver of each kind. */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "client/cli/jobserver/host.h"
#include "common/base/random.h"
#include "common/jobserver/protocol.h"
#include "tests/unit/jobserver/load.h"

enum kind { SEMAPHORE, FIFO, HOSTED, MAKE_FIFO, MAKE_PIPE, NUM_KINDS };

static struct {
    char folder[200], name[64], spec[256];
    sem_t *semaphore;
    struct jobserver_host *host;
    int pipe[2];
    FILE *messages;
} server;

/* Its name is too long for a socket's address. */
static void enter_folder(void)
{
    snprintf(server.folder, sizeof server.folder, "/tmp/feedline-%0120d-XXXXXX", 0);
    cr_assert(mkdtemp(server.folder) && chdir(server.folder) == 0);
    setenv("TMPDIR", server.folder, 1);
    unsetenv(JOBSERVER_VARIABLE);
    unsetenv("MAKEFLAGS");
    snprintf(server.name, sizeof server.name, "/feedline-test-%d", getpid());
}

static void remove_server(void)
{
    jobserver_host_stop(server.host);
    server.host = NULL;
    sem_unlink(server.name);
    unlink("the slots");
}

static void leave_folder(void)
{
    remove_server();
    rmdir("semaphore-compat");
    rmdir(server.folder);
}

TestSuite(protocols, .init = enter_folder, .fini = leave_folder, .timeout = 60);

static void make_server(enum kind kind, unsigned tokens)
{
    const char *spec = "make";
    AUTO(free_pointer) char *text = NULL;
    if (kind == SEMAPHORE) {
        server.semaphore = sem_open(server.name, O_CREAT | O_EXCL, 0600, tokens);
        cr_assert_neq(server.semaphore, SEM_FAILED);
        text = xformat("sem:%s", server.name);
        spec = text;
    } else if (kind == HOSTED) {
        feedline_error error = {0};
        cr_assert_eq(jobserver_host_start(tokens + 1, 1, &server.host, &error), FEEDLINE_OK, "%s",
                     error.message);
        server.pipe[0] = jobserver_host_pipe(server.host)[0];
        spec = jobserver_host_spec(server.host);
    } else if (kind == MAKE_PIPE) {
        cr_assert_eq(pipe(server.pipe), 0);
        text =
            xformat("ks -j9 --jobserver-auth=fifo:older --jobserver-auth=%d,%d -- A=b\\ --jobserver-auth=0,1",
                    server.pipe[0], server.pipe[1]);
        setenv("MAKEFLAGS", text, 1);
    } else {
        cr_assert_eq(mkfifo("the slots", 0600), 0);
        server.pipe[0] = server.pipe[1] = open("the slots", O_RDWR | O_CLOEXEC);
        setenv("MAKEFLAGS", " -j9 --jobserver-auth=fifo:the\\ slots", 1);
        spec = kind == FIFO ? "fifo:the slots" : spec;
    }
    if (kind != SEMAPHORE && kind != HOSTED)
        cr_assert_eq(write(server.pipe[1], "\0\xff+d", tokens), tokens);
    snprintf(server.spec, sizeof server.spec, "%s", spec);
}

static int free_tokens(void)
{
    int count = -1;
    if (server.semaphore)
        sem_getvalue(server.semaphore, &count);
    else
        ioctl(server.pipe[0], FIONREAD, &count);
    return count;
}

static void join(struct load *load, unsigned threads, uint64_t debounce_ms)
{
    load_start(load, (struct thread_pool_options){threads, server.spec, NULL, debounce_ms, debounce_ms});
}

static void keep_busy(struct load *load)
{
    load->repeating = true;
    load_submit(load, 6);
}

/* The first `count` kinds. */
static struct criterion_test_params kinds(size_t count)
{
    static enum kind all[] = {SEMAPHORE, FIFO, HOSTED, MAKE_FIFO, MAKE_PIPE};
    return cr_make_param_array(enum kind, all, count);
}

#define TEST_KINDS(name, count)                  \
    ParameterizedTestParameters(protocols, name) \
    {                                            \
        return kinds(count);                     \
    }                                            \
    ParameterizedTest(enum kind *kind, protocols, name, .timeout = 60)

TEST_KINDS(runs_a_job_for_each_token_and_one, NUM_KINDS)
{
    make_server(*kind, 2);
    struct load load;
    join(&load, 8, 10);
    cr_assert_eq(free_tokens(), 2);
    load_submit(&load, 6);
    EVENTUALLY(load.running == 3 && free_tokens() == 0);
    usleep(20000);
    cr_assert_eq(load.started, 3);
    load_finish(&load, 6);
    EVENTUALLY(load.started == 6 && free_tokens() == 2);
    load_stop(&load);
}

TEST_KINDS(keeps_spare_tokens_until_it_stops, NUM_KINDS)
{
    make_server(*kind, 3);
    struct load load;
    join(&load, 3, 3600000);
    load_submit(&load, 3);
    EVENTUALLY(load.running == 3);
    load_finish(&load, 3);
    EVENTUALLY(load.running == 0);
    cr_assert_lt(free_tokens(), 3);
    load_stop(&load);
    EVENTUALLY(free_tokens() == 3);
}

TEST_KINDS(loses_no_token_to_a_cancelled_wait, NUM_KINDS)
{
    make_server(*kind, 1);
    struct load loads[2];
    for (int i = 0; i < 2; i++) {
        join(&loads[i], 4, 0);
        load_submit(&loads[i], 1);
        EVENTUALLY(loads[i].running == 1);
    }
    struct random random = {*kind};
    for (int round = 0; round < 200; round++) {
        struct load *load = &loads[random_below(&random, 2)];
        int finished = load->started + 1;
        load_submit(load, 1);
        usleep((unsigned)random_below(&random, 300));
        if (!thread_pool_cancel(load->pool, &load->jobs[--load->submitted].job)) {
            EVENTUALLY(load->started == finished && load->running == 2);
            load_finish(load, 1);
            EVENTUALLY(load->running == 1);
        }
    }
    EVENTUALLY(free_tokens() == 1);
    load_stop(&loads[0]);
    load_stop(&loads[1]);
    cr_assert_eq(free_tokens(), 1);
}

TEST_KINDS(lets_a_newcomer_in, HOSTED + 1)
{
    make_server(*kind, 4);
    struct load first, second;
    join(&first, 5, 1000);
    keep_busy(&first);
    EVENTUALLY(free_tokens() == 0);
    join(&second, 5, 1000);
    load_submit(&second, 2);
    EVENTUALLY(second.running == 2);
    load_stop(&second);
    load_stop(&first);
}

static bool was_told(const char *text)
{
    char told[1024] = "";
    return pread(fileno(server.messages), told, sizeof told - 1, 0) > 0 && strstr(told, text);
}

TEST_KINDS(outlives_its_pool, HOSTED + 1)
{
    server.messages = tmpfile();
    dup2(fileno(server.messages), STDERR_FILENO);
    make_server(*kind, 0);
    struct load load;
    join(&load, 4, 10);
    remove_server();
    AUTO(free_pointer) char *warning = xformat("warning: jobserver \"%s\" is gone: ", server.spec);
    EVENTUALLY(was_told(warning));
    keep_busy(&load);
    EVENTUALLY(load.started > 6);

    if (*kind != HOSTED) { /* whose name is never used again */
        make_server(*kind, 2);
        EVENTUALLY(was_told("is back") && load.running == 3);
    }
    load_stop(&load);
    cr_assert(*kind == HOSTED || free_tokens() == 2);
}

Test(protocols, gives_make_its_own_bytes_and_leaves_its_pipe_blocking)
{
    make_server(MAKE_PIPE, 3);
    struct load load;
    join(&load, 4, 1000);
    load_submit(&load, 4);
    EVENTUALLY(load.running == 4);
    load_stop(&load);
    char bytes[4];
    cr_assert_eq(read(server.pipe[0], bytes, sizeof bytes), 3);
    cr_assert(memchr(bytes, 0, 3) && memchr(bytes, 0xff, 3) && memchr(bytes, '+', 3));
    cr_assert_not(fcntl(server.pipe[0], F_GETFL) & O_NONBLOCK);
}

static void check_refused(const char *spec, feedline_status status, const char *text)
{
    struct thread_pool *pool;
    feedline_error error = {0};
    cr_assert_eq(thread_pool_start(&(struct thread_pool_options){2, spec}, &pool, &error), status, "%s",
                 error.message);
    cr_assert(strstr(error.message, text), "%s", error.message);
}

Test(protocols, says_why_there_is_no_pool)
{
    check_refused("pipe:3", FEEDLINE_INVALID, "jobserver \"pipe:3\": expected sem:NAME, fifo:PATH");
    check_refused("sem:", FEEDLINE_INVALID, "expected sem:NAME");
    check_refused("sem:/feedline-none", FEEDLINE_NOT_FOUND, "\"sem:/feedline-none\": no such semaphore");
    check_refused("sem:v2-none", FEEDLINE_UNAVAILABLE, "/semaphore-compat/none: No such file");
    check_refused("fifo:none", FEEDLINE_NOT_FOUND, "cannot open none: No such file");
    check_refused("fifo:.", FEEDLINE_MISMATCH, ". is not a fifo");
    check_refused("env", FEEDLINE_NOT_FOUND, "FEEDLINE_JOBSERVER is not set");
    check_refused("make", FEEDLINE_NOT_FOUND, "MAKEFLAGS names no jobserver");
    setenv(JOBSERVER_VARIABLE, "fifo:none", 1);
    check_refused(NULL, FEEDLINE_NOT_FOUND, "\"fifo:none\" (from FEEDLINE_JOBSERVER)");

    int own[2];
    cr_assert_eq(pipe2(own, O_CLOEXEC), 0);
    AUTO(free_pointer) char *reused = xformat("--jobserver-auth=%d,%d", own[0], own[1]);
    const char *const makeflags[] = {reused, "--jobserver-auth=-2,-2", "--jobserver-auth=900,901",
                                     "--jobserver-auth="};
    for (size_t i = 0; i < COUNT_OF(makeflags); i++) {
        setenv("MAKEFLAGS", makeflags[i], 1);
        check_refused("make", FEEDLINE_NOT_FOUND, "begin the recipe's line with +");
    }
}

static int connect_to_host(void)
{
    AUTO(free_pointer) char *folder = jsem_folder();
    int member = jsem_socket(folder, server.spec + strlen(JSEM_SPEC_PREFIX), false);
    cr_assert_geq(member, 0);
    return member;
}

/* Sends the command, unless it is 0, and returns the reply, or 0 if none comes in time. */
static char converse(int member, char command, int timeout_ms)
{
    cr_assert(!command || send(member, &command, 1, 0) == 1);
    char reply = 0;
    if (poll(&(struct pollfd){.fd = member, .events = POLLIN}, 1, timeout_ms) == 1)
        cr_assert_eq(recv(member, &reply, 1, 0), 1);
    return reply;
}

Test(protocols, the_host_speaks_jsem_2)
{
    make_server(HOSTED, 1);
    int holder = connect_to_host(), quitter = connect_to_host(), waiter = connect_to_host();
    cr_assert_eq(converse(holder, '+', 9000), '!', "it has no token to return");
    cr_assert_eq(converse(holder, 'x', 9000), '!');
    cr_assert_eq(converse(holder, '?', 9000), '.');
    cr_assert_eq(converse(waiter, '?', 9000), '!');
    cr_assert_eq(converse(quitter, '-', 20), 0);
    cr_assert_eq(converse(waiter, '-', 20), 0);
    close(quitter);
    cr_assert_eq(converse(holder, '+', 9000), '.');
    cr_assert_eq(converse(waiter, 0, 9000), '.');
    close(holder);
    close(waiter);
    EVENTUALLY(free_tokens() == 1);
}

Test(protocols, a_host_removes_the_sockets_of_killed_ones)
{
    cr_assert_eq(mkdir("semaphore-compat", 0700), 0);
    const char *const names[] = {"feedline-killed", "feedline-alive", "of-another-program"};
    int sockets[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO(free_pointer) char *path = xformat("semaphore-compat/%s", names[i]);
        sockets[i] = jsem_socket("semaphore-compat", names[i], true);
        cr_assert_eq(utimensat(AT_FDCWD, path, (struct timespec[2]){0}, 0), 0);
    }
    cr_assert_eq(listen(sockets[1], 1), 0);
    make_server(HOSTED, 1);
    cr_assert_neq(unlink("semaphore-compat/feedline-killed"), 0);
    cr_assert_eq(unlink("semaphore-compat/feedline-alive"), 0);
    cr_assert_eq(unlink("semaphore-compat/of-another-program"), 0);
}
