/* Scans the input as a file and then, since a fuzzer cannot guess checksums, as a recipe for one. The file
 * and the index are in memory, in place of the worker's storage. */
#include "tests/fuzz/fuzz.h"
#include "worker/formats/scan/offsets.h"
#include "worker/formats/tfrecord/tfrecord_frames.h"
#include "worker/storage/file.h"
#include "worker/storage/index.h"

typedef VEC(uint8_t) byte_list;

struct feedline_file {
    const uint8_t *bytes;
    size_t size;
    uint64_t least_skip;
};

struct feedline_index {
    byte_list bytes;
};

const char *file_path(const feedline_file *file)
{
    return "input";
}

uint64_t file_size(const feedline_file *file)
{
    return file->size;
}

feedline_status file_read(feedline_file *file, uint64_t offset, size_t size, void *into,
                          feedline_error *error)
{
    REQUIRE(offset <= file->size && size <= file->size - offset);
    memcpy(into, file->bytes + offset, size);
    return FEEDLINE_OK;
}

uint64_t file_least_skip(const feedline_file *file, uint64_t offset)
{
    return file->least_skip;
}

void file_set_skipping(feedline_file *file, bool is_skipping)
{
}

void file_prefetch(feedline_file *file, uint64_t offset, uint64_t size)
{
}

void index_append(feedline_index *index, const void *data, size_t size)
{
    VEC_APPEND(&index->bytes, data, size);
}

void index_note(feedline_index *index, const char *format, ...)
{
}

bool index_is_damaged(const feedline_index *index)
{
    return false;
}

static void require_same_when_skimmed(feedline_file file, const feedline_index *wanted)
{
    file.least_skip = 0;
    AUTO(vec_cleanup) feedline_index index = {0};
    REQUIRE(tfrecord_scan(NULL, &file, &index, &(uint64_t){0}, &(feedline_error){0}) == FEEDLINE_OK);
    REQUIRE(index.bytes.count == wanted->bytes.count &&
            memcmp(index.bytes.items, wanted->bytes.items, index.bytes.count) == 0);
}

/* Requires that the extents cover the file exactly, and returns how many of them are sound. */
static size_t count_sound_records(const uint8_t *bytes, size_t size)
{
    feedline_file file = {.bytes = bytes, .size = size, .least_skip = UINT64_MAX};
    AUTO(vec_cleanup) feedline_index index = {0};
    feedline_error error;
    uint64_t count, end = 0;
    if (tfrecord_scan(NULL, &file, &index, &count, &error) != FEEDLINE_OK)
        return 0;
    require_same_when_skimmed(file, &index);
    size_t sound = 0;
    feedline_record record = {.file = &file, .index = index.bytes.items, .index_size = index.bytes.count};
    for (; record.number < count; record.number++) {
        uint64_t offset, extent;
        offsets_extent(NULL, &record, &offset, &extent);
        REQUIRE(offset == end && extent > 0 && extent <= size - offset);
        end += extent;
        AUTO(free_pointer) uint8_t *frame = xmemdup(bytes + offset, tfrecord_bytes_to_check(extent));
        REQUIRE(tfrecord_count_lost(frame, extent, 20) > 0);
        sound += tfrecord_check(frame, offset, extent, &error) == FEEDLINE_OK;
    }
    REQUIRE(end == size);
    return sound;
}

static void append_bytes(byte_list *file, const void *data, size_t size)
{
    VEC_APPEND(file, data, size);
}

static void append_checksummed(byte_list *file, const void *data, size_t size)
{
    uint32_t checksum = tfrecord_checksum(data, size);
    append_bytes(file, data, size);
    append_bytes(file, &checksum, sizeof checksum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    count_sound_records(data, size);

    /* Each step of the recipe is a byte that says what to write and how much of the input to use for it. */
    enum { FRAME, HEADER_ALONE, RAW_BYTES, CUT_BACK } step;
    AUTO(vec_cleanup) byte_list file = {0};
    size_t frames = 0, steps = 0;
    for (const uint8_t *end = data + size; data < end; steps++) {
        step = *data >> 6;
        uint64_t length = MIN(*data & 63, end - data - 1);
        data++;
        if (step == FRAME || step == HEADER_ALONE)
            append_checksummed(&file, &length, sizeof length);
        if (step == FRAME)
            append_checksummed(&file, data, length);
        else if (step == RAW_BYTES)
            VEC_APPEND(&file, data, length);
        else if (step == CUT_BACK)
            file.count -= MIN(file.count, length);
        frames += step == FRAME;
        data += length;
    }
    size_t sound = count_sound_records(file.items, file.count);
    REQUIRE(frames < steps || sound == frames);
    return 0;
}
