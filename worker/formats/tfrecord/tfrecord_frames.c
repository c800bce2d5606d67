#include "worker/formats/tfrecord/tfrecord_frames.h"

#include <inttypes.h>
#include <isa-l/crc.h>

#include "common/base/limits.h"
#include "worker/formats/scan/offsets.h"
#include "worker/formats/scan/omissions.h"
#include "worker/formats/scan/scan_buffer.h"
#include "worker/formats/scan/wrong_format.h"
#include "worker/storage/file.h"
#include "worker/storage/index.h"

/* How far to look for a first sound header before deciding that the file is something else. */
#define FIRST_HEADER_WITHIN (64 * MIB)

static uint32_t crc_extend(uint32_t crc, const void *data, size_t size)
{
    return crc32_iscsi((unsigned char *)data, (int)size, crc);
}

static uint32_t crc_mask(uint32_t running)
{
    uint32_t crc = ~running;
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}

uint32_t tfrecord_checksum(const void *data, size_t size)
{
    return crc_mask(crc_extend(UINT32_MAX, data, size));
}

static uint32_t checksum_at(const uint8_t *bytes)
{
    uint32_t checksum;
    memcpy(&checksum, bytes, sizeof checksum);
    return checksum;
}

static bool header_is_sound(const uint8_t *header)
{
    return tfrecord_checksum(header, sizeof(uint64_t)) == checksum_at(header + sizeof(uint64_t));
}

bool tfrecord_begins_soundly(const uint8_t *bytes, size_t size)
{
    return size >= TFRECORD_HEADER_BYTES && header_is_sound(bytes);
}

static uint64_t length_at(const uint8_t *header)
{
    uint64_t length;
    memcpy(&length, header, sizeof length);
    return length;
}

/* Whether a whole frame begins here, `room` bytes (no fewer than an empty frame's) before the file's end. */
static bool begins_frame(const uint8_t *header, uint64_t room)
{
    return length_at(header) <= room - TFRECORD_FRAMING_BYTES && header_is_sound(header);
}

static uint64_t frame_size_at(const uint8_t *header)
{
    return begins_frame(header, INT64_MAX) ? length_at(header) + TFRECORD_FRAMING_BYTES : 0;
}

static const struct frame_format frame_format = {.header_bytes = TFRECORD_HEADER_BYTES,
                                                 .alignment = 1,
                                                 .most_header_bytes = TFRECORD_HEADER_BYTES,
                                                 .frame_size = frame_size_at};

/* The first frame that begins in [from, before), or `before`. */
static feedline_status find_frame(struct scan_buffer *buffer, uint64_t from, uint64_t before, uint64_t *found,
                                  feedline_error *error)
{
    static const uint8_t zeros[TFRECORD_HEADER_BYTES];
    uint64_t end = file_size(buffer->file);
    *found = before;
    while (from < before && from + TFRECORD_FRAMING_BYTES <= end) {
        const uint8_t *bytes;
        size_t size;
        TRY(scan_buffer_at(buffer, from, TFRECORD_FRAMING_BYTES, &bytes, &size, error));
        for (; size >= TFRECORD_FRAMING_BYTES && from < before; bytes++, size--, from++) {
            /* Holes are the commonest damage, and at each of their bytes the length would fit. */
            if (memcmp(bytes, zeros, sizeof zeros) != 0 && begins_frame(bytes, end - from)) {
                *found = from;
                return FEEDLINE_OK;
            }
        }
    }
    return FEEDLINE_OK;
}

/* Whether [start, end), taken as one frame whatever its header says, ends with its payload's checksum. */
static feedline_status payload_is_sound(struct scan_buffer *buffer, uint64_t start, uint64_t end, bool *sound,
                                        feedline_error *error)
{
    const uint8_t *bytes;
    size_t size;
    uint32_t crc = UINT32_MAX;
    uint64_t stop = end - sizeof crc;
    for (uint64_t at = start + TFRECORD_HEADER_BYTES; at < stop; at += size) {
        TRY(scan_buffer_at(buffer, at, 1, &bytes, &size, error));
        size = MIN(size, stop - at);
        crc = crc_extend(crc, bytes, size);
    }
    TRY(scan_buffer_at(buffer, stop, sizeof crc, &bytes, &size, error));
    *sound = crc_mask(crc) == checksum_at(bytes);
    return FEEDLINE_OK;
}

/* Tells a TFRecord file whose first frame is damaged from a file of another kind. */
static feedline_status check_format(struct scan_buffer *buffer, feedline_error *error)
{
    uint64_t end = file_size(buffer->file), before = MIN(end, FIRST_HEADER_WITHIN), found;
    if (end >= TFRECORD_HEADER_BYTES) {
        const uint8_t *header;
        size_t size;
        TRY(scan_buffer_at(buffer, 0, TFRECORD_HEADER_BYTES, &header, &size, error));
        if (header_is_sound(header))
            return FEEDLINE_OK;
        TRY(wrong_format_refuse(header, size, error));
    }
    TRY(find_frame(buffer, 1, before, &found, error));
    bool recognised = found < before;
    if (!recognised && end == before && end > TFRECORD_FRAMING_BYTES)
        TRY(payload_is_sound(buffer, 0, end, &recognised, error));
    if (recognised)
        return FEEDLINE_OK;
    return FAIL(error, FEEDLINE_FAILED,
                "not a TFRecord file: there is no record header in its first %" PRIu64 " bytes", before);
}

/* The size of the frame at `offset`, or 0 if no whole frame begins there. */
static feedline_status measure_frame(struct scan_buffer *buffer, uint64_t offset, uint64_t room,
                                     uint64_t *frame_size, feedline_error *error)
{
    *frame_size = 0;
    if (room < TFRECORD_FRAMING_BYTES)
        return FEEDLINE_OK;
    const uint8_t *header;
    size_t size;
    TRY(scan_buffer_at(buffer, offset, TFRECORD_HEADER_BYTES, &header, &size, error));
    if (begins_frame(header, room))
        *frame_size = length_at(header) + TFRECORD_FRAMING_BYTES;
    return FEEDLINE_OK;
}

feedline_status tfrecord_scan(void *state, feedline_file *file, feedline_index *index, uint64_t *count,
                              feedline_error *error)
{
    AUTO(scan_buffer_free) struct scan_buffer buffer = {.file = file, .skim.format = &frame_format};
    AUTO(offsets_writer_free) struct offsets_writer offsets = {.index = index};
    uint64_t end = file_size(file);
    bool is_cut = index_is_damaged(index);
    struct omissions mended = {0};
    if (end && !(is_cut && end < TFRECORD_HEADER_BYTES))
        TRY(check_format(&buffer, error));

    for (uint64_t at = 0, previous = 0, frame_size; at < end;) {
        TRY(measure_frame(&buffer, at, end - at, &frame_size, error));
        if (frame_size) {
            offsets_add(&offsets, at);
            previous = at;
            at += frame_size;
            continue;
        }
        /* If the frame before is damaged too, the damage began there. It may have lost bytes, so that the
         * next sound frame lies inside the span that it claims. */
        bool begins_here = true;
        if (at > 0)
            TRY(payload_is_sound(&buffer, previous, at, &begins_here, error));
        uint64_t start = at;
        TRY(find_frame(&buffer, (begins_here ? at : previous) + 1, end, &at, error));
        if (!begins_here)
            continue;
        if (is_cut && at == end) {
            end = start; /* this tail is counted with what followed it */
            break;
        }
        offsets_add(&offsets, start);
        bool is_sound = false;
        if (at - start >= TFRECORD_FRAMING_BYTES && tfrecord_bytes_to_check(at - start) == at - start)
            TRY(payload_is_sound(&buffer, start, at, &is_sound, error));
        if (is_sound)
            omissions_add(&mended, "%" PRIu64, start);
    }
    if (mended.count)
        index_note(index,
                   "a damaged length comes before a sound payload in %" PRIu64 " record%s (at byte %s)",
                   mended.count, plural(mended.count), mended.names);
    *count = offsets_finish(&offsets, end);
    return FEEDLINE_OK;
}

bool tfrecord_header_fits(const uint8_t *header, uint64_t extent_size)
{
    return length_at(header) + TFRECORD_FRAMING_BYTES == extent_size && header_is_sound(header);
}

bool tfrecord_payload_is_sound(const uint8_t *bytes, uint64_t extent_size)
{
    if (extent_size < TFRECORD_FRAMING_BYTES || tfrecord_bytes_to_check(extent_size) < extent_size)
        return false;
    const uint8_t *payload = bytes + TFRECORD_HEADER_BYTES;
    uint64_t length = extent_size - TFRECORD_FRAMING_BYTES;
    return tfrecord_checksum(payload, length) == checksum_at(payload + length);
}

uint64_t tfrecord_count_lost(const uint8_t *bytes, uint64_t extent_size, uint64_t usual_size)
{
    if (extent_size < TFRECORD_FRAMING_BYTES || !usual_size)
        return 1;
    bool knows_first = header_is_sound(bytes);
    uint64_t unknown = extent_size;
    if (knows_first)
        unknown -= MIN(length_at(bytes), extent_size - TFRECORD_FRAMING_BYTES) + TFRECORD_FRAMING_BYTES;
    return MAX(knows_first + (unknown + usual_size / 2) / usual_size, 1);
}

size_t tfrecord_bytes_to_check(uint64_t extent_size)
{
    return extent_size > LIMIT_RECORD_BYTES + TFRECORD_FRAMING_BYTES ? TFRECORD_HEADER_BYTES : extent_size;
}

feedline_status tfrecord_check(const uint8_t *bytes, uint64_t offset, uint64_t extent_size,
                               feedline_error *error)
{
    if (extent_size < TFRECORD_HEADER_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "the record at byte %" PRIu64 " is cut off in its header",
                    offset);
    if (!header_is_sound(bytes))
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the length at byte %" PRIu64 " fails its checksum, which leaves %" PRIu64
                    " damaged bytes",
                    offset, extent_size);
    uint64_t length = length_at(bytes);
    if (extent_size < TFRECORD_FRAMING_BYTES || length > extent_size - TFRECORD_FRAMING_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the record at byte %" PRIu64 " is cut off: its length is %" PRIu64 ", and only %" PRIu64
                    " bytes follow",
                    offset, length, extent_size - TFRECORD_HEADER_BYTES);
    if (length > LIMIT_RECORD_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the record at byte %" PRIu64 " has %" PRIu64 " bytes; the limit is %" PRIu64, offset,
                    length, LIMIT_RECORD_BYTES);
    if (length != extent_size - TFRECORD_FRAMING_BYTES || !tfrecord_payload_is_sound(bytes, extent_size))
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the record at byte %" PRIu64 " fails its checksum, which leaves %" PRIu64
                    " damaged bytes",
                    offset, extent_size);
    return FEEDLINE_OK;
}
