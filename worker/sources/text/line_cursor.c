#include "worker/sources/text/line_cursor.h"

#include <inttypes.h>

#include "common/limits.h"
#include "worker/sources/stranger.h"
#include "worker/storage/storage.h"

enum { SEARCH_STEP = 512, LOOK_FOR_LF_BYTES = 64 * KIB, MOST_GATHERED_BYTES = 16 * MIB };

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

feedline_status line_cursor_begin(struct line_cursor *cursor, const struct encoding *stated,
                                  feedline_error *error)
{
    cursor->form = (struct text_form){*stated};
    cursor->at = (struct line_place){0, 1};
    if (line_cursor_ended(cursor))
        return FEEDLINE_OK;
    struct text start;
    size_t mark_size;
    TRY(piece_at(cursor, 0, &start, error));
    TRY(stranger_refuse(start.data, start.size, error));
    TRY(encoding_read_mark(&cursor->form.encoding, start, &mark_size, error));
    cursor->at.offset = mark_size;
    start.size = MIN(start.size, LOOK_FOR_LF_BYTES);
    bool has_lf = find_break(&cursor->form, start) < start.size;
    bool has_break = find_break(&(struct text_form){cursor->form.encoding, true}, start) < start.size;
    cursor->form.cr_ends_lines = has_break && !has_lf;
    return FEEDLINE_OK;
}

bool line_cursor_ended(const struct line_cursor *cursor)
{
    return cursor->at.offset >= file_size(cursor->buffer.file);
}

feedline_status line_cursor_next(struct line_cursor *cursor, struct text *text, feedline_error *error)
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
        if (text && (!is_whole || cursor->gathered.count) && cursor->gathered.count < MOST_GATHERED_BYTES)
            VEC_APPEND(&cursor->gathered, part.data, part.size);
        if (is_whole)
            break;
    }
    cursor->at.number++;
    if (!text)
        return FEEDLINE_OK;
    if (cursor->gathered.count) {
        /* A very long line is held only once it is known to be within the limit. */
        size_t size = cursor->at.offset - start, held = cursor->gathered.count;
        VEC_RESERVE(&cursor->gathered, size);
        TRY(file_read(cursor->buffer.file, start + held, size - held, cursor->gathered.items + held, error));
        part = (struct text){cursor->gathered.items, size};
    }
    arena_reset(&cursor->decoded);
    *text = encoding_decode(&cursor->form.encoding, part, &cursor->decoded);
    return FEEDLINE_OK;
}

void line_cursor_free(struct line_cursor *cursor)
{
    scan_buffer_free(&cursor->buffer);
    VEC_FREE(&cursor->gathered);
    arena_free(&cursor->decoded);
}
