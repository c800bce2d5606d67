#include "worker/formats/scan/scan_buffer.h"

#include "common/base/limits.h"
#include "worker/storage/file.h"

/* A read costs about as much as copying 32 KiB. Storage keeps downloads ahead of a scan by itself. */
static size_t piece_size(uint64_t stride)
{
    return stride > 32 * KIB ? 4 * KIB : 256 * KIB;
}

static feedline_status fill(struct scan_buffer *buffer, uint64_t offset, size_t least, feedline_error *error)
{
    buffer->bytes.count = 0;
    buffer->start = offset;
    struct skimmed_range skimmed;
    TRY(skim_at(&buffer->skim, buffer->file, offset, &skimmed, error));
    if (skimmed.bytes && skimmed.size >= least) {
        VEC_APPEND(&buffer->bytes, skimmed.bytes, skimmed.size);
        return FEEDLINE_OK;
    }
    size_t piece =
        MIN(piece_size(offset - MIN(offset, buffer->last_asked)), file_size(buffer->file) - offset);
    VEC_RESERVE(&buffer->bytes, piece);
    TRY(file_read(buffer->file, offset, piece, buffer->bytes.items, error));
    buffer->bytes.count = piece;
    return FEEDLINE_OK;
}

feedline_status scan_buffer_at(struct scan_buffer *buffer, uint64_t offset, size_t least,
                               const uint8_t **data, size_t *size, feedline_error *error)
{
    if (offset < buffer->start || offset + least > buffer->start + buffer->bytes.count)
        TRY(fill(buffer, offset, least, error));
    buffer->last_asked = offset;
    *data = buffer->bytes.items + (offset - buffer->start);
    *size = buffer->bytes.count - (offset - buffer->start);
    return FEEDLINE_OK;
}

void scan_buffer_free(struct scan_buffer *buffer)
{
    VEC_FREE(&buffer->bytes);
    skim_free(&buffer->skim);
}
