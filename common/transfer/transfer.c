#include "common/transfer/transfer.h"

#include "common/transfer/builtins.h"

const feedline_plugin transfer_clients = {
    .abi = FEEDLINE_PLUGIN_ABI,
    .transfer_clients = (const feedline_transfer_client *const[]){&tcp_client, &shm_client, NULL},
};

const feedline_plugin transfer_servers = {
    .abi = FEEDLINE_PLUGIN_ABI,
    .transfer_servers =
        (const feedline_transfer_server *const[]){&tcp_server, &shm_server, &local_server, NULL},
};

const feedline_plugin transfer_local_client = {
    .abi = FEEDLINE_PLUGIN_ABI,
    .transfer_clients = (const feedline_transfer_client *const[]){&local_client, NULL},
};
