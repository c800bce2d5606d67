#include "common/net/raw_socket.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "common/base/io.h"
#include "common/net/address.h"

enum { MOST_CLOSED_IN_A_ROW = 4096 }; /* descriptors are dealt from the lowest, so none lies far beyond */

struct socket_ends {
    nng_sockaddr own, peer;
};

static bool get_ends(nng_stream *connection, struct socket_ends *ends)
{
    return nng_stream_get_addr(connection, NNG_OPT_REMADDR, &ends->peer) == 0 &&
           nng_stream_get_addr(connection, NNG_OPT_LOCADDR, &ends->own) == 0;
}

static uint16_t copy_end(const nng_sockaddr *end, uint32_t host[4])
{
    if (end->s_family == NNG_AF_INET) {
        host[0] = end->s_in.sa_addr;
        return end->s_in.sa_port;
    }
    memcpy(host, end->s_in6.sa_addr, sizeof end->s_in6.sa_addr);
    return end->s_in6.sa_port;
}

/* Asks the kernel for the socket that has these two ends, as `ss` does. */
static bool find_socket(const nng_sockaddr *source, const nng_sockaddr *destination, uid_t *user)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof request,
                   .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                   .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = source->s_family == NNG_AF_INET ? AF_INET : AF_INET6,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    request.body.id.idiag_sport = copy_end(source, request.body.id.idiag_src);
    request.body.id.idiag_dport = copy_end(destination, request.body.id.idiag_dst);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    AUTO(io_close) int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 || send(kernel, &request, sizeof request, 0) < 0 ||
        recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
        reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    *user = reply.body.idiag_uid;
    /* For want of a connection the kernel offers a listener, and a socket that was closed seems root's. */
    return reply.body.idiag_state != TCP_LISTEN && reply.body.idiag_inode != 0;
}

static bool is_loopback(const nng_sockaddr *end)
{
    if (end->s_family == NNG_AF_INET)
        return ntohl(end->s_in.sa_addr) >> 24 == IN_LOOPBACKNET;
    return address_ipv6_is_loopback(end->s_in6.sa_addr);
}

static bool is_on_this_machine(const nng_sockaddr *peer, const nng_sockaddr *own)
{
    return is_loopback(peer) ||
           (peer->s_family == NNG_AF_INET
                ? peer->s_in.sa_addr == own->s_in.sa_addr
                : memcmp(peer->s_in6.sa_addr, own->s_in6.sa_addr, sizeof own->s_in6.sa_addr) == 0);
}

enum socket_owner socket_owner_of_peer(nng_stream *connection)
{
    struct socket_ends ends;
    if (!get_ends(connection, &ends))
        return OWNER_UNKNOWN;
    uid_t user;
    if (find_socket(&ends.peer, &ends.own, &user))
        return user == geteuid() || user == 0 ? OWNER_THIS_USER : OWNER_OTHER_USER;
    return is_on_this_machine(&ends.peer, &ends.own) ? OWNER_UNKNOWN : OWNER_ELSEWHERE;
}

union kernel_address {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static bool is_end(const union kernel_address *address, const nng_sockaddr *end)
{
    if (end->s_family == NNG_AF_INET)
        return address->any.sa_family == AF_INET && address->ipv4.sin_port == end->s_in.sa_port &&
               address->ipv4.sin_addr.s_addr == end->s_in.sa_addr;
    return address->any.sa_family == AF_INET6 && address->ipv6.sin6_port == end->s_in6.sa_port &&
           memcmp(&address->ipv6.sin6_addr, end->s_in6.sa_addr, sizeof end->s_in6.sa_addr) == 0;
}

static int get_option(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

/* With no peer, the one that listens. */
static bool leads_to(int fd, const nng_sockaddr *peer)
{
    union kernel_address address = {0};
    if (!peer)
        return get_option(fd, SO_ACCEPTCONN);
    return getpeername(fd, &address.any, &(socklen_t){sizeof address}) == 0 && is_end(&address, peer);
}

/* No two TCP sockets have the same two ends. */
static int find_descriptor(const nng_sockaddr *own, const nng_sockaddr *peer)
{
    for (int fd = 0, last_open = 0; fd - last_open < MOST_CLOSED_IN_A_ROW; fd++) {
        union kernel_address address = {0};
        if (getsockname(fd, &address.any, &(socklen_t){sizeof address}) == 0 || errno != EBADF)
            last_open = fd;
        if (is_end(&address, own) && leads_to(fd, peer) && get_option(fd, SO_PROTOCOL) == IPPROTO_TCP)
            return fd;
    }
    return -1;
}

int socket_find_descriptor(nng_stream *connection)
{
    struct socket_ends ends;
    return get_ends(connection, &ends) ? find_descriptor(&ends.own, &ends.peer) : -1;
}

/* Loopback has no congestion to control, and where BBR is the default, its timer for each packet costs as
 * much as copying the packet. Reno has none, and any user may choose it. It must be the listener's choice: a
 * connection that has begun under BBR keeps the timer. */
void socket_unpace_loopback(nng_stream_listener *listener)
{
    nng_sockaddr own;
    if (nng_stream_listener_get_addr(listener, NNG_OPT_LOCADDR, &own) == 0 && is_loopback(&own))
        setsockopt(find_descriptor(&own, NULL), IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}
