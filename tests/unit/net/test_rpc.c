#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/limits.h"
#include "common/base/text.h"
#include "tests/unit/net/rig.h"

TestSuite(rpc, .timeout = 60);

Test(rpc, carries_requests_of_any_size_and_errors)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    struct dialer dialer = dialer_open(echo->address, NULL, 0);
    const size_t sizes[] = {0, 1, 2020, 2048, 70000, 9 * MIB, 3};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO(free_pointer) char *request = xformat("%*s", (int)sizes[i], "");
        feedline_error error = dialer_ask(&dialer, request);
        ASSERT_OK(error.status, error);
    }
    feedline_error error = dialer_ask(&dialer, "fail");
    cr_assert_eq(error.status, FEEDLINE_BAD_RECORD);
    cr_assert_str_eq(error.message, "as asked");
    dialer_close(&dialer);
    EVENTUALLY(echo->closes == 1);
    echo_stop(echo);
}

Test(rpc, matches_replies_that_come_out_of_order)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    struct dialer dialer = dialer_open(echo->address, NULL, 0);
    enum { CALLS = 2000 };
    AUTO(free_pointer) struct asking *calls = xcalloc(CALLS, sizeof *calls);
    AUTO(arena_free) struct arena arena = {0};
    for (int i = 0; i < CALLS; i++)
        dialer_begin(&dialer, i ? arena_format(&arena, "call %d", i) : "hold", &calls[i]);
    EVENTUALLY(calls[CALLS - 1].answers);
    cr_assert_eq(calls[0].answers, 0);
    echo_answer_held(echo);
    EVENTUALLY(calls[0].answers);
    dialer_close(&dialer);
    for (int i = 0; i < CALLS; i++)
        cr_assert(calls[i].answers == 1 && calls[i].error.status == FEEDLINE_OK, "call %d", i);
    echo_stop(echo);
}

Test(rpc, tells_its_version_and_refuses_what_it_does_not_serve)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    struct rpc_channel_options options = {echo->address};
    AUTO(arena_free) struct arena arena = {0};
    struct get_version_reply version;
    feedline_error error;
    ASSERT_OK(rpc_call_once(&options, CALL_GET_VERSION, &(struct empty){}, &arena, &version, &error), error);
    cr_assert_str_eq(version.release, FEEDLINE_RELEASE);
    cr_assert_str_eq(version.role, "worker");

    cr_assert(rpc_call_once(&options, CALL_EXPORT, &(struct empty){}, &arena, NULL, &error));
    ASSERT_FAULT(error, FEEDLINE_MISMATCH, "does not serve call 32 (EXPORT)");
    options.role = "dispatcher";
    cr_assert(rpc_call_once(&options, CALL_GET_VERSION, &(struct empty){}, &arena, NULL, &error));
    ASSERT_FAULT(error, FEEDLINE_MISMATCH, "it is a worker, not a dispatcher");
    echo_stop(echo);
}

Test(rpc, dials_again_once_a_server_is_back_on_its_port)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    AUTO(free_pointer) char *address = xstrdup(echo->address);
    AUTO(dialer_close) struct dialer dialer = dialer_open(address, NULL, 0);
    struct asking held;
    dialer_begin(&dialer, "hold", &held);
    EVENTUALLY(echo->calls == 1);
    feedline_error error = try_to_listen(address, NULL);
    ASSERT_FAULT(error, FEEDLINE_FAILED, "address in use");
    echo_stop(echo);
    EVENTUALLY(held.answers);
    ASSERT_FAULT(held.error, FEEDLINE_UNAVAILABLE, address);

    error = dialer_ask(&dialer, "anyone?");
    AUTO(free_pointer) char *refused = xformat("cannot reach %s: connection refused", address);
    ASSERT_FAULT(error, FEEDLINE_UNAVAILABLE, refused);
    echo = echo_start(address, NULL);
    error = dialer_ask(&dialer, "again");
    ASSERT_OK(error.status, error);
    echo_stop(echo);
}

static void cancel(void *channel)
{
    rpc_channel_cancel(channel);
}

Test(rpc, cancels_open_and_later_calls)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    AUTO(dialer_close) struct dialer dialer = dialer_open(echo->address, NULL, 0);
    struct asking held;
    dialer_begin(&dialer, "hold", &held);
    EVENTUALLY(echo->calls == 1);
    loop_post(dialer.loop, cancel, dialer.channel);
    cr_assert_eq(dialer_ask(&dialer, "later").status, FEEDLINE_CANCELLED);
    cr_assert(held.answers == 1 && held.error.status == FEEDLINE_CANCELLED);
    EVENTUALLY(echo->closes == 1);
    echo_answer_held(echo);
    echo_stop(echo);
}

struct closer {
    struct rpc_channel *channel;
    atomic_int answered, cancelled;
};

static void close_on_answer(void *context, const struct rpc_result *result)
{
    struct closer *closer = context;
    ++*(result->error ? &closer->cancelled : &closer->answered);
    rpc_channel_close(closer->channel);
}

static void call_thrice(void *context)
{
    struct closer *closer = context;
    for (int i = 0; i < 3; i++)
        rpc_call(closer->channel, CALL_GET_VERSION, &(struct empty){}, close_on_answer, closer);
}

Test(rpc, lets_a_callback_close_its_channel)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    struct dialer dialer = dialer_open(echo->address, NULL, 0);
    struct closer closer = {dialer.channel};
    loop_post(dialer.loop, call_thrice, &closer);
    loop_stop(dialer.loop);
    cr_assert(closer.answered == 1 && closer.cancelled == 2);
    echo_stop(echo);
}

Test(rpc, leaves_nothing_behind_when_closed_at_any_moment)
{
    struct echo *echo = echo_start("localhost:0", NULL);
    size_t descriptors = count_descriptors();
    for (unsigned i = 0; i < 200; i++) {
        struct dialer dialer = dialer_open(echo->address, NULL, 0);
        struct asking asking;
        dialer_begin(&dialer, "hello", &asking);
        usleep(i * 4);
        dialer_close(&dialer);
        cr_assert_eq(asking.answers, 1);
    }
    EVENTUALLY(count_descriptors() <= descriptors);
    echo_stop(echo);
}

enum { SILENCE_MS = 2000 }; /* more than a busy machine keeps a thread waiting */

static void nap(void *context)
{
    while (!*(atomic_bool *)context)
        usleep(1000);
}

Test(rpc, waits_for_a_slow_answer_but_not_for_a_frozen_server)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    AUTO(dialer_close) struct dialer dialer = dialer_open(echo->address, NULL, SILENCE_MS);
    struct asking held;
    dialer_begin(&dialer, "hold", &held);
    usleep(2 * SILENCE_MS * 1000);
    cr_assert_eq(held.answers, 0, "%s", held.error.message);

    atomic_bool thawed = false;
    loop_post(echo->loop, nap, &thawed);
    EVENTUALLY(held.answers);
    ASSERT_FAULT(held.error, FEEDLINE_UNAVAILABLE, "no answer for 2 s");
    feedline_error error = dialer_ask(&dialer, "a greeting has a deadline too");
    ASSERT_FAULT(error, FEEDLINE_UNAVAILABLE, "cannot reach");
    thawed = true;
    echo_stop(echo);
}

Test(rpc, does_not_blame_the_server_for_the_callers_own_freeze)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    AUTO(dialer_close) struct dialer dialer = dialer_open(echo->address, NULL, SILENCE_MS);
    struct asking held;
    dialer_begin(&dialer, "hold", &held);
    EVENTUALLY(echo->calls == 1);
    atomic_bool thawed = false;
    loop_post(dialer.loop, nap, &thawed);
    usleep((SILENCE_MS + 300) * 1000);
    thawed = true;
    usleep(50000);
    echo_answer_held(echo);
    EVENTUALLY(held.answers);
    ASSERT_OK(held.error.status, held.error);
    echo_stop(echo);
}

Test(rpc, reaches_hosts_by_name_and_by_ipv6)
{
    struct echo *echo = echo_start("localhost:0", NULL);
    cr_assert(strstr(echo->address, "localhost:"));
    cr_assert_eq(ask_once(echo->address, NULL).status, FEEDLINE_OK);
    echo_stop(echo);

    if (access("/proc/net/if_inet6", F_OK) != 0 || try_to_listen("[::1]:0", NULL).status != FEEDLINE_OK)
        cr_skip_test("this machine has no IPv6 loopback");
    echo = echo_start("[::1]:0", NULL);
    cr_assert_eq(ask_once(echo->address, NULL).status, FEEDLINE_OK);
    echo_stop(echo);
}

Test(rpc, fails_clearly_in_a_forked_child)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    pid_t child = fork();
    if (child == 0) {
        feedline_error error;
        struct rpc_channel_options options = {echo->address};
        bool failed = rpc_call_once(&options, CALL_GET_VERSION, &(struct empty){}, NULL, NULL, &error);
        _exit(failed && strstr(error.message, "fork") ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0);
    echo_stop(echo);
}

static bool blocks_interrupts(const char *status_path)
{
    int fd = open(status_path, O_RDONLY | O_CLOEXEC);
    AUTO(vec_cleanup) byte_vec text = raw_drain(fd);
    close(fd);
    VEC_PUSH(&text, 0);
    const char *mask = strstr((char *)text.items, "SigBlk:");
    return !mask || strtoull(mask + strlen("SigBlk:"), NULL, 16) >> (SIGINT - 1) & 1;
}

static glob_t list_threads(void)
{
    glob_t threads = {0};
    cr_assert_eq(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    return threads;
}

Test(rpc, keeps_signals_and_descriptors_from_its_host)
{
    AUTO(globfree) glob_t before = list_threads();
    bool was_open[64];
    for (int fd = 0; fd < 64; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    AUTO(dialer_close) struct dialer dialer = dialer_open(echo->address, NULL, 0);
    cr_assert_eq(dialer_ask(&dialer, "hello").status, FEEDLINE_OK);

    AUTO(globfree) glob_t now = list_threads();
    cr_assert_gt(now.gl_pathc, before.gl_pathc);
    for (char **thread = now.gl_pathv; *thread; thread++)
        cr_assert(text_is_among(*thread, (const char *const *)before.gl_pathv, before.gl_pathc) ||
                      blocks_interrupts(*thread),
                  "%s", *thread);
    for (int fd = 0; fd < 64; fd++)
        cr_assert(was_open[fd] || fcntl(fd, F_GETFD) != 0, "descriptor %d would outlive an exec", fd);
    echo_stop(echo);
}

Test(rpc, a_busy_server_accepts_many_connections_in_one_turn)
{
    struct echo *echo = echo_start("127.0.0.1:0", NULL);
    atomic_bool is_released = false;
    loop_post(echo->loop, nap, &is_released);
    size_t descriptors = count_descriptors();
    int sockets[12];
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        sockets[i] = raw_connect(echo);
    EVENTUALLY(count_descriptors() >= descriptors + 2 * COUNT_OF(sockets));
    is_released = true;
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        close(sockets[i]);
    echo_stop(echo);
}
