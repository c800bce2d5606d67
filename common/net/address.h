/* HOST:PORT. Any thread may call. */
#pragma once

#include "common/base/error.h"

struct address {
    char host[256]; /* a name or a number; IPv6 without its brackets */
    uint16_t port;
};

/* HOST:PORT or [IPv6]:PORT. Unless `port_required`, HOST alone is port 0. */
MUST_USE feedline_status address_parse(const char *text, bool port_required, struct address *address,
                                       feedline_error *error);
/* The caller frees it. */
char *address_format(const struct address *address);
/* Whether the host is an IP address, and no name. */
bool address_is_number(const char *host);

/* These three may block on DNS. */

/* The host as a number: IPv4, if it has both kinds. */
MUST_USE feedline_status address_resolve(const struct address *address, struct address *numeric,
                                         feedline_error *error);
/* That includes IPv4's loopback, mapped. */
bool address_ipv6_is_loopback(const uint8_t bytes[16]);
/* Whether all that the host resolves to is loopback, or is the wildcard. */
bool address_is_loopback(const struct address *address);
bool address_is_wildcard(const struct address *address);
