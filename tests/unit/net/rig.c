#include "tests/unit/net/rig.h"

#include <arpa/inet.h>
#include <glob.h>

struct rpc_access *load_access(const feedline_access *access)
{
    feedline_error error;
    struct rpc_access *loaded = NULL;
    if (access)
        ASSERT_OK(rpc_access_load(access, &loaded, &error), error);
    return loaded;
}

static bool blob_is(struct blob blob, const char *text)
{
    return blob.size == strlen(text) && (!blob.size || memcmp(blob.data, text, blob.size) == 0);
}

static void on_call(void *context, struct rpc_ticket ticket, const void *message)
{
    struct echo *echo = context;
    struct blob request = ((const struct get_element_request *)message)->request;
    if (blob_is(request, "hold"))
        echo->held = ticket;
    else if (blob_is(request, "fail"))
        rpc_reply_error(echo->server, ticket, &(feedline_error){FEEDLINE_BAD_RECORD, "as asked"});
    else
        rpc_reply(echo->server, ticket, &(struct get_element_reply){request});
    echo->calls++;
}

static void on_close(void *context, uint64_t link)
{
    ((struct echo *)context)->closes++;
}

static void serve(void *context)
{
    struct echo *echo = context;
    rpc_serve(echo->server, (enum call[]){CALL_GET_ELEMENT}, 1,
              (struct rpc_service){echo, on_call, on_close});
    rpc_server_start(echo->server);
}

static void close_server(void *server)
{
    rpc_server_close(server);
}

struct echo *echo_start(const char *address, const feedline_access *access)
{
    struct echo *echo = NEW(struct echo);
    echo->loop = loop_start("echo", NULL, NULL);
    feedline_error error;
    struct rpc_listen_options options = {address, load_access(access), .role = "worker"};
    ASSERT_OK(rpc_listen(echo->loop, &options, &echo->server, &error), error);
    rpc_access_release(options.access);
    echo->address = address_format(rpc_server_address(echo->server));
    loop_call(echo->loop, serve, echo);
    return echo;
}

feedline_error try_to_listen(const char *address, const feedline_access *access)
{
    struct loop *loop = loop_start("listener", NULL, NULL);
    feedline_error error = {0};
    struct rpc_listen_options options = {address, load_access(access), .role = "worker"};
    struct rpc_server *server;
    if (rpc_listen(loop, &options, &server, &error) == FEEDLINE_OK)
        loop_call(loop, close_server, server);
    rpc_access_release(options.access);
    loop_stop(loop);
    return error;
}

static void answer_held(void *context)
{
    struct echo *echo = context;
    rpc_reply(echo->server, echo->held, &(struct get_element_reply){{"hold", 4}});
}

void echo_answer_held(struct echo *echo)
{
    loop_call(echo->loop, answer_held, echo);
}

void echo_stop(struct echo *echo)
{
    loop_call(echo->loop, close_server, echo->server);
    loop_stop(echo->loop);
    free(echo->address);
    free(echo);
}

struct dialer dialer_open(const char *address, const feedline_access *access, uint64_t silence_ms)
{
    struct dialer dialer = {loop_start("dialer", NULL, NULL)};
    feedline_error error;
    struct rpc_channel_options options = {address, load_access(access), "worker", silence_ms};
    ASSERT_OK(rpc_channel_open(dialer.loop, &options, &dialer.channel, &error), error);
    rpc_access_release(options.access);
    return dialer;
}

feedline_error dialer_ask(struct dialer *dialer, const char *request)
{
    feedline_error error = {0};
    AUTO(arena_free) struct arena arena = {0};
    struct get_element_reply reply;
    if (rpc_call_and_wait(dialer->channel, CALL_GET_ELEMENT,
                          &(struct get_element_request){{request, strlen(request)}}, &arena, &reply,
                          &error) == FEEDLINE_OK)
        cr_assert(blob_is(reply.header, request));
    return error;
}

static void close_channel(void *channel)
{
    rpc_channel_close(channel);
}

void dialer_close(struct dialer *dialer)
{
    loop_call(dialer->loop, close_channel, dialer->channel);
    loop_stop(dialer->loop);
}

feedline_error ask_once(const char *address, const feedline_access *access)
{
    AUTO(dialer_close) struct dialer dialer = dialer_open(address, access, 0);
    return dialer_ask(&dialer, "hello");
}

static void end_asking(void *context, const struct rpc_result *result)
{
    struct asking *asking = context;
    if (result->error)
        asking->error = *result->error;
    else if (!blob_is(((const struct get_element_reply *)result->reply)->header, asking->request))
        error_set(&asking->error, FEEDLINE_FAILED, "the reply is another call's");
    asking->answers++;
}

static void begin_asking(void *context)
{
    struct asking *asking = context;
    struct get_element_request request = {{asking->request, strlen(asking->request)}};
    rpc_call(asking->channel, CALL_GET_ELEMENT, &request, end_asking, asking);
}

void dialer_begin(struct dialer *dialer, const char *request, struct asking *asking)
{
    *asking = (struct asking){dialer->channel, request};
    loop_post(dialer->loop, begin_asking, asking);
}

int raw_connect(const struct echo *echo)
{
    struct sockaddr_in to = {
        AF_INET, htons(rpc_server_address(echo->server)->port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(connect(fd, (struct sockaddr *)&to, sizeof to), 0);
    return fd;
}

int raw_listen(char **address)
{
    struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert_eq(bind(fd, (struct sockaddr *)&at, sizeof at), 0);
    cr_assert_eq(listen(fd, 8), 0);
    cr_assert_eq(getsockname(fd, (struct sockaddr *)&at, &(socklen_t){sizeof at}), 0);
    *address = xformat("127.0.0.1:%u", ntohs(at.sin_port));
    return fd;
}

void raw_send(int fd, const void *bytes, size_t size)
{
    cr_assert_eq(send(fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

byte_vec raw_drain(int fd)
{
    byte_vec all = {0};
    uint8_t bytes[4096];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) > 0;)
        VEC_APPEND(&all, bytes, (size_t)size);
    return all;
}

size_t count_descriptors(void)
{
    AUTO(globfree) glob_t found = {0};
    cr_assert_eq(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    return found.gl_pathc;
}
