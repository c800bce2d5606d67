/* The factories that transfer.c lists. */
#pragma once

#include <feedline/plugin.h>

extern const feedline_transfer_server tcp_server, shm_server, local_server;
extern const feedline_transfer_client tcp_client, shm_client, local_client;
