#include "worker/media/container/container.h"

#include "common/base/limits.h"
#include "worker/media/byte_order.h"
#include "worker/media/container/matroska.h"

enum { HEAD_BYTES = 16 };

/* Some bytes of the file, with zeros past its end. */
struct head {
    uint8_t bytes[HEAD_BYTES];
};

static struct head head_at(struct media_file *file, uint64_t offset)
{
    struct head head = {0};
    media_file_read_at(file, offset, sizeof head.bytes, head.bytes);
    return head;
}

static bool has(const struct head *head, size_t at, const char *text)
{
    return memcmp(head->bytes + at, text, strlen(text)) == 0;
}

feedline_status container_cut_off(const struct media_file *file, uint64_t expected, feedline_error *error)
{
    return FAIL(error, FEEDLINE_BAD_RECORD,
                "the file is cut off: it has %" PRIu64 " bytes, and should have at least %" PRIu64,
                file->skipped + file->size, file->skipped + expected);
}

static feedline_status check_reaches(const struct media_file *file, uint64_t offset, uint64_t size,
                                     feedline_error *error)
{
    uint64_t end = offset + MIN(size, (uint64_t)INT64_MAX);
    return end > file->size ? container_cut_off(file, end, error) : FEEDLINE_OK;
}

/* A program that writes to a pipe cannot go back for the size, and leaves one just short of 2 or 4 GiB. */
static bool is_placeholder(uint64_t size)
{
    return size == UINT32_MAX || (size >= 0x7F000000 && size <= 0x80000000);
}

/* WAV and AIFF. */
static feedline_status check_chunks(struct media_file *file, feedline_error *error)
{
    struct head first = head_at(file, 0);
    bool is_big_endian = has(&first, 0, "RIFX") || has(&first, 0, "FORM");
    uint64_t wide_size = 0;
    for (uint64_t at = 12;;) {
        TRY(check_reaches(file, at, 8, error));
        struct head chunk = head_at(file, at);
        uint64_t size = (is_big_endian ? big_endian : little_endian)(chunk.bytes + 4, 4);
        if (has(&chunk, 0, "data") || has(&chunk, 0, "SSND"))
            return check_reaches(file, at + 8, is_placeholder(size) ? wide_size : size, error);
        if (has(&chunk, 0, "ds64"))
            wide_size = little_endian(head_at(file, at + 16).bytes, 8);
        if (chunk.bytes[0] < ' ') /* no chunk's name: libsndfile may yet make sense of it */
            return FEEDLINE_OK;
        at += 8 + size + size % 2;
    }
}

/* A last page that is whole is enough. Some recorders never mark it as the last. */
static feedline_status check_ogg(struct media_file *file, feedline_error *error)
{
    enum { HEADER = 27, SERIAL = 14, LARGEST_PAGE = HEADER + 255 + 255 * 255, FLAGS = 5, IS_LAST = 4 };
    size_t size = MIN(file->size, LARGEST_PAGE);
    AUTO(free_pointer) uint8_t *tail = xcalloc(size + HEADER + 255, 1);
    media_file_read_at(file, file->size - size, size, tail);
    const uint8_t *page = NULL;
    for (size_t at = size; at-- > 0 && !page;)
        page = memcmp(tail + at, "OggS", 5) == 0 ? tail + at : NULL; /* its version is 0 */
    if (!page)
        return FAIL(error, FEEDLINE_BAD_RECORD, "the file is damaged: it does not end with an Ogg page");

    uint64_t end = file->size - size + (uint64_t)(page - tail) + HEADER + page[HEADER - 1];
    for (size_t i = 0; i < page[HEADER - 1]; i++)
        end += page[HEADER + i];
    bool begins_another = end < file->size && !(page[FLAGS] & IS_LAST);
    TRY(check_reaches(file, end, begins_another ? HEADER : 0, error));
    if (memcmp(page + SERIAL, head_at(file, SERIAL).bytes, 4) != 0)
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "the Ogg file has several streams; save each in a file of its own");
    return FEEDLINE_OK;
}

/* Cameras append data of their own, so only the boxes that hold the recording count. */
static feedline_status check_mp4(struct media_file *file, feedline_error *error)
{
    for (uint64_t at = 0, size; at < file->size; at += MIN(size, file->size)) {
        struct head box = head_at(file, at);
        size = big_endian(box.bytes, 4);
        size = size == 1 ? big_endian(box.bytes + 8, 8) : size;
        if (size < 8)
            break;
        if (has(&box, 4, "moov") || has(&box, 4, "moof") || has(&box, 4, "mdat"))
            TRY(check_reaches(file, at, size, error));
    }
    return FEEDLINE_OK;
}

static feedline_status check_matroska(struct media_file *file, feedline_error *error)
{
    return check_reaches(file, 0, matroska_size(file), error);
}

static const struct {
    const char *name;
    feedline_status (*check_whole)(struct media_file *file, feedline_error *error); /* or its decoder does */
} containers[] = {
    [CONTAINER_WAV] = {.name = "WAV", .check_whole = check_chunks},
    [CONTAINER_AIFF] = {.name = "AIFF", .check_whole = check_chunks},
    [CONTAINER_FLAC] = {.name = "FLAC"},
    [CONTAINER_OGG] = {.name = "Ogg", .check_whole = check_ogg},
    [CONTAINER_MP3] = {.name = "MP3"},
    [CONTAINER_MP4] = {.name = "MP4", .check_whole = check_mp4},
    [CONTAINER_MATROSKA] = {.name = "Matroska or WebM", .check_whole = check_matroska},
};

static const struct signature {
    size_t at;
    const char *text;
    enum container container;
    const char *refused; /* instead, what it is */
} signatures[] = {
    {.at = 8, .text = "WAVE", .container = CONTAINER_WAV},
    {.at = 8, .text = "AIFF", .container = CONTAINER_AIFF},
    {.at = 8, .text = "AIFC", .container = CONTAINER_AIFF},
    {.text = "fLaC", .container = CONTAINER_FLAC},
    {.text = "OggS", .container = CONTAINER_OGG},
    {.text = "\x1A\x45\xDF\xA3", .container = CONTAINER_MATROSKA},
    {.at = 4, .text = "ftyp", .container = CONTAINER_MP4},
    {.at = 4, .text = "moov", .container = CONTAINER_MP4},
    {.at = 4, .text = "mdat", .container = CONTAINER_MP4},
    {.at = 4, .text = "wide", .container = CONTAINER_MP4},
    {.at = 8, .text = "AVI ", .refused = "AVI"},
    {.text = "FLV\x01", .refused = "Flash video"},
    {.text = "GIF8", .refused = "GIF"},
    {.text = "\x30\x26\xB2\x75", .refused = "Windows Media"},
    {.text = "\xFF\xF1", .refused = "bare AAC"},
    {.text = "\xFF\xF9", .refused = "bare AAC"},
    {.text = "NIST_1A", .refused = "NIST SPHERE"},
    {.text = "#EXTM3U", .refused = "a playlist"},
    {.text = "ffconcat", .refused = "a playlist"},
    {.text = "version https:", .refused = "a Git LFS pointer"},
};

static void skip_tags(struct media_file *file)
{
    enum { HEADER = 10, FLAGS = 5, HAS_FOOTER = 0x10 };
    for (struct head tag = head_at(file, 0); has(&tag, 0, "ID3"); tag = head_at(file, 0)) {
        uint64_t size = 0;
        for (size_t i = FLAGS + 1; i < HEADER; i++)
            size = size << 7 | (tag.bytes[i] & 0x7F);
        media_file_skip(file, HEADER + size + (tag.bytes[FLAGS] & HAS_FOOTER ? HEADER : 0));
    }
}

/* Taggers may leave padding between their tag and the first frame. */
static bool is_mp3(const struct media_file *file, const struct head *head)
{
    return file->skipped || (head->bytes[0] == 0xFF && head->bytes[1] >= 0xE0 && head->bytes[1] & 6);
}

feedline_status container_recognise(struct media_file *file, enum container *container, feedline_error *error)
{
    if (!file->size)
        return FAIL(error, FEEDLINE_BAD_RECORD, "the file is empty");
    skip_tags(file);
    struct head head = head_at(file, 0);
    const struct signature *found = NULL;
    for (size_t i = 0; i < COUNT_OF(signatures) && !found; i++)
        found = has(&head, signatures[i].at, signatures[i].text) ? &signatures[i] : NULL;
    if (found ? found->refused != NULL : !is_mp3(file, &head)) {
        error_set(error, FEEDLINE_BAD_RECORD, "the file is %s",
                  found ? found->refused : "of no known format");
        error_hint(error, "Feedline reads WAV, AIFF, FLAC, Ogg, MP3, MP4, WebM and Matroska");
        return FEEDLINE_BAD_RECORD;
    }
    *container = found ? found->container : CONTAINER_MP3;
    return containers[*container].check_whole ? containers[*container].check_whole(file, error) : FEEDLINE_OK;
}

const char *container_name(enum container container)
{
    return containers[container].name;
}
