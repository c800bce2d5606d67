#include "worker/formats/tar/tar_members.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <locale.h>

#include "common/base/limits.h"
#include "worker/formats/scan/scan_buffer.h"
#include "worker/formats/scan/wrong_format.h"
#include "worker/formats/tar/tar_symlinks.h"
#include "worker/storage/file.h"
#include "worker/storage/index.h"

enum { BLOCK_BYTES = 512 };

struct hard_link {
    size_t member;
    const char *target;
};

struct archive_walk {
    struct archive *archive;
    struct scan_buffer buffer;
    uint64_t position;    /* of the next byte to give libarchive */
    uint64_t members_end; /* of the last entry so far, of any kind */
    struct tar_members *members;
    VEC(struct hard_link) links;
    bool has_symlinks;
    feedline_status read_status;
    feedline_error *error;
};

/* Only a guess, for skimming: libarchive has the last word. */
static uint64_t guess_entry_size(const uint8_t *header)
{
    enum { SIZE_AT = 124, SIZE_BYTES = 12, CHECKSUM_AT = 148, CHECKSUM_BYTES = 8 };
    char size[SIZE_BYTES + 1] = "", checksum[CHECKSUM_BYTES + 1] = "";
    memcpy(size, header + SIZE_AT, SIZE_BYTES);
    memcpy(checksum, header + CHECKSUM_AT, CHECKSUM_BYTES);
    uint64_t sum = 0;
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        sum += i - CHECKSUM_AT < CHECKSUM_BYTES ? ' ' : header[i];
    return sum == strtoull(checksum, NULL, 8) ? BLOCK_BYTES + roundup(strtoull(size, NULL, 8), BLOCK_BYTES)
                                              : 0;
}

static const struct frame_format entry_format = {.header_bytes = BLOCK_BYTES,
                                                 .alignment = BLOCK_BYTES,
                                                 .most_header_bytes = 6 * KIB,
                                                 .frame_size = guess_entry_size};

static la_ssize_t give_bytes(struct archive *archive, void *context, const void **data)
{
    struct archive_walk *walk = context;
    if (walk->position == file_size(walk->buffer.file))
        return 0;
    const uint8_t *bytes;
    size_t size;
    walk->read_status = scan_buffer_at(&walk->buffer, walk->position, 1, &bytes, &size, walk->error);
    if (walk->read_status != FEEDLINE_OK)
        return ARCHIVE_FATAL;
    *data = bytes;
    walk->position += size;
    return (la_ssize_t)size;
}

static la_int64_t skip_bytes(struct archive *archive, void *context, la_int64_t wanted)
{
    struct archive_walk *walk = context;
    uint64_t skipped = MIN((uint64_t)wanted, file_size(walk->buffer.file) - walk->position);
    walk->position += skipped;
    return (la_int64_t)skipped;
}

static uint64_t bytes_consumed(const struct archive_walk *walk)
{
    return (uint64_t)archive_filter_bytes(walk->archive, 0);
}

static feedline_status bad_first_header(struct archive_walk *walk)
{
    const uint8_t *start;
    size_t size;
    TRY(scan_buffer_at(&walk->buffer, 0, 1, &start, &size, walk->error));
    TRY(wrong_format_refuse(start, size, walk->error));
    return FAIL(walk->error, FEEDLINE_FAILED, "not a tar archive, or its first header is damaged or cut off");
}

static feedline_status bad_header(struct archive_walk *walk)
{
    TRY(walk->read_status);
    if (walk->members_end == 0)
        return bad_first_header(walk);
    const char *reason = archive_error_string(walk->archive);
    return FAIL(walk->error, FEEDLINE_FAILED, "the archive is damaged or cut off after byte %" PRIu64 " (%s)",
                walk->members_end, reason ? reason : "no header follows");
}

static feedline_status add_entry(struct archive_walk *walk, struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry), *target = archive_entry_hardlink(entry);
    if (!name)
        return bad_header(walk);
    uint64_t offset = bytes_consumed(walk), size = (uint64_t)archive_entry_size(entry);
    if (archive_read_data_skip(walk->archive) != ARCHIVE_OK) {
        TRY(walk->read_status);
        walk->members->cut_member = arena_text(&walk->members->names, name);
        return FAIL(walk->error, FEEDLINE_FAILED, "the archive is cut off at byte %" PRIu64 ", inside \"%s\"",
                    file_size(walk->buffer.file), name);
    }
    walk->members_end = bytes_consumed(walk);
    if (!target && archive_entry_filetype(entry) == AE_IFDIR)
        return FEEDLINE_OK;

    struct tar_members *members = walk->members;
    struct tar_member member = {.name = arena_text(&members->names, name), .offset = offset};
    if (!target && archive_entry_filetype(entry) != AE_IFREG) {
        member.has_no_bytes = true;
        if (archive_entry_symlink(entry))
            member.symlink = arena_text(&members->names, archive_entry_symlink(entry));
        walk->has_symlinks |= member.symlink != NULL;
    } else if (target && size == 0) {
        member.flaw = TAR_BROKEN_LINK;
        VEC_PUSH(&walk->links, (struct hard_link){members->list.count, arena_text(&members->names, target)});
    } else if (archive_entry_sparse_count(entry) > 0 || walk->members_end - offset < size) {
        member.flaw = TAR_SPARSE;
    } else if (size > LIMIT_RECORD_BYTES) {
        member.flaw = TAR_TOO_LARGE;
    } else {
        member.size = (uint32_t)size;
    }
    VEC_PUSH(&members->list, member);
    return FEEDLINE_OK;
}

/* libarchive takes the end of the file for the end of the archive, which would hide a cut between members. */
static feedline_status check_end_marker(struct archive_walk *walk)
{
    static const uint8_t marker[BLOCK_BYTES];
    uint64_t end = file_size(walk->buffer.file);
    if (end - walk->members_end >= BLOCK_BYTES) {
        const uint8_t *last;
        size_t size;
        walk->read_status =
            scan_buffer_at(&walk->buffer, end - BLOCK_BYTES, BLOCK_BYTES, &last, &size, walk->error);
        TRY(walk->read_status);
        if (memcmp(last, marker, BLOCK_BYTES) == 0)
            return FEEDLINE_OK;
    }
    return FAIL(walk->error, FEEDLINE_FAILED,
                "the archive is cut off at byte %" PRIu64 ": it has no end marker, so members may be missing",
                end);
}

static feedline_status walk_entries(struct archive_walk *walk)
{
    /* Reading on past an end marker keeps the members of archives that were joined with `cat`. */
    if (archive_read_support_format_tar(walk->archive) != ARCHIVE_OK ||
        archive_read_set_options(walk->archive, "tar:read_concatenated_archives") != ARCHIVE_OK ||
        archive_read_open2(walk->archive, walk, NULL, give_bytes, skip_bytes, NULL) != ARCHIVE_OK)
        return bad_header(walk);
    for (;;) {
        struct archive_entry *entry;
        int result = archive_read_next_header(walk->archive, &entry);
        if (result == ARCHIVE_EOF)
            return check_end_marker(walk);
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return bad_header(walk);
        TRY(add_entry(walk, entry));
    }
}

static int compare_name_then_place(const void *left, const void *right)
{
    const struct tar_member *a = *(struct tar_member *const *)left, *b = *(struct tar_member *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

/* A link means the last member of that name before it. */
static struct tar_member *find_target(struct tar_member *const *sorted, size_t count, const char *name,
                                      const struct tar_member *link)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(sorted[middle]->name, name);
        if (order < 0 || (order == 0 && sorted[middle] < link))
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && strcmp(sorted[low - 1]->name, name) == 0 ? sorted[low - 1] : NULL;
}

static void resolve_links(struct archive_walk *walk)
{
    struct tar_member *members = walk->members->list.items;
    size_t count = walk->members->list.count;
    AUTO(free_pointer) struct tar_member **sorted = xcalloc(count, sizeof(struct tar_member *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &members[i];
    qsort(sorted, count, sizeof(struct tar_member *), compare_name_then_place);
    VEC_EACH (link, &walk->links) {
        struct tar_member *member = &members[link->member];
        struct tar_member *target = find_target(sorted, count, link->target, member);
        if (target && !target->has_no_bytes)
            tar_member_link(member, target);
    }
}

/* After a fault in the archive itself. A bad first header more likely means a file of another kind. */
static feedline_status keep_what_is_whole(struct archive_walk *walk, feedline_index *index)
{
    struct tar_members *members = walk->members;
    TRY(walk->read_status);
    if (!walk->members_end && !members->cut_member && !index_is_damaged(index))
        return FEEDLINE_FAILED;
    index_damaged(index, walk->error->message);
    members->is_cut = true;
    return FEEDLINE_OK;
}

feedline_status tar_members_read(feedline_file *file, feedline_index *index, struct tar_members *members,
                                 feedline_error *error)
{
    if (file_size(file) == 0)
        return FEEDLINE_OK;
    /* libarchive converts and normalises PAX names to suit the locale. In the C locale it warns instead, and
     * gives the bytes as stored, so that every worker sees the same names. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), outer = uselocale(plain);
    struct archive_walk walk = {.archive = archive_read_new(),
                                .buffer = {.file = file, .skim.format = &entry_format},
                                .members = members,
                                .error = error};
    feedline_status status = walk_entries(&walk);
    if (status == FEEDLINE_FAILED)
        status = keep_what_is_whole(&walk, index);
    if (status == FEEDLINE_OK && walk.links.count > 0)
        resolve_links(&walk);
    if (status == FEEDLINE_OK && walk.has_symlinks)
        tar_symlinks_resolve(members);
    archive_read_free(walk.archive);
    scan_buffer_free(&walk.buffer);
    VEC_FREE(&walk.links);
    uselocale(outer);
    freelocale(plain);
    return status;
}

void tar_members_free(struct tar_members *members)
{
    VEC_FREE(&members->list);
    arena_free(&members->names);
}
