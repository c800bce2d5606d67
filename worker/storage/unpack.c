#include "worker/storage/unpack.h"

#include <archive.h>
#include <inttypes.h>
#include <zlib.h>

#include "common/limits.h"
#include "worker/sources/tfrecord_frames.h"

enum { HEAD_BYTES = 12, INPUT_BYTES = 256 * KIB, OUTPUT_BYTES = 1 * MIB, GZIP_WRAPPER = 16 };

static const char *const packing_names[NUM_PACKINGS] = {"plain", "gzip", "zlib", "zstd", "xz"};

struct unpacker {
    feedline_file *stored;
    enum packing packing;
    unpack_sink *sink;
    void *context;
    feedline_error *error;

    uint64_t consumed, produced;
    feedline_status input_status;
    uint8_t input[INPUT_BYTES], output[OUTPUT_BYTES];
};

/* Returns how many bytes `input` now holds: 0 at the end, and -1 on failure. */
static ssize_t read_input(struct unpacker *unpacker)
{
    size_t size = MIN(INPUT_BYTES, file_size(unpacker->stored) - unpacker->consumed);
    unpacker->input_status =
        file_read(unpacker->stored, unpacker->consumed, size, unpacker->input, unpacker->error);
    unpacker->consumed += size;
    return unpacker->input_status == FEEDLINE_OK ? (ssize_t)size : -1;
}

static feedline_status emit(struct unpacker *unpacker, size_t size)
{
    const char *path = file_path(unpacker->stored);
    TRY(storage_go_on(unpacker->stored->storage, unpacker->error));
    if ((unpacker->produced += size) > LIMIT_UNPACKED_BYTES)
        return FAIL(unpacker->error, FEEDLINE_FAILED, "%s unpacks to more than the limit of %" PRIu64 " GiB",
                    path, LIMIT_UNPACKED_BYTES / GIB);
    TRY_IN(unpacker->sink(unpacker->context, unpacker->output, size, unpacker->error), unpacker->error,
           "unpacking %s", path);
    return FEEDLINE_OK;
}

static feedline_status fail(struct unpacker *unpacker, const char *detail)
{
    TRY(unpacker->input_status);
    return FAIL(unpacker->error, FEEDLINE_FAILED, "%s: the %s data is cut off or damaged: %s",
                file_path(unpacker->stored), packing_names[unpacker->packing], detail ? detail : "bad data");
}

/* ---- gzip and zlib ---- */

/* libarchive reads gzip too, but checks no CRC and stops silently at a bad member. */
static feedline_status inflate_members(struct unpacker *unpacker, z_stream *stream)
{
    for (bool inside_member = true;;) {
        if (stream->avail_in == 0) {
            ssize_t size = read_input(unpacker);
            if (size < 0 || (size == 0 && inside_member))
                return fail(unpacker, "it ends early");
            if (size == 0)
                return emit(unpacker, OUTPUT_BYTES - stream->avail_out);
            stream->next_in = unpacker->input;
            stream->avail_in = (uInt)size;
        }
        /* Tapes and some archivers pad with zeros, which gzip itself ignores. */
        if (!inside_member && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
            continue;
        }
        if (stream->avail_out == 0) {
            TRY(emit(unpacker, OUTPUT_BYTES));
            stream->next_out = unpacker->output;
            stream->avail_out = OUTPUT_BYTES;
        }
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END)
            return fail(unpacker, stream->msg);
        inside_member = result != Z_STREAM_END;
        if (!inside_member)
            inflateReset(stream);
    }
}

static feedline_status unpack_with_zlib(struct unpacker *unpacker)
{
    z_stream stream = {.next_out = unpacker->output, .avail_out = OUTPUT_BYTES};
    if (inflateInit2(&stream, MAX_WBITS + (unpacker->packing == PACKING_GZIP ? GZIP_WRAPPER : 0)) != Z_OK)
        return fail(unpacker, stream.msg);
    feedline_status status = inflate_members(unpacker, &stream);
    inflateEnd(&stream);
    return status;
}

/* ---- zstd and xz ---- */

static la_ssize_t feed_archive(struct archive *archive, void *context, const void **data)
{
    struct unpacker *unpacker = context;
    *data = unpacker->input;
    return read_input(unpacker);
}

static feedline_status drain_archive(struct unpacker *unpacker, struct archive *archive)
{
    struct archive_entry *entry;
    int result = archive_read_open(archive, unpacker, NULL, feed_archive, NULL);
    if (result == ARCHIVE_OK && archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE)
        return fail(unpacker, "it ends early");
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(archive, &entry);
    if (result != ARCHIVE_OK)
        return result == ARCHIVE_EOF ? FEEDLINE_OK : fail(unpacker, archive_error_string(archive));

    for (la_ssize_t size; (size = archive_read_data(archive, unpacker->output, OUTPUT_BYTES)) != 0;)
        TRY(size < 0 ? fail(unpacker, archive_error_string(archive)) : emit(unpacker, (size_t)size));
    return FEEDLINE_OK;
}

static feedline_status unpack_with_libarchive(struct unpacker *unpacker)
{
    struct archive *archive = archive_read_new();
    if (unpacker->packing == PACKING_ZSTD)
        archive_read_support_filter_zstd(archive);
    else
        archive_read_support_filter_xz(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    feedline_status status = drain_archive(unpacker, archive);
    archive_read_free(archive);
    return status;
}

feedline_status unpack(feedline_file *stored, enum packing packing, unpack_sink *sink, void *context,
                       feedline_error *error)
{
    AUTO(free_pointer) struct unpacker *unpacker = xmalloc(sizeof *unpacker);
    memset(unpacker, 0, offsetof(struct unpacker, input));
    unpacker->stored = stored;
    unpacker->packing = packing;
    unpacker->sink = sink;
    unpacker->context = context;
    unpacker->error = error;
    return packing == PACKING_GZIP || packing == PACKING_ZLIB ? unpack_with_zlib(unpacker)
                                                              : unpack_with_libarchive(unpacker);
}

/* ---- Recognising ---- */

struct head {
    uint8_t bytes[HEAD_BYTES];
    size_t size;
};

#define HAS_AT(head, offset, magic)                  \
    ((head)->size >= (offset) + sizeof(magic) - 1 && \
     memcmp((head)->bytes + (offset), magic, sizeof(magic) - 1) == 0)

/* A TFRecord starts with a length, which can spell any magic number; but the length's own CRC follows. */
static bool is_tfrecord(const struct head *head)
{
    uint32_t stored;
    if (head->size < sizeof(uint64_t) + sizeof stored)
        return false;
    memcpy(&stored, head->bytes + sizeof(uint64_t), sizeof stored);
    return stored == tfrecord_checksum(head->bytes, sizeof(uint64_t));
}

static bool has_zlib_header(const struct head *head)
{
    const uint8_t *bytes = head->bytes;
    return head->size >= 2 && (bytes[0] & 0x8F) == Z_DEFLATED && !(bytes[1] & 0x20) &&
           (bytes[0] << 8 | bytes[1]) % 31 == 0;
}

static feedline_status discard(void *context, const void *data, size_t size, feedline_error *error)
{
    return FEEDLINE_OK;
}

/* zlib's header is two bytes, which "x^", "HK" and many a token also spell. Only unpacking a file up to its
 * checksum proves that it is zlib. */
static feedline_status try_zlib(feedline_file *stored, enum packing *packing, feedline_error *error)
{
    feedline_status status = unpack(stored, PACKING_ZLIB, discard, NULL, error);
    *packing = status == FEEDLINE_OK ? PACKING_ZLIB : PACKING_NONE;
    return status == FEEDLINE_FAILED ? FEEDLINE_OK : status;
}

feedline_status unpack_recognise(feedline_file *stored, bool of_tfrecords, enum packing *packing,
                                 feedline_error *error)
{
    struct head head = {.size = MIN(HEAD_BYTES, file_size(stored))};
    TRY(file_read(stored, 0, head.size, head.bytes, error));
    bool skippable_zstd_frame = (head.bytes[0] & 0xF0) == 0x50 && HAS_AT(&head, 1, "\x2A\x4D\x18");

    *packing = PACKING_NONE;
    if (is_tfrecord(&head))
        return FEEDLINE_OK;
    if (HAS_AT(&head, 0, "\x1F\x8B\x08"))
        *packing = PACKING_GZIP;
    else if (HAS_AT(&head, 0, "\x28\xB5\x2F\xFD") || skippable_zstd_frame)
        *packing = PACKING_ZSTD;
    else if (HAS_AT(&head, 0, "\xFD\x37zXZ\0"))
        *packing = PACKING_XZ;
    else if (has_zlib_header(&head) && of_tfrecords)
        *packing = PACKING_ZLIB;
    else if (has_zlib_header(&head))
        return try_zlib(stored, packing, error);
    return FEEDLINE_OK;
}
