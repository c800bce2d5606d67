#include "worker/output/rows_parcel.h"

#include "common/data/message.h"
#include "worker/output/gather.h"

struct rows_parcel {
    feedline_parcel parcel;
    struct built_block *built;
    byte_vec header;
    VEC(feedline_part) parts;
};

static void release(feedline_parcel *parcel)
{
    struct rows_parcel *self = CONTAINER_OF(parcel, struct rows_parcel, parcel);
    built_block_release(self->built);
    VEC_FREE(&self->header);
    VEC_FREE(&self->parts);
    free(self);
}

static void abandon(feedline_parcel *parcel)
{
    const struct built_block *built = CONTAINER_OF(parcel, struct rows_parcel, parcel)->built;
    for (size_t i = 0; i < built->block.num_columns; i++)
        if (built->buffers[i])
            buffer_abandon(buffer_retain(built->buffers[i]));
    release(parcel);
}

static struct column_header add_column(struct rows_parcel *self, size_t at, uint64_t first, uint64_t rows)
{
    const struct block *block = &self->built->block;
    const struct column *column = &block->columns[at];
    const struct buffer *buffer = self->built->buffers[at];
    struct column_header header = {.name = column->name,
                                   .dtype = column->dtype,
                                   .rank = (uint64_t)column->rank,
                                   .ragged = column->ragged,
                                   .has_runs = column->has_runs,
                                   .varied = column->layout != NULL};
    gather_traits(column, first, rows, 0, &header.traits);
    uint64_t start = column_offset(block, column, first), end = column_offset(block, column, first + rows);
    if (column->layout)
        header.base = start;
    else
        header.shape = (u64_list){.items = (uint64_t *)column->shape, .count = header.rank};
    if (buffer)
        VEC_PUSH(&self->parts, (feedline_part){.data = column->data + start,
                                               .size = end - start,
                                               .fd = buffer->fd,
                                               .fd_offset = (uint64_t)(column->data - buffer->data) + start});
    else
        VEC_PUSH(&self->parts, (feedline_part){.fd = -1});
    if (column->layout)
        VEC_PUSH(&self->parts, (feedline_part){.data = (void *)column_layout(column, first),
                                               .size = rows * layout_width(column) * sizeof *column->layout,
                                               .fd = -1});
    return header;
}

static feedline_parcel *seal(struct rows_parcel *self, const struct block_header *header)
{
    message_encode(&block_header_type, header, &self->header);
    bool is_huge = self->built && self->built->is_huge;
    self->parcel = (feedline_parcel){.header = self->header.items,
                                     .header_size = self->header.count,
                                     .parts = self->parts.items,
                                     .num_parts = self->parts.count,
                                     .release = is_huge ? abandon : release,
                                     .abandon = self->built ? abandon : release,
                                     .is_single_use = is_huge};
    return &self->parcel;
}

/* Takes a reference to the block. */
static feedline_parcel *wrap(struct built_block *built, const struct split_outcome *outcome, uint64_t first,
                             uint64_t rows)
{
    struct rows_parcel *self = NEW(struct rows_parcel);
    self->built = built;
    struct block_header header = {.outcome = *outcome, .rows = rows};
    for (size_t i = 0; rows && i < built->block.num_columns; i++) {
        struct column_header column = add_column(self, i, first, rows);
        VEC_PUSH(&header.columns, column);
    }
    feedline_parcel *parcel = seal(self, &header);
    VEC_EACH (column, &header.columns)
        VEC_FREE(&column->traits);
    VEC_FREE(&header.columns);
    return parcel;
}

uint64_t rows_parcel_footprint(const struct built_block *built, const struct fetch *fetch)
{
    const struct block *block = &built->block;
    uint64_t rows = fetch->all_rows ? block->rows : 0;
    for (size_t i = 1; i < fetch->ranges.count; i += 2)
        rows += MIN(fetch->ranges.items[i], block->rows - rows);
    return rows ? block_footprint(block_size(block) * rows / block->rows, block->num_columns) : 0;
}

feedline_parcel *rows_parcel_withhold(uint64_t footprint)
{
    return seal(NEW(struct rows_parcel), &(struct block_header){.withheld = footprint});
}

bool rows_parcel_copies(const struct fetch *fetch)
{
    return !fetch->all_rows && fetch->ranges.count > 2;
}

feedline_status rows_parcel_create(struct built_block *built, const struct fetch *fetch, bool moves,
                                   feedline_parcel **parcel, feedline_error *error)
{
    AUTO(vec_cleanup) u64_list ranges = {0};
    uint64_t available = built->block.rows, total = 0, end = 0;
    for (size_t i = 0; i + 1 < fetch->ranges.count && fetch->ranges.items[i] < available; i += 2) {
        uint64_t first = fetch->ranges.items[i], count = MIN(fetch->ranges.items[i + 1], available - first);
        if (first < end)
            return FAIL(error, FEEDLINE_INVALID, "a fetch's ranges of rows must be in order");
        VEC_PUSH(&ranges, first);
        VEC_PUSH(&ranges, count);
        total += count;
        end = first + count;
    }
    if (fetch->all_rows || ranges.count <= 2) {
        uint64_t first = !fetch->all_rows && ranges.count ? ranges.items[0] : 0;
        *parcel =
            wrap(built_block_retain(built), &built->outcome, first, fetch->all_rows ? available : total);
        return FEEDLINE_OK;
    }
    struct built_block *gathered;
    TRY(gather_rows(built, &ranges, moves, &gathered, error));
    *parcel = wrap(gathered, &built->outcome, 0, total);
    return FEEDLINE_OK;
}
