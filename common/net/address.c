#include "common/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "common/base/memory.h"

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:%"

static bool parse_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return digits > 0 && !text[digits] && number <= UINT16_MAX;
}

static bool is_ipv6(const char *host, size_t length)
{
    AUTO(free_pointer) char *number = xformat("%.*s", (int)MIN(length, strcspn(host, "%")), host);
    struct in6_addr parsed;
    return inet_pton(AF_INET6, number, &parsed) == 1;
}

/* What is wrong with the text, or NULL. */
static const char *parse(const char *text, bool port_required, struct address *address)
{
    if (strstr(text, "://"))
        return "write HOST:PORT, with no scheme";
    bool bracketed = text[0] == '[';
    bool bare_ipv6 = !port_required && is_ipv6(text, strlen(text));
    const char *host = text + bracketed;
    size_t length = bare_ipv6 ? strlen(host) : strcspn(host, bracketed ? "]" : ":");
    if (bracketed ? host[length] != ']' || !is_ipv6(host, length)
                  : !bare_ipv6 && strchr(text, ':') != strrchr(text, ':'))
        return "write an IPv6 address as [ADDRESS]:PORT";
    if (length == 0)
        return "it has no host; write HOST:PORT";
    if (length >= sizeof address->host || strspn(host, HOST_CHARACTERS) < length)
        return "the host is neither a name nor an IP address";
    memcpy(address->host, host, length);

    const char *rest = host + length + bracketed;
    if (!*rest)
        return port_required ? "it has no port; write HOST:PORT" : NULL;
    return *rest == ':' && parse_port(rest + 1, &address->port) ? NULL : "the port must be from 0 to 65535";
}

feedline_status address_parse(const char *text, bool port_required, struct address *address,
                              feedline_error *error)
{
    *address = (struct address){0};
    const char *fault = parse(text, port_required, address);
    return fault ? FAIL(error, FEEDLINE_INVALID, "bad address \"%s\": %s", text, fault) : FEEDLINE_OK;
}

char *address_format(const struct address *address)
{
    return xformat(strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host, address->port);
}

static int look_up(const struct address *address, struct addrinfo **found)
{
    *found = NULL;
    return getaddrinfo(address->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, found);
}

feedline_status address_resolve(const struct address *address, struct address *numeric, feedline_error *error)
{
    struct addrinfo *found;
    int failure = look_up(address, &found);
    if (failure)
        return FAIL(error, FEEDLINE_FAILED, "unknown host \"%s\": %s", address->host, gai_strerror(failure));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each && chosen->ai_family != AF_INET;
         each = each->ai_next)
        if (each->ai_family == AF_INET)
            chosen = each;
    *numeric = (struct address){.port = address->port};
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, numeric->host, sizeof numeric->host, NULL, 0,
                NI_NUMERICHOST);
    freeaddrinfo(found);
    return FEEDLINE_OK;
}

bool address_ipv6_is_loopback(const uint8_t bytes[16])
{
    struct in6_addr ip;
    memcpy(&ip, bytes, sizeof ip);
    return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && bytes[12] == IN_LOOPBACKNET);
}

static bool is_loopback(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)socket)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return address_ipv6_is_loopback(((const struct sockaddr_in6 *)socket)->sin6_addr.s6_addr);
}

static bool is_wildcard(const struct sockaddr *socket)
{
    if (socket->sa_family == AF_INET)
        return ((const struct sockaddr_in *)socket)->sin_addr.s_addr == INADDR_ANY;
    return IN6_IS_ADDR_UNSPECIFIED(&((const struct sockaddr_in6 *)socket)->sin6_addr);
}

static bool resolves_only_to(const struct address *address, bool (*matches)(const struct sockaddr *))
{
    struct addrinfo *found;
    if (look_up(address, &found) != 0)
        return false;
    bool all = true;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        all = all && matches(each->ai_addr);
    freeaddrinfo(found);
    return all;
}

bool address_is_loopback(const struct address *address)
{
    return resolves_only_to(address, is_loopback);
}

bool address_is_wildcard(const struct address *address)
{
    return resolves_only_to(address, is_wildcard);
}

bool address_is_number(const char *host)
{
    struct in_addr number;
    return strchr(host, ':') || inet_pton(AF_INET, host, &number) == 1;
}
