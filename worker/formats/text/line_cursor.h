/* A text file's lines, in order, found without decoding them. One thread owns a cursor. */
#pragma once

#include "worker/formats/scan/scan_buffer.h"
#include "worker/formats/text/encoding.h"

/* How one file spells its text. LF and CRLF always end a line. */
struct text_form {
    struct encoding encoding;
    bool cr_ends_lines;
};

struct line {
    struct text raw;   /* without the break, which follows it */
    size_t break_size; /* 0 if the text ended first */
};

struct line line_first(const struct text_form *form, struct text raw);

struct line_place {
    uint64_t offset, number; /* lines count from 1 */
};

/* Set `buffer.file`, and either begin it or set `form` and `at`. */
struct line_cursor {
    struct scan_buffer buffer;
    struct text_form form;
    struct line_place at; /* of the next line; it may be set back to an earlier value */
    uint64_t unused_tail; /* the bytes of a last line that is not whole */
    VEC(char) gathered;
    struct arena decoded;
};

/* Starts a scan, after the byte-order mark. A lone CR ends lines if `form.cr_ends_lines` is set already, or
 * the file has no LF. Of a damaged file, only the lines that have their breaks are given. */
MUST_USE feedline_status line_cursor_begin(struct line_cursor *cursor, const struct encoding *stated,
                                           feedline_index *index, feedline_error *error);

bool line_cursor_ended(const struct line_cursor *cursor);

/* The next line with its break, as `encoding_decode` gives it. It lasts until the next call. `text` may be
 * NULL, to pass over the line. */
MUST_USE feedline_status line_cursor_next(struct line_cursor *cursor, struct text *text,
                                          feedline_error *error);

/* Passes over the next line. It holds little of a long one, unless that begins with much space. */
MUST_USE feedline_status line_cursor_pass(struct line_cursor *cursor, bool *is_blank, feedline_error *error);

/* For AUTO. */
void line_cursor_free(struct line_cursor *cursor);
