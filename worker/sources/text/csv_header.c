#include "worker/sources/text/csv_header.h"

#include <inttypes.h>

#include "common/limits.h"

/* How many rows below the header help to tell its delimiter. */
enum { WITNESS_ROWS = 8 };

struct search {
    const struct csv_wanted *wanted;
    struct line_cursor *cursor;
    const char *delimiters; /* those still in question */
    struct csv_row row;
    struct arena arena;
    char stated[2];
};

/* One line, read as the header with one delimiter. */
struct candidate {
    struct csv_dialect dialect;
    struct line_place start, end;
    struct csv_names names;
    size_t fields_held;
};

static void search_free(struct search *search)
{
    csv_row_free(&search->row);
    arena_free(&search->arena);
}

static feedline_status read_row(struct search *search, struct line_place at, struct csv_dialect dialect,
                                feedline_error *error)
{
    search->cursor->at = at;
    return csv_row_next(&search->row, dialect, search->cursor, error);
}

/* Whether a space follows every delimiter, as in "id, name". */
static bool is_padded(const struct csv_row *row)
{
    for (size_t i = 1; i < row->cells.count; i++)
        if (row->cells.items[i].size == 0 || row->cells.items[i].data[0] != ' ')
            return false;
    return row->count > 1;
}

static feedline_status read_candidate(struct search *search, struct line_place at, char delimiter,
                                      struct candidate *candidate, feedline_error *error)
{
    *candidate = (struct candidate){{delimiter}, at};
    search->row.fault_line = 0;
    TRY(read_row(search, at, candidate->dialect, error));
    if (!search->wanted->columns && (search->row.state != ROW_WHOLE || is_padded(&search->row))) {
        candidate->dialect.padded = true;
        search->row.fault_line = 0;
        TRY(read_row(search, at, candidate->dialect, error));
    }
    candidate->end = search->cursor->at;
    if (search->row.state == ROW_WHOLE)
        candidate->names = csv_names_of(search->row.cells.items, search->row.cells.count, &search->arena);
    candidate->fields_held = csv_names_count_held(&candidate->names, &search->wanted->specs);
    return FEEDLINE_OK;
}

/* Some programs write "sep=;" above the header. */
static bool states_delimiter(struct search *search, struct text line)
{
    if (line.size <= 4 || line.size > 7 || memcmp(line.data, "sep=", 4) != 0)
        return false;
    char stated = search->stated[0] = line.data[4];
    bool is_open = strlen(search->delimiters) > 1; /* the pipeline has set none */
    if (is_open && (stated == '\t' || (stated >= ' ' && stated <= '~' && stated != '"')))
        search->delimiters = search->stated;
    return true;
}

/* Passes over blank rows, whatever their delimiter. */
static feedline_status skip_blank_lines(struct search *search, feedline_error *error)
{
    struct line_cursor *cursor = search->cursor;
    while (!line_cursor_ended(cursor)) {
        struct line_place start = cursor->at;
        struct text line;
        TRY(line_cursor_next(cursor, &line, error));
        bool is_blank = start.number == 1 && states_delimiter(search, line);
        for (const char *delimiter = search->delimiters; *delimiter && !is_blank; delimiter++) {
            csv_row_parse(&search->row, (struct csv_dialect){*delimiter, true}, line, &cursor->decoded);
            is_blank = csv_row_is_blank(&search->row);
        }
        if (!is_blank) {
            cursor->at = start;
            break;
        }
    }
    return FEEDLINE_OK;
}

/* Of the first rows from `at`: how many there are, and how many of them have `*width` cells. A width of 0
 * becomes the first row's. */
struct witnesses {
    size_t width, rows, agreeing;
};

static feedline_status hear_witnesses(struct search *search, struct line_place at, struct csv_dialect dialect,
                                      struct witnesses *heard, feedline_error *error)
{
    search->cursor->at = at;
    search->row.fault_line = 0;
    while (heard->rows < WITNESS_ROWS && !line_cursor_ended(search->cursor)) {
        TRY(csv_row_next(&search->row, dialect, search->cursor, error));
        if (csv_row_is_blank(&search->row))
            continue;
        heard->width = heard->width ?: search->row.count;
        heard->rows++;
        heard->agreeing += search->row.state == ROW_WHOLE && search->row.count == heard->width;
    }
    return FEEDLINE_OK;
}

/* Of the ways to read the line at the cursor, the one with the most fields, and then the most cells. */
static feedline_status best_by_fields(struct search *search, struct candidate *best, feedline_error *error)
{
    struct line_place at = search->cursor->at;
    for (const char *delimiter = search->delimiters; *delimiter; delimiter++) {
        struct candidate next;
        TRY(read_candidate(search, at, *delimiter, &next, error));
        if (delimiter == search->delimiters || next.fields_held > best->fields_held ||
            (next.fields_held == best->fields_held && next.names.count > best->names.count))
            *best = next;
    }
    return FEEDLINE_OK;
}

static feedline_status check_row_at(struct search *search, const struct candidate *candidate,
                                    feedline_error *error)
{
    search->row.fault_line = 0;
    TRY(read_row(search, candidate->start, candidate->dialect, error));
    TRY_IN(csv_row_check(&search->row, &search->cursor->form.encoding, error), error, "line %" PRIu64,
           candidate->start.number);
    return FEEDLINE_OK;
}

static feedline_status find_by_fields(struct search *search, struct candidate *header, feedline_error *error)
{
    struct line_cursor *cursor = search->cursor;
    struct candidate closest = {0};
    for (size_t tried = 0; tried < LIMIT_CSV_TITLE_LINES && !line_cursor_ended(cursor); tried++) {
        struct line_place at = cursor->at;
        arena_reset(&search->arena);
        TRY(best_by_fields(search, header, error));
        if (header->fields_held == search->wanted->specs.count)
            return check_row_at(search, header, error);
        if (!tried || header->fields_held > closest.fields_held ||
            (header->fields_held == closest.fields_held && header->names.count > 1 &&
             closest.names.count <= 1))
            closest = *header;
        cursor->at = at;
        TRY(line_cursor_next(cursor, NULL, error));
    }
    TRY(check_row_at(search, &closest, error));
    TRY(read_candidate(search, closest.start, closest.dialect.delimiter, &closest, error));
    csv_names_blame_missing(&closest.names, &search->wanted->specs, error);
    error_wrap(error, "no row names all of the fields; in the closest, line %" PRIu64, closest.start.number);
    return error_hint(error, "if the file has no header, set \"columns\"");
}

/* A header of one cell may be a title. With the likeliest delimiter the rows below would then be ragged, but
 * with another they would pass for one column. */
static feedline_status refuse_title(struct search *search, const struct candidate *header,
                                    feedline_error *error)
{
    for (const char *delimiter = search->delimiters + 1; *delimiter; delimiter++) {
        struct witnesses heard = {0};
        TRY(hear_witnesses(search, header->end, (struct csv_dialect){*delimiter}, &heard, error));
        if (heard.width > 1 && heard.rows > 1 && heard.agreeing == heard.rows)
            return FAIL(error, FEEDLINE_FAILED,
                        "line %" PRIu64 " has one cell, but \"%c\" splits the rows below it into %zu\n"
                        "  if it is a title, name the \"fields\"; if there is one column, set \"delimiter\"",
                        header->start.number, *delimiter, heard.width);
    }
    return FEEDLINE_OK;
}

/* The header is the line at the cursor. Its delimiter is the one that splits it and the rows below alike. */
static feedline_status find_by_shape(struct search *search, struct candidate *header, feedline_error *error)
{
    struct line_place at = search->cursor->at;
    size_t best_score = 0;
    char rival = 0;
    for (const char *delimiter = search->delimiters; *delimiter; delimiter++) {
        struct candidate next;
        TRY(read_candidate(search, at, *delimiter, &next, error));
        struct witnesses heard = {next.names.count};
        if (heard.width > 1)
            TRY(hear_witnesses(search, next.end, next.dialect, &heard, error));
        size_t score = next.names.count > 1 ? 1 + heard.agreeing : 0;
        if (delimiter == search->delimiters || score > best_score) {
            *header = next;
            best_score = score;
            rival = 0;
        } else if (score == best_score && heard.agreeing) {
            rival = *delimiter;
        }
    }
    TRY(check_row_at(search, header, error));
    if (rival)
        return FAIL(error, FEEDLINE_FAILED,
                    "line %" PRIu64 ": \"%c\" and \"%c\" both split the header and the rows below it evenly\n"
                    "  set \"delimiter\"",
                    at.number, header->dialect.delimiter, rival);
    return header->names.count == 1 ? refuse_title(search, header, error) : FEEDLINE_OK;
}

/* The file has no header, and its delimiter is the one that gives the most rows a cell for each name. */
static feedline_status find_by_columns(struct search *search, struct candidate *header, feedline_error *error)
{
    struct line_place at = search->cursor->at;
    *header = (struct candidate){
        {*search->delimiters}, at, at, csv_names_listed(search->wanted->columns, &search->arena)};
    size_t most = 0;
    for (const char *delimiter = search->delimiters; *delimiter && header->names.count > 1; delimiter++) {
        struct witnesses heard = {header->names.count};
        TRY(hear_witnesses(search, at, (struct csv_dialect){*delimiter}, &heard, error));
        if (heard.agreeing > most)
            header->dialect.delimiter = *delimiter;
        most = MAX(most, heard.agreeing);
    }
    return FEEDLINE_OK;
}

feedline_status csv_header_find(const struct csv_wanted *wanted, struct line_cursor *cursor,
                                struct csv_layout **layout, feedline_error *error)
{
    AUTO(search_free) struct search search = {wanted, cursor, wanted->delimiters, {wanted->quoting}};
    *layout = NULL;
    TRY(skip_blank_lines(&search, error));
    if (line_cursor_ended(cursor))
        return FEEDLINE_OK;
    struct candidate header = {0};
    if (wanted->columns)
        TRY(find_by_columns(&search, &header, error));
    else
        TRY(wanted->specs.count ? find_by_fields(&search, &header, error)
                                : find_by_shape(&search, &header, error));
    cursor->at = header.end;
    TRY_IN(csv_names_lay_out(&header.names, &wanted->specs, layout, error), error, "line %" PRIu64,
           header.start.number);
    (*layout)->dialect = header.dialect;
    return FEEDLINE_OK;
}
