/* `range`: the integers from `start` up to `stop`. */
#include <inttypes.h>

#include "common/base/limits.h"
#include "worker/builtins.h"
#include "worker/step/columns.h"
#include "worker/step/listing.h"
#include "worker/step/rows.h"
#include "worker/step/sample.h"

struct range {
    int64_t start;
    uint64_t count;
};

static feedline_status range_create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct range_settings *settings = SETTINGS(range, setup);
    int64_t start = settings->start, stop = settings->stop;
    if (stop < start)
        return FAIL(error, FEEDLINE_INVALID, "\"stop\" (%" PRId64 ") is less than \"start\" (%" PRId64 ")",
                    stop, start);
    struct range range = {start, (uint64_t)stop - (uint64_t)start};
    if (range.count > LIMIT_POSITIONS)
        return FAIL(error, FEEDLINE_INVALID, "%" PRIu64 " records are more than the limit of %" PRIu64,
                    range.count, LIMIT_POSITIONS);
    setup_declare_scalar(setup, "id", FEEDLINE_INT64);
    *state = arena_copy(setup->arena, &range, sizeof range);
    return FEEDLINE_OK;
}

static feedline_status range_list(void *state, feedline_listing *listing, feedline_error *error)
{
    const struct range *range = state;
    listing_add_shard(listing, range->count);
    return FEEDLINE_OK;
}

static int64_t id_of(const struct range *range, const feedline_record *record)
{
    return range->start + (int64_t)record->number;
}

static feedline_status range_read(void *state, const feedline_record *record, feedline_sample *sample,
                                  feedline_error *error)
{
    int64_t *id = arena_alloc(sample->arena, sizeof *id);
    *id = id_of(state, record);
    sample_add(sample, "id", FEEDLINE_INT64, id, sizeof *id);
    return FEEDLINE_OK;
}

static feedline_status range_read_rows(void *state, const feedline_rows *rows, feedline_columns *columns,
                                       feedline_error *error)
{
    const struct range *range = state;
    int64_t *ids = columns_allocate(columns, columns_add(columns, "id"), FEEDLINE_INT64, 0, (int64_t[]){0});
    for (size_t at = 0; at < rows->count; at++)
        ids[at] = range->start + (int64_t)rows->places[at].number;
    return FEEDLINE_OK;
}

static void range_describe(void *state, const feedline_record *record, char *text, size_t size)
{
    snprintf(text, size, "id %" PRId64, id_of(state, record));
}

const feedline_source range_source = {
    .name = "range",
    .create = range_create,
    .list = range_list,
    .read = range_read,
    .read_rows = range_read_rows,
    .describe = range_describe,
};
