#include "dispatcher/clerk.h"

/* Changes that no reply depends on wait this long for others to share their commit. */
enum { LAZY_COMMIT_MS = 250 };

void clerk_commit(struct clerk *clerk)
{
    struct outbox *outbox = machine_outbox(clerk->machine);
    feedline_error *fault = &clerk->disk_fault;
    bool was_failing = fault->status != FEEDLINE_OK;
    fault->status = clerk->store(clerk->context, outbox->changes, fault);
    clerk->commit_ms = 0;
    if (fault->status == FEEDLINE_OK)
        outbox_clear_changes(outbox);
    if (fault->status != FEEDLINE_OK && !was_failing)
        clerk->note(clerk->context, (struct note){LOG_LEVEL_ERROR, fault->message});
    if (fault->status == FEEDLINE_OK && was_failing)
        clerk->note(clerk->context, (struct note){LOG_LEVEL_INFO, "the database can be written again"});
}

static bool is_commit_due(const struct clerk *clerk, const struct outbox *outbox, uint64_t now_ms)
{
    /* A failing disk is tried at the lazy pace, however many ask. */
    VEC_EACH (reply, &outbox->replies)
        if (reply->needs_commit && clerk->disk_fault.status == FEEDLINE_OK)
            return true;
    return clerk->commit_ms && now_ms >= clerk->commit_ms;
}

static void send_reply(const struct clerk *clerk, const struct reply *reply, bool is_stored)
{
    const void *message = is_stored || !reply->needs_commit ? reply->message : NULL;
    feedline_error error;
    if (reply->needs_commit && !is_stored)
        error_set(&error, FEEDLINE_IO, "%s", clerk->disk_fault.message);
    else if (!message)
        error_set(&error, (feedline_status)reply->fault.status, "%s", reply->fault.message);
    clerk->send(clerk->context, reply->ticket, message, message ? NULL : &error);
}

uint64_t clerk_settle(struct clerk *clerk, uint64_t now_ms)
{
    uint64_t wake_ms = machine_settle(clerk->machine, now_ms);
    struct outbox *outbox = machine_outbox(clerk->machine);
    if (outbox->changes && is_commit_due(clerk, outbox, now_ms))
        clerk_commit(clerk);
    if (outbox->changes && !clerk->commit_ms)
        clerk->commit_ms = now_ms + LAZY_COMMIT_MS;

    VEC_EACH (reply, &outbox->replies)
        send_reply(clerk, reply, !outbox->changes);
    VEC_EACH (note, &outbox->notes)
        clerk->note(clerk->context, *note);
    outbox_clear_replies(outbox);
    return clerk->commit_ms ? MIN(wake_ms, clerk->commit_ms) : wake_ms;
}
