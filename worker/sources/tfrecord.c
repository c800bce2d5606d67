/* `tfrecord`: each record's payload, with both of its checksums verified. */
#include <inttypes.h>

#include "common/base/limits.h"
#include "worker/builtins.h"
#include "worker/formats/scan/damaged_index.h"
#include "worker/formats/scan/offsets.h"
#include "worker/formats/tfrecord/tfrecord_frames.h"
#include "worker/step/columns.h"
#include "worker/step/listing.h"
#include "worker/step/rows.h"

/* On average. Longer records gain nothing from being read together. */
#define LONGEST_GATHERED_BYTES (16 * KIB)

enum { NEIGHBOURS = 64 }; /* on each side of a damaged stretch, that tell the usual size of a record */

struct tfrecord {
    text_list patterns;
    bool skips_bad_records;
};

static feedline_status tfrecord_create(feedline_setup *setup, void **state, feedline_error *error)
{
    setup_declare_scalar(setup, "record", FEEDLINE_BYTES);
    struct tfrecord tfrecord = {.patterns = SETTINGS(tfrecord, setup)->files,
                                .skips_bad_records = setup->skips_bad_records};
    *state = arena_copy(setup->arena, &tfrecord, sizeof tfrecord);
    return FEEDLINE_OK;
}

static feedline_status tfrecord_list(void *state, feedline_listing *listing, feedline_error *error)
{
    return listing_add_patterns(listing, ((const struct tfrecord *)state)->patterns, error);
}

static const char *tfrecord_scan_key(void *state)
{
    return "2";
}

/* The mean of the neighbours that are sound, or 0. */
static uint64_t usual_size(const feedline_record *record)
{
    uint64_t total = 0, count = 0, offset, size;
    feedline_record other = *record;
    other.number -= MIN(other.number, NEIGHBOURS);
    for (; other.number <= record->number + NEIGHBOURS && offsets_find(&other, &offset, &size);
         other.number++) {
        uint8_t header[TFRECORD_HEADER_BYTES];
        feedline_error ignored;
        if (file_read(record->file, offset, sizeof header, header, &ignored) == FEEDLINE_OK &&
            tfrecord_header_fits(header, size)) {
            total += size;
            count++;
        }
        if (offset + size == file_size(record->file))
            break;
    }
    return count ? total / count : 0;
}

/* A damaged stretch has one position in the epoch, but counts as all the records that it held. */
static feedline_status count_lost(const feedline_record *record, const uint8_t *bytes, uint64_t size,
                                  feedline_sample *sample, feedline_error *error)
{
    if (size < TFRECORD_FRAMING_BYTES || tfrecord_header_fits(bytes, size) ||
        tfrecord_payload_is_sound(bytes, size))
        return FEEDLINE_BAD_RECORD;
    uint64_t lost = tfrecord_count_lost(bytes, size, usual_size(record));
    sample->more_lost = (uint32_t)MIN(lost - 1, UINT32_MAX);
    if (lost == 1)
        return FEEDLINE_BAD_RECORD;
    return FAIL(error, FEEDLINE_BAD_RECORD, "%s: about %" PRIu64 " records, to judge by their neighbours",
                error->message, lost);
}

static feedline_status tfrecord_read(void *state, const feedline_record *record, feedline_sample *sample,
                                     feedline_error *error)
{
    const struct tfrecord *tfrecord = state;
    uint64_t offset, size;
    if (!offsets_find(record, &offset, &size))
        return damaged_index(error);
    const void *frame;
    TRY(record_read(record, offset, tfrecord_bytes_to_check(size), &frame, error));
    if (tfrecord_check(frame, offset, size, error) != FEEDLINE_OK &&
        !(tfrecord->skips_bad_records && tfrecord_payload_is_sound(frame, size)))
        return count_lost(record, frame, size, sample, error);
    sample_add(sample, "record", FEEDLINE_BYTES, (const uint8_t *)frame + TFRECORD_HEADER_BYTES,
               size - TFRECORD_FRAMING_BYTES);
    return FEEDLINE_OK;
}

/* Neighbours in a file are read together. Gives each frame's bytes, and where its payload will begin once all
 * of those are end to end. */
static feedline_status read_frames(const feedline_rows *rows, struct arena *arena, uint8_t **frames,
                                   uint64_t *starts, bool *is_one_run, feedline_error *error)
{
    uint64_t *in_file = arena_alloc(arena, (rows->count + 1) * sizeof *in_file);
    uint64_t room = rows->count * LONGEST_GATHERED_BYTES;
    starts[0] = 0;
    for (size_t at = 0, count; at < rows->count;) {
        feedline_record record;
        TRY(rows_next_run(rows, at, &record, &count, error));
        *is_one_run = at == 0;
        for (size_t i = 0; i < count; i++, record.number++) {
            uint64_t size;
            if (!offsets_find(&record, &in_file[i], &size))
                return damaged_index(error);
            if (size > room || (at + i == 0 && size > LONGEST_GATHERED_BYTES))
                return FAIL(error, FEEDLINE_FAILED, "the records are too long to be read together");
            in_file[i + 1] = in_file[i] + size;
            room -= size;
        }
        uint8_t *run = arena_alloc(arena, in_file[count] - in_file[0]);
        TRY(file_read(record.file, in_file[0], in_file[count] - in_file[0], run, error));
        for (size_t i = 0; i < count; i++, at++) {
            uint64_t size = in_file[i + 1] - in_file[i];
            frames[at] = run + (in_file[i] - in_file[0]);
            TRY(tfrecord_check(frames[at], in_file[i], size, error));
            starts[at + 1] = starts[at] + size - TFRECORD_FRAMING_BYTES;
        }
    }
    return FEEDLINE_OK;
}

static feedline_status tfrecord_read_rows(void *state, const feedline_rows *rows, feedline_columns *columns,
                                          feedline_error *error)
{
    uint8_t **frames = (uint8_t **)arena_alloc(columns->arena, rows->count * sizeof *frames);
    uint64_t *starts = arena_alloc(columns->arena, (rows->count + 1) * sizeof *starts);
    bool is_one_run = false;
    TRY(read_frames(rows, columns->arena, frames, starts, &is_one_run, error));
    /* Within one run, the payloads can close up over their framing. */
    size_t size = starts[rows->count];
    uint8_t *bytes = is_one_run ? frames[0] : arena_alloc(columns->arena, size);
    for (size_t at = 0; at < rows->count; at++)
        memmove(bytes + starts[at], frames[at] + TFRECORD_HEADER_BYTES, starts[at + 1] - starts[at]);
    struct field_column *column = columns_add(columns, "record");
    column->row_items = 1;
    column->items = (feedline_tensor){.dtype = FEEDLINE_BYTES,
                                      .rank = 1,
                                      .data = bytes,
                                      .size = size,
                                      .offsets = starts,
                                      .shape = {(int64_t)rows->count}};
    return FEEDLINE_OK;
}

const feedline_source tfrecord_source = {
    .name = "tfrecord",
    .create = tfrecord_create,
    .list = tfrecord_list,
    .scan = tfrecord_scan,
    .scan_key = tfrecord_scan_key,
    .extent = offsets_extent,
    .read = tfrecord_read,
    .read_rows = tfrecord_read_rows,
};
