/* `tar`: WebDataset shards. A sample is the members whose names agree up to the extension. */
#include <inttypes.h>

#include "common/base/limits.h"
#include "worker/builtins.h"
#include "worker/formats/scan/damaged_index.h"
#include "worker/formats/tar/tar_index.h"
#include "worker/step/listing.h"
#include "worker/step/stored_bytes.h"

#define KEY_FIELD "__key__"

/* The most bytes of headers and of other samples that are worth reading to save a request. */
#define LARGEST_GAP (32 * KIB)

static feedline_status tar_create(feedline_setup *setup, void **state, feedline_error *error)
{
    setup_open_fields(setup, FEEDLINE_BYTES);
    setup_declare_scalar(setup, KEY_FIELD, FEEDLINE_STRING);
    *state = SETTINGS(tar, setup);
    return FEEDLINE_OK;
}

static feedline_status tar_list(void *settings, feedline_listing *listing, feedline_error *error)
{
    return listing_add_patterns(listing, ((const struct tar_settings *)settings)->files, error);
}

static const char *tar_scan_key(void *state)
{
    return "2";
}

/* The span of all the members if they are neighbours, or else the largest of them. Those that are left unread
 * do not count. */
static void tar_extent(void *state, const feedline_record *record, uint64_t *offset, uint64_t *size)
{
    struct tar_sample members = tar_index_sample(record);
    struct tar_member member, largest = {0};
    uint64_t start = UINT64_MAX, end = 0, wanted = 0;
    while (tar_sample_next(&members, &member)) {
        if (record_leaves_unread(record, member.size))
            continue;
        start = MIN(start, member.offset);
        end = MAX(end, member.offset + member.size);
        wanted += member.size;
        if (member.size >= largest.size)
            largest = member;
    }
    bool neighbours = start <= end && end - start <= MIN(wanted + LARGEST_GAP, LIMIT_RECORD_BYTES);
    *offset = neighbours ? start : largest.offset;
    *size = neighbours ? end - start : largest.size;
}

static feedline_status check_member(const struct tar_member *member, feedline_error *error)
{
    switch (member->flaw) {
    case TAR_SOUND:
        break;
    case TAR_SPARSE:
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "its \"%s\" member is stored as a sparse file; make the archive without --sparse",
                    member->name);
    case TAR_BROKEN_LINK:
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "its \"%s\" member is a hard link to a file that is not in the archive", member->name);
    case TAR_TOO_LARGE:
        return FAIL(error, FEEDLINE_BAD_RECORD, "its \"%s\" member is over the limit of %" PRIu64 " bytes",
                    member->name, LIMIT_RECORD_BYTES);
    case TAR_DUPLICATE:
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "it has more than one \"%s\" member; give each sample in an archive a key of its own",
                    member->name);
    }
    if (strlen(member->name) > LIMIT_NAME_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "a member's extension is longer than the limit of %d bytes",
                    LIMIT_NAME_BYTES);
    if (text_equal(member->name, KEY_FIELD))
        return FAIL(error, FEEDLINE_BAD_RECORD, "a member's extension cannot be \"" KEY_FIELD "\"");
    return FEEDLINE_OK;
}

static feedline_status check_members(struct tar_sample members, feedline_error *error)
{
    struct tar_member member;
    uint64_t fields = 1, bytes = 0;
    for (; tar_sample_next(&members, &member); fields++) {
        TRY(check_member(&member, error));
        bytes += member.size;
    }
    if (fields > LIMIT_FIELDS)
        return FAIL(error, FEEDLINE_BAD_RECORD, "it has %" PRIu64 " fields; the limit is %d", fields,
                    LIMIT_FIELDS);
    if (bytes > LIMIT_RECORD_BYTES)
        return FAIL(error, FEEDLINE_BAD_RECORD, "it has %" PRIu64 " bytes; the limit is %" PRIu64, bytes,
                    LIMIT_RECORD_BYTES);
    return FEEDLINE_OK;
}

static feedline_status tar_read(void *state, const feedline_record *record, feedline_sample *sample,
                                feedline_error *error)
{
    struct tar_sample members = tar_index_sample(record);
    if (!members.key)
        return damaged_index(error);
    TRY(check_members(members, error));
    uint64_t start, size;
    tar_extent(state, record, &start, &size);
    const void *span;
    TRY(record_read(record, start, size, &span, error));

    /* Texts are copied, because the sample may outlive the shard's index. */
    sample_add(sample, KEY_FIELD, FEEDLINE_STRING, arena_text(sample->arena, members.key),
               strlen(members.key));
    for (struct tar_member member; tar_sample_next(&members, &member);) {
        const char *name = arena_text(sample->arena, member.name);
        if (record_leaves_unread(record, member.size)) {
            stored_bytes_add(sample, name, record, record->shard, member.offset, member.size);
            continue;
        }
        const void *data;
        if (member.offset >= start && member.offset + member.size <= start + size)
            data = (const char *)span + (member.offset - start);
        else
            TRY(record_read(record, member.offset, member.size, &data, error));
        sample_add(sample, name, FEEDLINE_BYTES, data, member.size);
    }
    return FEEDLINE_OK;
}

static void tar_describe(void *state, const feedline_record *record, char *text, size_t size)
{
    snprintf(text, size, "sample \"%s\"", tar_index_sample(record).key ?: "?");
}

const feedline_source tar_source = {
    .name = "tar",
    .create = tar_create,
    .list = tar_list,
    .scan = tar_index_scan,
    .scan_key = tar_scan_key,
    .extent = tar_extent,
    .read = tar_read,
    .describe = tar_describe,
};
