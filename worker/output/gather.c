#include "worker/output/gather.h"

#include <sys/mman.h>

#include "common/base/text.h"
#include "common/data/pages.h"

void gather_traits(const struct column *column, uint64_t first, uint64_t rows, uint64_t before,
                   trait_run_list *runs)
{
    const struct trait_run *last = column_traits(column, first + rows - 1);
    for (const struct trait_run *run = column_traits(column, first); run <= last; run++) {
        if (runs->count && VEC_LAST(runs).place == run->place && text_equal(VEC_LAST(runs).kind, run->kind))
            continue;
        VEC_PUSH(runs, *run);
        VEC_LAST(runs).first = before + MAX(run->first, first) - first;
    }
}

static size_t gathered_size(const struct block *block, const struct column *column, const u64_list *ranges)
{
    size_t size = 0;
    for (const uint64_t *range = ranges->items; range < ranges->items + ranges->count; range += 2)
        size += column_offset(block, column, range[0] + range[1]) - column_offset(block, column, range[0]);
    return roundup(size, BUFFER_ALIGNMENT);
}

/* `into` has its room, and no rows yet. `emptied` is the column's buffer if the rows are moved. */
static void gather_column(const struct block *block, const struct column *from, const u64_list *ranges,
                          const struct buffer *emptied, uint64_t *layout, struct column *into)
{
    size_t width = layout_width(from);
    uint64_t before = 0;
    for (const uint64_t *range = ranges->items; range < ranges->items + ranges->count; range += 2) {
        uint64_t first = range[0], rows = range[1], start = column_offset(block, from, first);
        uint64_t size = column_offset(block, from, first + rows) - start;
        if (size)
            memcpy(into->data + into->size, from->data + start, size);
        if (emptied)
            pages_discard(from->data + start, size, emptied->fd >= 0 ? MAP_SHARED : MAP_PRIVATE);
        if (layout)
            memcpy(layout + before * width, column_layout(from, first), rows * width * sizeof *layout);
        for (uint64_t row = before; layout && row < before + rows; row++)
            layout[row * width + LAYOUT_OFFSET] += into->size - start;
        if (rows)
            gather_traits(from, first, rows, before, &into->traits);
        into->size += size;
        before += rows;
    }
}

feedline_status gather_rows(struct built_block *original, const u64_list *ranges, bool moves,
                            struct built_block **gathered, feedline_error *error)
{
    const struct block *block = &original->block;
    size_t size = 0, count = block->num_columns;
    for (size_t i = 0; i < count; i++)
        size += gathered_size(block, &block->columns[i], ranges);
    struct buffer *buffer;
    TRY(original->is_huge ? buffer_acquire_sparse(size, &buffer, error)
                          : buffer_acquire(size, true, &buffer, error));
    struct built_block *built = *gathered = built_block_new();
    built->is_huge = original->is_huge;
    built->original = original->is_huge ? built_block_retain(original) : NULL;
    built->block = (struct block){.num_columns = count,
                                  .columns = arena_zeroed(&built->arena, count, sizeof(struct column))};
    built->buffers = arena_zeroed(&built->arena, count, sizeof(struct buffer *));
    for (size_t i = 1; i < ranges->count; i += 2)
        built->block.rows += ranges->items[i];

    uint8_t *room = buffer->data;
    for (size_t i = 0; i < count; i++) {
        const struct column *from = &block->columns[i];
        struct column *into = &built->block.columns[i];
        uint64_t *layout =
            from->layout ? xmalloc(built->block.rows * layout_width(from) * sizeof *layout) : NULL;
        *into = (struct column){.name = arena_text(&built->arena, from->name),
                                .dtype = from->dtype,
                                .rank = from->rank,
                                .ragged = from->ragged,
                                .has_runs = from->has_runs,
                                .data = room,
                                .row_size = from->row_size,
                                .layout = layout};
        memcpy(into->shape, from->shape, sizeof into->shape);
        gather_column(block, from, ranges, moves ? original->buffers[i] : NULL, layout, into);
        VEC_EACH (run, &into->traits)
            run->kind = arena_text(&built->arena, run->kind);
        built->buffers[i] = buffer_retain(buffer);
        room += roundup(into->size, BUFFER_ALIGNMENT);
    }
    buffer_release(buffer);
    return FEEDLINE_OK;
}
