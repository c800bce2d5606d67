#include "worker/table/decoded_group.h"

#include "worker/storage/base/mapped_read.h"

#define MOST_FAULT_BYTES (PIECE_ROWS * sizeof(feedline_error))

enum { MOST_PREFETCHED_BYTES = 512 };

/* Rows in file order take two reads for many pieces: one of the index, and one that passes over the tails. */
enum { VIEWED_PIECES = MOST_READ_ROWS / PIECE_ROWS + 1, LARGEST_GAP_BYTES = 1024 };

/* ---- Writing ---- */

void group_writer_begin(struct group_writer *writer, struct cache_writer *entry,
                        const struct row_format *format, uint64_t count)
{
    *writer =
        (struct group_writer){.entry = entry, .format = format, .num_pieces = howmany(count, PIECE_ROWS)};
    writer->index = xcalloc(writer->num_pieces, sizeof *writer->index);
}

void group_writer_free(struct group_writer *writer)
{
    free(writer->index);
    VEC_FREE(&writer->starts);
    VEC_FREE(&writer->faults);
    VEC_FREE(&writer->packed.bytes);
    VEC_FREE(&writer->packed.gaps);
}

static feedline_status end_piece(struct group_writer *writer, feedline_error *error)
{
    if (!writer->index[writer->piece].present && !writer->faults.count)
        return FEEDLINE_OK;
    writer->index[writer->piece].tail = writer->entry->size;
    VEC_PUSH(&writer->starts, writer->faults.count);
    TRY(cache_writer_append(writer->entry, writer->starts.items, writer->starts.count * sizeof(uint64_t),
                            error));
    if (writer->faults.count)
        TRY(cache_writer_append(writer->entry, writer->faults.items, writer->faults.count, error));
    writer->starts.count = writer->faults.count = 0;
    return FEEDLINE_OK;
}

static feedline_status append_packed(struct cache_writer *entry, const struct packed_rows *packed,
                                     feedline_error *error)
{
    uint64_t done = 0;
    VEC_EACH (gap, &packed->gaps) {
        TRY(cache_writer_append(entry, packed->bytes.items + done, gap->offset - done, error));
        TRY(cache_writer_append(entry, gap->text.data, gap->text.size, error));
        done = gap->offset + gap->text.size;
    }
    return done == packed->bytes.count
               ? FEEDLINE_OK
               : cache_writer_append(entry, packed->bytes.items + done, packed->bytes.count - done, error);
}

feedline_status group_writer_add(struct group_writer *writer, const struct record_batch *batch,
                                 uint64_t first, const int64_t *rows, size_t count, feedline_error *error)
{
    uint64_t piece = (first + (uint64_t)rows[0]) / PIECE_ROWS;
    if (piece != writer->piece)
        TRY(end_piece(writer, error));
    writer->piece = piece;
    writer->rows += count;

    int64_t sound[PIECE_ROWS];
    size_t num_sound = 0;
    bool is_doubtful = record_batch_is_doubtful(batch);
    for (size_t i = 0; i < count; i++) {
        uint8_t bit = (first + (uint64_t)rows[i]) % PIECE_ROWS;
        if (is_doubtful && record_batch_check(batch, rows[i], error) != FEEDLINE_OK) {
            VEC_PUSH(&writer->faults, bit);
            VEC_APPEND(&writer->faults, error->message, strlen(error->message) + 1);
            continue;
        }
        writer->index[piece].present |= (uint64_t)1 << bit;
        sound[num_sound++] = rows[i];
    }
    uint64_t starts[PIECE_ROWS];
    record_batch_pack(batch, sound, num_sound, &writer->packed, starts);
    for (size_t i = 0; writer->format->varies && i < num_sound; i++)
        VEC_PUSH(&writer->starts, writer->entry->size + starts[i]);
    return append_packed(writer->entry, &writer->packed, error);
}

feedline_status group_writer_finish(struct group_writer *writer, feedline_error *error)
{
    TRY(end_piece(writer, error));
    TRY(cache_writer_append(writer->entry, writer->index, writer->num_pieces * sizeof *writer->index, error));
    return cache_writer_append(writer->entry, &writer->rows, sizeof writer->rows, error);
}

/* ---- Reading ---- */

/* The piece that was last looked at. */
struct open_piece {
    uint64_t number;
    struct piece_entry entry;
    const uint8_t *starts;
    uint64_t room[PIECE_ROWS];
    const uint8_t *index; /* the entries of some pieces, from `first_viewed` on */
    uint64_t first_viewed;
    struct piece_entry index_room[VIEWED_PIECES];
};

struct row_extent {
    uint64_t offset, size;
};

static feedline_status damaged(feedline_error *error)
{
    return FAIL(error, FEEDLINE_IO, "its decoded rows cannot be read from the cache");
}

static bool copy_out(struct derived *entry, uint64_t offset, size_t size, void *into)
{
    const void *bytes = derived_view(entry, offset, size, into);
    if (bytes && bytes != into)
        memcpy(into, bytes, size);
    return bytes;
}

static uint64_t index_offset(const struct derived *entry, uint64_t group_rows)
{
    return entry->descriptor.size - sizeof(uint64_t) -
           howmany(group_rows, PIECE_ROWS) * sizeof(struct piece_entry);
}

static size_t starts_size(const struct group_read *read, const struct open_piece *piece)
{
    return read->format->varies ? (size_t)__builtin_popcountll(piece->entry.present) * sizeof(uint64_t) : 0;
}

static bool open_piece(const struct group_read *read, uint64_t number, struct open_piece *piece)
{
    piece->number = number;
    if (!piece->index || number - piece->first_viewed >= VIEWED_PIECES) {
        uint64_t offset = index_offset(read->entry, read->group_rows) + number * sizeof piece->entry,
                 count = MIN(VIEWED_PIECES, howmany(read->group_rows, PIECE_ROWS) - number);
        piece->first_viewed = number;
        if (!(piece->index =
                  derived_view(read->entry, offset, count * sizeof piece->entry, piece->index_room)))
            return false;
    }
    memcpy(&piece->entry, piece->index + (number - piece->first_viewed) * sizeof piece->entry,
           sizeof piece->entry);
    return !read->format->varies || (piece->starts = derived_view(read->entry, piece->entry.tail,
                                                                  starts_size(read, piece), piece->room));
}

static feedline_status read_fault(const struct group_read *read, const struct open_piece *piece, uint8_t bit,
                                  feedline_error *error)
{
    uint64_t offset = piece->entry.tail + starts_size(read, piece), size;
    if (!copy_out(read->entry, offset, sizeof size, &size) || size > MOST_FAULT_BYTES)
        return damaged(error);
    char *faults = arena_zeroed(read->arena, size + 2, 1);
    if (!copy_out(read->entry, offset + sizeof size, size, faults))
        return damaged(error);
    for (const char *fault = faults; fault < faults + size; fault += strlen(fault + 1) + 2)
        if ((uint8_t)*fault == bit)
            return FAIL(error, FEEDLINE_BAD_RECORD, "%s", fault + 1);
    return damaged(error);
}

static struct row_extent find_row(const struct group_read *read, const struct open_piece *piece, uint8_t bit)
{
    uint64_t from_here = (uint64_t)__builtin_popcountll(piece->entry.present >> bit);
    if (!read->format->varies)
        return (struct row_extent){.offset = piece->entry.tail - from_here * read->format->fixed_size,
                                   .size = read->format->fixed_size};
    uint64_t bounds[2] = {0, piece->entry.tail};
    memcpy(bounds, piece->starts + starts_size(read, piece) - from_here * sizeof *bounds,
           MIN(from_here, 2) * sizeof *bounds);
    return (struct row_extent){.offset = bounds[0], .size = bounds[1] - bounds[0]};
}

/* All the rows are asked of memory before the first is copied, so that they arrive together. */
static feedline_status find_rows(struct group_read *read, struct row_extent *extents, feedline_error *error)
{
    const uint8_t *mapping = read->entry->descriptor.mapping;
    struct open_piece piece;
    piece.index = NULL;
    for (size_t i = 0; i < read->count; i++) {
        uint64_t number = read->numbers[i] / PIECE_ROWS;
        uint8_t bit = read->numbers[i] % PIECE_ROWS;
        if ((i == 0 || number != piece.number) && !open_piece(read, number, &piece))
            return damaged(error);
        if (!(piece.entry.present >> bit & 1))
            return read_fault(read, &piece, bit, error);
        struct row_extent extent = extents[i] = find_row(read, &piece, bit);
        if (extent.offset > piece.entry.tail || extent.size > piece.entry.tail - extent.offset ||
            piece.entry.tail > read->entry->descriptor.size)
            return damaged(error);
        if (extent.size > read->room)
            return FAIL(error, FEEDLINE_FAILED, "the rows are too large to be read as columns");
        read->room -= extent.size;
        uint64_t end = extent.offset + MIN(extent.size, MOST_PREFETCHED_BYTES);
        for (uint64_t at = extent.offset & -CACHE_LINE_BYTES; mapping && at < end; at += CACHE_LINE_BYTES)
            __builtin_prefetch(mapping + at);
    }
    return FEEDLINE_OK;
}

static feedline_status copy_rows(void *context, feedline_error *error)
{
    struct group_read *read = context;
    struct row_extent *extents = arena_zeroed(read->arena, read->count, sizeof *extents);
    TRY(find_rows(read, extents, error));
    for (size_t first = 0, end; first < read->count; first = end) {
        uint64_t offset = extents[first].offset, size = 0;
        for (end = first; end < read->count && extents[end].offset - (offset + size) <= LARGEST_GAP_BYTES;
             end++)
            size = extents[end].offset + extents[end].size - offset;
        uint8_t *bytes = arena_alloc(read->arena, size);
        if (!copy_out(read->entry, offset, size, bytes))
            return damaged(error);
        for (size_t i = first; i < end; i++)
            *read->rows[i] =
                (struct blob){.data = bytes + (extents[i].offset - offset), .size = extents[i].size};
    }
    return FEEDLINE_OK;
}

feedline_status group_read_rows(struct group_read *read, feedline_error *error)
{
    return mapped_read(copy_rows, read, "the cache", error);
}

struct row_count {
    struct derived *entry;
    uint64_t rows;
};

static feedline_status read_count(void *context, feedline_error *error)
{
    struct row_count *count = context;
    uint64_t offset = count->entry->descriptor.size - sizeof count->rows;
    return copy_out(count->entry, offset, sizeof count->rows, &count->rows) ? FEEDLINE_OK : FEEDLINE_IO;
}

bool group_measure(struct derived *entry, uint64_t group_rows, uint64_t *rows, uint64_t *bytes)
{
    struct row_count count = {.entry = entry};
    feedline_error ignored;
    feedline_status status = mapped_read(read_count, &count, "the cache", &ignored);
    *rows = count.rows;
    *bytes = index_offset(entry, group_rows);
    return status == FEEDLINE_OK;
}
