#include "worker/formats/text/line_cursor.h"

#include <inttypes.h>

#include "common/base/limits.h"
#include "worker/formats/scan/wrong_format.h"
#include "worker/storage/file.h"
#include "worker/storage/index.h"

enum { SEARCH_STEP = 512, START_BYTES = 64 * KIB, MOST_GATHERED_BYTES = 16 * MIB };

static bool unit_is(const struct encoding *encoding, struct text raw, size_t at, char ascii)
{
    if (at + encoding->width > raw.size)
        return false;
    size_t low = encoding->big_endian ? encoding->width - 1U : 0;
    for (size_t i = 0; i < encoding->width; i++)
        if (raw.data[at + i] != (i == low ? ascii : 0))
            return false;
    return true;
}

/* Where the first LF is, or CR if that ends lines; the size if there is none. */
static size_t find_break(const struct text_form *form, struct text raw)
{
    const struct encoding *encoding = &form->encoding;
    if (encoding->width > 1) {
        for (size_t at = 0; at < raw.size; at += encoding->width)
            if (unit_is(encoding, raw, at, '\n') || (form->cr_ends_lines && unit_is(encoding, raw, at, '\r')))
                return at;
        return raw.size;
    }
    /* In steps, or a file of CRs would be searched to its end for every line. */
    for (size_t at = 0; at < raw.size; at += SEARCH_STEP) {
        const char *from = raw.data + at;
        size_t size = MIN(raw.size - at, SEARCH_STEP);
        const char *lf = memchr(from, '\n', size);
        const char *cr = form->cr_ends_lines ? memchr(from, '\r', lf ? (size_t)(lf - from) : size) : NULL;
        if (cr || lf)
            return (size_t)((cr ?: lf) - raw.data);
    }
    return raw.size;
}

struct line line_first(const struct text_form *form, struct text raw)
{
    const struct encoding *encoding = &form->encoding;
    size_t at = find_break(form, raw), width = encoding->width;
    if (at == raw.size)
        return (struct line){raw, 0};
    if (at && unit_is(encoding, raw, at - width, '\r'))
        at -= width;
    bool is_crlf = unit_is(encoding, raw, at, '\r') && unit_is(encoding, raw, at + width, '\n');
    return (struct line){{raw.data, at}, is_crlf ? 2 * width : width};
}

static feedline_status piece_at(struct line_cursor *cursor, uint64_t offset, struct text *piece,
                                feedline_error *error)
{
    size_t least = MIN(file_size(cursor->buffer.file) - offset, 4 * KIB);
    return scan_buffer_at(&cursor->buffer, offset, least, (const uint8_t **)&piece->data, &piece->size,
                          error);
}

/* Moves `offset` on to where the first line ends: to the file's end if it has no break, or would be over the
 * limit. */
static feedline_status find_first_break(struct line_cursor *cursor, bool cr_ends_lines, uint64_t *offset,
                                        feedline_error *error)
{
    struct text_form form = {.encoding = cursor->form.encoding, .cr_ends_lines = cr_ends_lines};
    uint64_t end = file_size(cursor->buffer.file);
    while (*offset + form.encoding.width <= MIN(end, LIMIT_RECORD_BYTES)) {
        struct text piece;
        TRY(piece_at(cursor, *offset, &piece, error));
        piece.size -= piece.size % form.encoding.width;
        size_t at = find_break(&form, piece);
        *offset += at;
        if (at < piece.size)
            return FEEDLINE_OK;
    }
    *offset = end;
    return FEEDLINE_OK;
}

static feedline_status choose_breaks(struct line_cursor *cursor, feedline_index *index, feedline_error *error)
{
    uint64_t first = cursor->at.offset, end = file_size(cursor->buffer.file);
    TRY(find_first_break(cursor, true, &first, error));
    uint64_t lf = first;
    TRY(find_first_break(cursor, false, &lf, error));
    bool by_cr = cursor->form.cr_ends_lines = first < end && lf == end;
    size_t width = cursor->form.encoding.width;
    /* The first release chose by the file's start alone. */
    bool start_had_only_cr = first < MIN(end, START_BYTES) && lf >= MIN(end, START_BYTES);
    if (by_cr != start_had_only_cr)
        index_renumbered(index);
    if (first + width < lf && lf + width == end)
        index_note(index, "it is read as one line, because CRs end lines only in a file without any LF");
    return FEEDLINE_OK;
}

static feedline_status measure_unended_line(struct line_cursor *cursor, feedline_error *error)
{
    uint64_t end = file_size(cursor->buffer.file);
    for (struct line_place start = cursor->at; !line_cursor_ended(cursor); start = cursor->at) {
        TRY(line_cursor_next(cursor, NULL, error));
        if (cursor->at.offset < end)
            continue;
        size_t width = cursor->form.encoding.width;
        struct text last = {0};
        if ((end - start.offset) % width == 0)
            TRY(piece_at(cursor, end - width, &last, error));
        if (find_break(&cursor->form, last) == last.size)
            cursor->unused_tail = end - start.offset;
    }
    return FEEDLINE_OK;
}

feedline_status line_cursor_begin(struct line_cursor *cursor, const struct encoding *stated,
                                  feedline_index *index, feedline_error *error)
{
    cursor->form.encoding = *stated;
    cursor->at = (struct line_place){.number = 1};
    if (line_cursor_ended(cursor))
        return FEEDLINE_OK;
    struct text start;
    size_t mark_size;
    TRY(piece_at(cursor, 0, &start, error));
    TRY(wrong_format_refuse(start.data, start.size, error));
    TRY(encoding_read_mark(&cursor->form.encoding, start, &mark_size, error));
    struct line_place first = cursor->at = (struct line_place){.offset = mark_size, .number = 1};
    if (!cursor->form.cr_ends_lines)
        TRY(choose_breaks(cursor, index, error));
    if (index_is_damaged(index))
        TRY(measure_unended_line(cursor, error));
    cursor->at = first;
    return FEEDLINE_OK;
}

bool line_cursor_ended(const struct line_cursor *cursor)
{
    return cursor->at.offset + cursor->unused_tail >= file_size(cursor->buffer.file);
}

/* If it `gathers`, it gives the line's bytes, or only the first of a very long one's. */
static feedline_status pass_line(struct line_cursor *cursor, bool gathers, struct text *head,
                                 feedline_error *error)
{
    struct text part;
    size_t width = cursor->form.encoding.width;
    cursor->gathered.count = 0;
    uint64_t start = cursor->at.offset;
    for (;;) {
        struct text piece;
        TRY(piece_at(cursor, cursor->at.offset, &piece, error));
        struct line line = line_first(&cursor->form, piece);
        part = (struct text){piece.data, line.raw.size + line.break_size};
        /* A break at the piece's very end may be half of a CRLF, so the next piece begins before it. */
        bool is_whole = part.size + width <= piece.size ||
                        cursor->at.offset + piece.size == file_size(cursor->buffer.file);
        if (!is_whole)
            part.size = (piece.size / width - 2) * width;
        cursor->at.offset += part.size;
        if (cursor->at.offset - start > LIMIT_RECORD_BYTES)
            return FAIL(error, FEEDLINE_FAILED,
                        "line %" PRIu64 " is longer than the limit of %" PRIu64 " MiB", cursor->at.number,
                        LIMIT_RECORD_BYTES / MIB);
        if (gathers && (!is_whole || cursor->gathered.count) && cursor->gathered.count < MOST_GATHERED_BYTES)
            VEC_APPEND(&cursor->gathered, part.data, part.size);
        if (is_whole)
            break;
    }
    cursor->at.number++;
    *head = cursor->gathered.count ? (struct text){cursor->gathered.items, cursor->gathered.count} : part;
    return FEEDLINE_OK;
}

static struct text decode(struct line_cursor *cursor, struct text raw)
{
    arena_reset(&cursor->decoded);
    return encoding_decode(&cursor->form.encoding, raw, &cursor->decoded);
}

feedline_status line_cursor_next(struct line_cursor *cursor, struct text *text, feedline_error *error)
{
    uint64_t start = cursor->at.offset;
    struct text raw;
    TRY(pass_line(cursor, text != NULL, &raw, error));
    if (!text)
        return FEEDLINE_OK;
    size_t size = cursor->at.offset - start;
    if (raw.size < size) { /* a very long line is held only once it is known to be within the limit */
        VEC_RESERVE(&cursor->gathered, size);
        TRY(file_read(cursor->buffer.file, start + raw.size, size - raw.size,
                      cursor->gathered.items + raw.size, error));
        raw = (struct text){cursor->gathered.items, size};
    }
    *text = decode(cursor, raw);
    return FEEDLINE_OK;
}

feedline_status line_cursor_pass(struct line_cursor *cursor, bool *is_blank, feedline_error *error)
{
    struct line_place start = cursor->at;
    struct text line;
    TRY(pass_line(cursor, true, &line, error));
    bool is_whole = line.size == cursor->at.offset - start.offset;
    *is_blank = !text_trim(decode(cursor, line)).size;
    if (is_whole || !*is_blank)
        return FEEDLINE_OK;
    cursor->at = start;
    TRY(line_cursor_next(cursor, &line, error));
    *is_blank = !text_trim(line).size;
    return FEEDLINE_OK;
}

void line_cursor_free(struct line_cursor *cursor)
{
    scan_buffer_free(&cursor->buffer);
    VEC_FREE(&cursor->gathered);
    arena_free(&cursor->decoded);
}
