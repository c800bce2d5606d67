#include "worker/blocks/incoming_fetch.h"

#include <utlist.h>

#include "worker/output/rows_parcel.h"

struct gather_work {
    struct job_work work;
    struct incoming_fetch *request;
    struct built_block *built;
    feedline_parcel *parcel;
};

static void conclude(struct incoming_fetch *request, feedline_parcel *parcel, const feedline_error *error)
{
    request->deliver(request->context, parcel, error);
    arena_free(&request->arena);
    free(request);
}

void incoming_fetch_serve(struct incoming_fetch *request, struct built_block *built, const struct fetch *rows)
{
    feedline_parcel *parcel;
    feedline_error error;
    if (rows_parcel_create(built, rows, request->moves_rows, &parcel, &error) == FEEDLINE_OK)
        conclude(request, parcel, NULL);
    else
        conclude(request, NULL, &error);
}

static void gather(struct job_work *work)
{
    struct gather_work *self = CONTAINER_OF(work, struct gather_work, work);
    work->error.status = rows_parcel_create(self->built, &self->request->fetch, self->request->moves_rows,
                                            &self->parcel, &work->error);
}

static void finish_gathering(struct job_work *work)
{
    struct gather_work *self = CONTAINER_OF(work, struct gather_work, work);
    if (work->error.status == FEEDLINE_CANCELLED)
        incoming_fetch_defer(self->request, "it is stopping");
    else
        conclude(self->request, self->parcel, self->parcel ? NULL : &work->error);
    built_block_release(self->built);
    free(self);
}

void incoming_fetch_gather(struct incoming_fetch *request, struct built_block *built,
                           struct executor *executor)
{
    if (!rows_parcel_copies(&request->fetch) ||
        !executor_open_lane(executor, LANE_GATHER, (unsigned)request->worker->info.threads)) {
        incoming_fetch_serve(request, built, &request->fetch);
        return;
    }
    struct gather_work *self = NEW(struct gather_work);
    self->work = (struct job_work){.lane = LANE_GATHER, .compute = gather, .finish = finish_gathering};
    self->request = request;
    self->built = built_block_retain(built);
    executor_submit(executor, &self->work, request->fetch.job_id);
}

bool incoming_fetch_withhold(struct incoming_fetch *request, const struct built_block *built)
{
    /* A fault is not kept waiting: another worker may have to try. */
    if (!request->fetch.room || built->outcome.fault.status)
        return false;
    uint64_t footprint = rows_parcel_footprint(built, &request->fetch);
    if (footprint <= request->fetch.room)
        return false;
    conclude(request, rows_parcel_withhold(footprint), NULL);
    return true;
}

void incoming_fetch_fail(struct incoming_fetch *request, const feedline_error *error)
{
    conclude(request, NULL, error);
}

void incoming_fetch_defer(struct incoming_fetch *request, const char *why)
{
    feedline_error error;
    error_set(&error, FEEDLINE_AGAIN, "worker %s: %s", request->worker->info.address, why);
    conclude(request, NULL, &error);
}

struct incoming_fetch *incoming_fetch_pop(struct incoming_fetch **list)
{
    struct incoming_fetch *request = *list;
    if (request)
        DL_DELETE(*list, request);
    return request;
}
