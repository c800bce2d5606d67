#include "worker/engine/records/record_reader.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/limits.h"
#include "worker/engine/plan/plan_columns.h"
#include "worker/engine/plan/plan_shards.h"
#include "worker/storage/file.h"
#include "worker/table/table.h"

#define BUFFER_BYTES (256 * KIB)
/* Above this, a system call for each read costs less than a second copy. */
#define SMALL_READ_BYTES (4 * KIB)
/* Up to this, fetching all of a field ahead costs less than waiting for its parts. */
#define LARGEST_WHOLE_BYTES (2 * MIB)

/* If not, as with `npy`, each record may need all of them. */
static bool files_are_shards(const struct source_part *part)
{
    return part->counts.num_shards == part->listing.files.count;
}

void record_reader_begin(struct record_reader *reader, struct plan *plan, struct arena *arena)
{
    reader->plan = plan;
    reader->arena = arena;
    reader->samples_linger = plan->common_window > 1;
    reader->following = 0;
    reader->of_parts.count = 0;
    size_t wanted = READER_FEWEST_SLOTS;
    for (const struct source_part *part = plan->parts; part < plan->parts + plan->num_parts; part++) {
        VEC_PUSH(&reader->of_parts, (feedline_reader){.shared = reader, .part = part});
        wanted += files_are_shards(part) ? 0 : part->listing.files.count;
    }
    reader->num_slots = MIN(wanted, READER_MOST_SLOTS);
    size_t bytes = plan->num_files / 8 + 1;
    VEC_RESERVE(&reader->touched_bits, bytes);
    memset(reader->touched_bits.items, 0, bytes);
}

static void empty_slot(struct reader_slot *slot)
{
    if (slot->shard)
        shard_close(slot->shard);
    else
        file_close(slot->file);
    *slot = (struct reader_slot){.buffer = slot->buffer};
}

static bool is_touched(const struct record_reader *reader, const struct source_part *part, uint64_t index)
{
    uint64_t file = part->first_file + index;
    return reader->touched_bits.items[file / 8] >> file % 8 & 1;
}

static feedline_status touch(struct record_reader *reader, const struct source_part *part, uint64_t index,
                             const struct shard *shard, feedline_error *error)
{
    if (is_touched(reader, part, index))
        return FEEDLINE_OK;
    struct touched_file touched = {.info = &part->listing.files.items[index]};
    if (shard)
        touched.identity = shard->identity;
    else
        TRY(part_file_identity(reader->plan, part, index, &touched.identity, error));
    VEC_PUSH(&reader->touched, touched);
    uint64_t file = part->first_file + index;
    reader->touched_bits.items[file / 8] |= (uint8_t)(1U << file % 8);
    return FEEDLINE_OK;
}

static struct reader_slot *slot_for(struct record_reader *reader, const struct source_part *part,
                                    uint64_t index)
{
    return &reader->slots[(part->first_file + index) % reader->num_slots];
}

static feedline_status open_slot(struct record_reader *reader, const struct source_part *part, uint64_t index,
                                 struct reader_slot **opened, feedline_error *error)
{
    struct reader_slot *slot = *opened = slot_for(reader, part, index);
    if (slot->part == part && slot->index == index)
        return FEEDLINE_OK;
    empty_slot(slot);
    struct shard *shard = NULL;
    feedline_file *file = NULL;
    TRY(part->source->scan ? part_open_shard(reader->plan, part, index, &shard, error)
                           : listing_open(&part->listing, index, &file, error));
    *slot = (struct reader_slot){.part = part,
                                 .index = index,
                                 .shard = shard,
                                 .file = shard ? shard->file : file,
                                 .buffer = slot->buffer};
    return touch(reader, part, index, shard, error);
}

static bool is_buffered(const struct reader_slot *slot, uint64_t offset, uint64_t size)
{
    return offset >= slot->buffered_offset && size <= slot->buffered_size &&
           offset - slot->buffered_offset <= slot->buffered_size - size && slot->buffer;
}

static feedline_status fill_buffer(struct reader_slot *slot, uint64_t offset, uint64_t size,
                                   feedline_error *error)
{
    if (!slot->buffer)
        slot->buffer = xmalloc(BUFFER_BYTES);
    slot->buffered_size = 0;
    TRY(file_read(slot->file, offset, size, slot->buffer, error));
    slot->buffered_offset = offset;
    slot->buffered_size = size;
    return FEEDLINE_OK;
}

static bool reads_in_order(const struct record_reader *reader, const struct source_part *part)
{
    return !part->rule.shuffle && !reader->plan->facts.order.shuffle;
}

static feedline_status make_record(struct record_reader *reader, const struct located *where,
                                   feedline_record *record, struct reader_slot **slot, feedline_error *error)
{
    const struct source_part *part = &reader->plan->parts[where->part];
    *record = (feedline_record){.shard = where->place.shard,
                                .number = where->place.number,
                                .reader = &reader->of_parts.items[where->part]};
    *slot = NULL;
    if (!part->source->scan)
        return FEEDLINE_OK;
    TRY(open_slot(reader, part, record->shard, slot, error));
    if (record->number >= (*slot)->shard->num_readable)
        return FAIL(error, FEEDLINE_BAD_RECORD, "%s; all that follows is lost, and counts as one record",
                    (*slot)->shard->damage);
    record->file = (*slot)->file;
    record->index = (*slot)->shard->index;
    record->index_size = (*slot)->shard->index_size;
    return FEEDLINE_OK;
}

/* The buffer changes only here, between records, so what `record_read` returned stays valid. */
static feedline_status buffer_record(struct reader_slot *slot, const feedline_record *record,
                                     feedline_error *error)
{
    const struct source_part *part = slot->part;
    uint64_t offset, size;
    part->source->extent(part->state, record, &offset, &size);
    if (size > BUFFER_BYTES || is_buffered(slot, offset, size))
        return FEEDLINE_OK;
    if (size <= BUFFER_BYTES / 8 && reads_in_order(record->reader->shared, part)) {
        feedline_record last = *record;
        uint64_t last_offset, last_size;
        last.number = MIN(record->number + record->reader->shared->following, slot->shard->num_readable - 1);
        part->source->extent(part->state, &last, &last_offset, &last_size);
        if (last_offset + last_size > offset + size)
            size = MIN(last_offset + last_size - offset, BUFFER_BYTES);
    }
    uint64_t end = file_size(slot->file);
    return fill_buffer(slot, MIN(offset, end), MIN(size, end - MIN(offset, end)), error);
}

/* Threads take turns with the records that this makes huge. */
static feedline_status reserve_for(const struct record_reader *reader, uint64_t size, feedline_error *error)
{
    uint64_t needed = size * reader->plan->growth;
    if (needed >= ARENA_HUGE_BYTES && reader->reservation && !reservation_add(reader->reservation, needed))
        return FAIL(error, FEEDLINE_CANCELLED, "the split was cancelled");
    return FEEDLINE_OK;
}

static feedline_status read_table_rows(struct record_reader *reader, const feedline_rows *rows, uint64_t room,
                                       feedline_columns *columns, feedline_error *error)
{
    const struct source_part *part = rows->reader->part;
    /* Though the rows come from the cache, their files must be allowed and unchanged. */
    for (size_t i = 0; i < rows->count; i++) {
        size_t file = table_file_of(part->table, rows->places[i].shard);
        if (!is_touched(reader, part, file))
            TRY(open_slot(reader, part, file, &(struct reader_slot *){NULL}, error));
    }
    return table_read(part->table, rows, room, columns, error);
}

feedline_status record_reader_read_rows(struct record_reader *reader, const feedline_rows *rows,
                                        feedline_columns *columns, feedline_error *error)
{
    const struct source_part *part = rows->reader->part;
    if (!part->table)
        return part->source->read_rows(part->state, rows, columns, error);
    /* Larger rows are left to be read one by one, with a reservation. */
    return read_table_rows(reader, rows, ARENA_HUGE_BYTES / MAX(reader->plan->growth, 1), columns, error);
}

static feedline_status read_from_table(struct record_reader *reader, const struct located *where,
                                       feedline_sample *sample, feedline_error *error)
{
    feedline_rows rows = {.count = 1,
                          .places = &where->place,
                          .reader = &reader->of_parts.items[where->part],
                          .shuffle = where->shuffle,
                          .offset = where->offset};
    feedline_columns columns = {.rows = 1, .arena = sample->arena};
    TRY(read_table_rows(reader, &rows, UINT64_MAX, &columns, error));
    columns_to_sample(&columns, 0, sample);
    return reserve_for(reader, columns_size(&columns), error);
}

feedline_status rows_next_run(const feedline_rows *rows, size_t at, feedline_record *record, size_t *count,
                              feedline_error *error)
{
    struct record_reader *reader = rows->reader->shared;
    const struct record_place *first = &rows->places[at];
    struct located where = {.part = (uint32_t)(rows->reader - reader->of_parts.items), .place = *first};
    struct reader_slot *slot;
    TRY(make_record(reader, &where, record, &slot, error));
    size_t most = slot ? MIN(rows->count - at, slot->shard->num_readable - first->number) : rows->count - at;
    for (*count = 1; *count < most && first[*count].shard == first->shard &&
                     first[*count].number == first->number + *count;)
        ++*count;
    return FEEDLINE_OK;
}

bool rows_want_field(const feedline_rows *rows, const char *name)
{
    return part_uses_field(rows->reader->shared->plan, rows->reader->part, name);
}

feedline_status record_reader_read(struct record_reader *reader, const struct located *where,
                                   uint64_t following, feedline_sample *sample, feedline_error *error)
{
    const struct source_part *part = &reader->plan->parts[where->part];
    if (part->table)
        return read_from_table(reader, where, sample, error);
    reader->following = following / reader->plan->num_parts;
    feedline_record record;
    struct reader_slot *slot;
    TRY(make_record(reader, where, &record, &slot, error));
    if (slot && part->source->extent)
        TRY(buffer_record(slot, &record, error));
    return part->source->read(part->state, &record, sample, error);
}

feedline_status record_read(const feedline_record *record, uint64_t offset, size_t size, const void **data,
                            feedline_error *error)
{
    struct record_reader *reader = record->reader->shared;
    struct reader_slot *slot;
    TRY(open_slot(reader, record->reader->part, record->shard, &slot, error));
    if (is_buffered(slot, offset, size)) {
        const uint8_t *buffered = slot->buffer + (offset - slot->buffered_offset);
        *data = reader->samples_linger ? arena_copy(reader->arena, buffered, size) : buffered;
        return FEEDLINE_OK;
    }
    if (size > LIMIT_RECORD_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "it has %zu bytes, and the limit for a record is %" PRIu64,
                    size, LIMIT_RECORD_BYTES);
    TRY(reserve_for(reader, size, error));
    void *into = arena_alloc(reader->arena, size);
    *data = into;
    return file_read(slot->file, offset, size, into, error);
}

feedline_status record_read_file(const feedline_record *record, size_t file, uint64_t offset, size_t size,
                                 void *into, feedline_error *error)
{
    struct record_reader *reader = record->reader->shared;
    struct reader_slot *slot;
    TRY(open_slot(reader, record->reader->part, file, &slot, error));
    if (!is_buffered(slot, offset, size)) {
        /* With more files than slots, buffers would only push one another out. */
        bool keeps_slot =
            slot->part->listing.files.count <= reader->num_slots || files_are_shards(slot->part);
        uint64_t left = file_size(slot->file) - MIN(offset, file_size(slot->file));
        if (size > SMALL_READ_BYTES || size >= left || !keeps_slot || !reads_in_order(reader, slot->part))
            return file_read(slot->file, offset, size, into, error);
        /* What lies past the split would be downloaded again for the next. */
        if (file_is_remote(&slot->part->listing.files.items[file]))
            left = MIN(left, (reader->following + 1) * size);
        TRY(fill_buffer(slot, offset, MIN(left, BUFFER_BYTES / 4), error));
    }
    memcpy(into, slot->buffer + (offset - slot->buffered_offset), size);
    return FEEDLINE_OK;
}

feedline_status record_open_file(const feedline_record *record, size_t file, feedline_file **opened,
                                 feedline_error *error)
{
    struct reader_slot *slot;
    TRY(open_slot(record->reader->shared, record->reader->part, file, &slot, error));
    *opened = slot->file;
    return FEEDLINE_OK;
}

bool record_leaves_unread(const feedline_record *record, uint64_t size)
{
    return size > LARGEST_WHOLE_BYTES && record->reader->shared->plan->reads_parts;
}

void record_prefetch_file(const feedline_record *record, size_t file, uint64_t offset, uint64_t size)
{
    struct reader_slot *slot;
    feedline_error again_at_the_read;
    if (open_slot(record->reader->shared, record->reader->part, file, &slot, &again_at_the_read) ==
            FEEDLINE_OK &&
        !is_buffered(slot, offset, size))
        file_prefetch(slot->file, offset, size);
}

void record_reader_prefetch(struct record_reader *reader, const struct located *where)
{
    const struct source_part *part = &reader->plan->parts[where->part];
    feedline_record record;
    struct reader_slot *slot;
    feedline_error again_at_the_read;
    if (make_record(reader, where, &record, &slot, &again_at_the_read) != FEEDLINE_OK)
        return;
    if (slot && part->source->extent) {
        uint64_t offset, size;
        part->source->extent(part->state, &record, &offset, &size);
        if (!is_buffered(slot, offset, size))
            file_prefetch(slot->file, offset, size);
    } else if (part->source->prefetch) {
        part->source->prefetch(part->state, &record);
    }
}

void record_reader_describe(struct record_reader *reader, const struct located *where, char *text,
                            size_t size)
{
    const struct source_part *part = &reader->plan->parts[where->part];
    char own[2048];
    snprintf(own, sizeof own, "record %" PRIu64, where->place.number);
    feedline_record record;
    struct reader_slot *slot;
    feedline_error ignored;
    if (part->source->describe && make_record(reader, where, &record, &slot, &ignored) == FEEDLINE_OK)
        part->source->describe(part->state, &record, own, sizeof own);
    if (part->source->scan)
        snprintf(text, size, "%s, %s", listing_path(&part->listing, where->place.shard), own);
    else
        snprintf(text, size, "%s", own);
}

void record_reader_abandon(struct record_reader *reader)
{
    for (size_t i = 0; i < reader->num_slots; i++)
        empty_slot(&reader->slots[i]);
    reader->touched.count = 0;
}

feedline_status record_reader_end(struct record_reader *reader, feedline_error *error)
{
    size_t count = reader->touched.count;
    record_reader_abandon(reader);
    for (size_t i = 0; i < count; i++) {
        const struct touched_file *file = &reader->touched.items[i];
        TRY(file_check_identity(reader->plan->options.storage, file->info, file->identity, error));
    }
    return FEEDLINE_OK;
}

void record_reader_free(struct record_reader *reader)
{
    for (size_t i = 0; i < READER_MOST_SLOTS; i++)
        free(reader->slots[i].buffer);
    VEC_FREE(&reader->of_parts);
    VEC_FREE(&reader->touched);
    VEC_FREE(&reader->touched_bits);
}
