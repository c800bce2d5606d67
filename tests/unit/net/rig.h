/* What the network's tests share: a server on loopback that echoes, ways to call it, and raw sockets. */
#pragma once

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/rpc/rpc.h"
#include "tests/unit/eventually.h"

#define ASSERT_OK(call, error) cr_assert_eq(call, FEEDLINE_OK, "%s", (error).message)

#define ASSERT_FAULT(error, expected_status, words)                                                       \
    cr_assert((error).status == (expected_status) && strstr((error).message, words), "got status %d: %s", \
              (error).status, (error).message)

/* Answers GET_ELEMENT with the request as the header, except for the requests "hold" and "fail". */
struct echo {
    struct loop *loop;
    struct rpc_server *server;
    char *address;
    atomic_int calls, closes;
    struct rpc_ticket held;
};

/* `access` may be NULL, here and below. */
struct echo *echo_start(const char *address, const feedline_access *access);
void echo_answer_held(struct echo *echo);
void echo_stop(struct echo *echo);

/* A channel on a loop of its own. */
struct dialer {
    struct loop *loop;
    struct rpc_channel *channel;
};

struct dialer dialer_open(const char *address, const feedline_access *access, uint64_t silence_ms);
/* Waits for the answer, and checks that a success is an echo. */
feedline_error dialer_ask(struct dialer *dialer, const char *request);
void dialer_close(struct dialer *dialer);
feedline_error ask_once(const char *address, const feedline_access *access);

/* A call that is not waited for. */
struct asking {
    struct rpc_channel *channel;
    const char *request;
    feedline_error error;
    atomic_int answers;
};
void dialer_begin(struct dialer *dialer, const char *request, struct asking *asking);

struct rpc_access *load_access(const feedline_access *access);
feedline_error try_to_listen(const char *address, const feedline_access *access);

/* Blocking sockets on 127.0.0.1. */
int raw_connect(const struct echo *echo);
int raw_listen(char **address);
void raw_send(int fd, const void *bytes, size_t size);
/* Reads until the peer closes. */
byte_vec raw_drain(int fd);

size_t count_descriptors(void);
