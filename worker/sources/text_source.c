#include "worker/sources/text_source.h"

#include "worker/formats/scan/damaged_index.h"
#include "worker/step/listing.h"

feedline_status text_source_init(struct text_source *source, const struct text_settings *settings,
                                 feedline_setup *setup, feedline_error *error)
{
    source->patterns = settings->files;
    TRY(encoding_named(settings->encoding, &source->encoding, error));
    source->scan_key = arena_format(setup->arena, "%d %s", TEXT_INDEX_VERSION, source->encoding.name);
    return FEEDLINE_OK;
}

feedline_status text_source_list(void *state, feedline_listing *listing, feedline_error *error)
{
    return listing_add_patterns(listing, ((const struct text_source *)state)->patterns, error);
}

const char *text_source_scan_key(void *state)
{
    return ((const struct text_source *)state)->scan_key;
}

feedline_status text_source_scan_lines(struct line_cursor *cursor, bool keeps_blank_lines,
                                       feedline_index *index, uint64_t *count, feedline_error *error)
{
    AUTO(text_index_writer_free) struct text_index_writer writer = {.offsets.index = index};
    while (!line_cursor_ended(cursor)) {
        struct line_place start = cursor->at;
        bool is_blank = false;
        TRY(keeps_blank_lines ? line_cursor_next(cursor, NULL, error)
                              : line_cursor_pass(cursor, &is_blank, error));
        if (!is_blank)
            text_index_add(&writer, start);
    }
    *count = text_index_finish(&writer, cursor, (struct text){0});
    return FEEDLINE_OK;
}

feedline_status text_source_read(const feedline_record *record, struct text *raw, feedline_error *error)
{
    uint64_t offset, size;
    if (!text_index_find(record, &offset, &size))
        return damaged_index(error);
    raw->size = size;
    return record_read(record, offset, size, (const void **)&raw->data, error);
}

feedline_status text_source_decode(const feedline_record *record, struct text raw, feedline_sample *sample,
                                   struct text *text, feedline_error *error)
{
    const struct encoding *encoding = &text_index_form(record)->encoding;
    *text = encoding_decode(encoding, raw, sample->arena);
    size_t column;
    TRY_IN(encoding_check(encoding, *text, &column, error), error, "column %zu", column);
    return FEEDLINE_OK;
}

feedline_status text_source_read_line(const feedline_record *record, feedline_sample *sample,
                                      struct text *line, feedline_error *error)
{
    struct text raw;
    TRY(text_source_read(record, &raw, error));
    return text_source_decode(record, line_first(text_index_form(record), raw).raw, sample, line, error);
}
