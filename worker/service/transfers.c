#include "worker/service/transfers.h"

#include "common/pipeline/registry.h"

feedline_status transfers_start(transfer_vec *transfers, const feedline_server_options *options,
                                struct worker_info *info, struct arena *arena, feedline_error *error)
{
    AUTO(vec_cleanup) text_list names = registry_names(REGISTRY_TRANSFER_SERVER);
    VEC_EACH (name, &names) {
        struct started_transfer transfer = {.type = registry_find(REGISTRY_TRANSFER_SERVER, *name)};
        TRY_IN(transfer.type->create(options, &transfer.server, error), error, "transfer %s", *name);
        VEC_PUSH(transfers, transfer);
        TRY_IN(transfer.type->start(transfer.server, error), error, "transfer %s", *name);
        const char *address = arena_text(arena, transfer.type->address(transfer.server));
        VEC_PUSH(&info->transfers, (struct transfer_info){.name = *name, .address = address});
    }
    return FEEDLINE_OK;
}

void transfers_give_away(const transfer_vec *transfers)
{
    VEC_EACH (transfer, transfers)
        if (transfer->type->give_away)
            transfer->type->give_away(transfer->server);
}

void transfers_stop(const transfer_vec *transfers)
{
    VEC_EACH (transfer, transfers)
        transfer->type->stop(transfer->server);
}

void transfers_destroy(transfer_vec *transfers)
{
    VEC_EACH (transfer, transfers)
        transfer->type->destroy(transfer->server);
    VEC_FREE(transfers);
}
