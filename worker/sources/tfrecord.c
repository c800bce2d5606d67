/* `tfrecord`: each record's payload, with both of its checksums verified. */
#include "worker/builtins.h"
#include "worker/engine/listing.h"
#include "worker/engine/sample.h"
#include "worker/engine/setup.h"
#include "worker/sources/damaged_index.h"
#include "worker/sources/offsets.h"
#include "worker/sources/tfrecord_frames.h"

static feedline_status tfrecord_create(feedline_setup *setup, void **state, feedline_error *error)
{
    setup_declare_scalar(setup, "record", FEEDLINE_BYTES);
    *state = json_object_get(setup->settings, "files");
    return FEEDLINE_OK;
}

static feedline_status tfrecord_list(void *patterns, feedline_listing *listing, feedline_error *error)
{
    return listing_add_patterns(listing, patterns, error);
}

static const char *tfrecord_scan_key(void *state)
{
    return "1";
}

static feedline_status tfrecord_read(void *state, const feedline_record *record, feedline_sample *sample,
                                     feedline_error *error)
{
    uint64_t offset, size;
    if (!offsets_find(record, &offset, &size))
        return damaged_index(error);
    const void *frame;
    TRY(record_read(record, offset, tfrecord_bytes_to_check(size), &frame, error));
    TRY(tfrecord_check(frame, offset, size, error));
    sample_add(sample, "record", FEEDLINE_BYTES, (const uint8_t *)frame + TFRECORD_HEADER_BYTES,
               size - TFRECORD_FRAMING_BYTES);
    return FEEDLINE_OK;
}

const feedline_source tfrecord_source = {
    .size = sizeof tfrecord_source,
    .name = "tfrecord",
    .create = tfrecord_create,
    .list = tfrecord_list,
    .scan = tfrecord_scan,
    .scan_key = tfrecord_scan_key,
    .extent = offsets_extent,
    .read = tfrecord_read,
};
