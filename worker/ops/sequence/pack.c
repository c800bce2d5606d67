/* `pack`: a window's sequences in rows of one length. A row is a list of segments, and its fields are
 * deferred, so that items are copied once, straight into the block. */
#include <inttypes.h>

#include "common/base/limits.h"
#include "common/data/tensor.h"
#include "common/pipeline/pad_value.h"
#include "worker/builtins.h"
#include "worker/ops/sequence/bin_packing.h"
#include "worker/step/run_field.h"

/* How one of the fields is in the window at hand. */
struct field_to_pack {
    const char *name;
    feedline_dtype dtype;
    uint64_t pad; /* one item */
};

/* A sample's sequences, or a part of them. */
struct row_segment {
    const char **data; /* where each field's sequence begins */
    size_t start, count;
    size_t row;
};

struct window_packing {
    const struct pack_settings *settings;
    struct arena *arena; /* the samples' */
    struct field_to_pack *fields;
    VEC(struct row_segment) segments;
    size_t num_items, num_rows;
};

struct packed_row {
    struct late_fields late;
    const struct pack_settings *settings;
    const struct field_to_pack *fields;
    const struct row_segment *segments;
    size_t count;
};

struct deferred_packing {
    struct deferred base;
    const struct packed_row *row;
    size_t field;
};

static feedline_status check_type(const char *name, feedline_dtype dtype, int32_t rank, const int64_t *shape,
                                  feedline_error *error)
{
    if (dtype_is_text(dtype) || (rank >= 0 && rank != 1))
        return FAIL(error, FEEDLINE_INVALID, "field \"%s\" must be a list of numbers, but it is %s%s", name,
                    dtype_name(dtype), rank > 0 ? shape_text(rank, shape).text : "");
    return FEEDLINE_OK;
}

static feedline_status find_pad(const struct pack_settings *settings, const char *name, feedline_dtype dtype,
                                uint64_t *item, feedline_error *error)
{
    const json_t *pad = json_is_object(settings->pad) ? json_object_get(settings->pad, name) : settings->pad;
    *item = 0;
    if (pad && dtype != FEEDLINE_ANY_DTYPE)
        TRY_IN(pad_value_store(pad, dtype, item, error), error, "field \"%s\"", name);
    return FEEDLINE_OK;
}

/* There is no default for several fields, since a model would learn to predict labels that were padded with
 * 0. */
static feedline_status check_pad_names(const struct pack_settings *settings, feedline_error *error)
{
    const char *name;
    const json_t *value;
    json_object_foreach (settings->pad, name, value)
        if (!text_is_among(name, settings->field.items, settings->field.count))
            return FAIL(error, FEEDLINE_INVALID, "\"pad\" names \"%s\", which is not packed", name);
    VEC_EACH (field, &settings->field)
        if (settings->field.count > 1 && !json_object_get(settings->pad, *field))
            return FAIL(error, FEEDLINE_INVALID,
                        "\"pad\" must give a value for each of several fields, and has none for \"%s\"\n"
                        "  for labels, PyTorch's losses ignore -100",
                        *field);
    return FEEDLINE_OK;
}

static feedline_status pack_create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct pack_settings *settings = *state = SETTINGS(pack, setup);
    AUTO(free_pointer) feedline_dtype *dtypes = xcalloc(settings->field.count, sizeof *dtypes);
    for (size_t i = 0; i < settings->field.count; i++) {
        const char *name = settings->field.items[i];
        feedline_field_type type;
        TRY(setup_need(setup, name, &type, error));
        TRY(check_type(name, type.dtype, type.rank, type.shape, error));
        TRY(find_pad(settings, name, type.dtype, &(uint64_t){0}, error));
        if (text_equal(name, "segment_ids") || text_equal(name, "positions"))
            return FAIL(error, FEEDLINE_INVALID, "it yields a field \"%s\" of its own\n  rename yours first",
                        name);
        dtypes[i] = type.dtype;
    }
    TRY(check_pad_names(settings, error));

    setup_clear_fields(setup);
    feedline_field_type row = {.rank = 1, .shape = {settings->length}};
    for (size_t i = 0; i < settings->field.count; i++) {
        row.dtype = dtypes[i];
        setup_declare(setup, settings->field.items[i], &row);
    }
    row.dtype = FEEDLINE_INT32;
    setup_declare(setup, "segment_ids", &row);
    setup_declare(setup, "positions", &row);
    setup_window(setup, (uint64_t)settings->window);
    setup_changes_count(setup);
    return FEEDLINE_OK;
}

static feedline_status get_sequence(const struct window_packing *packing, struct field_to_pack *field,
                                    feedline_sample *sample, const feedline_tensor **sequence,
                                    feedline_error *error)
{
    TRY(sample_get(sample, field->name, sequence, error));
    feedline_dtype dtype = (*sequence)->dtype;
    TRY(check_type(field->name, dtype, (*sequence)->rank, (*sequence)->shape, error));
    if (field->dtype && dtype != field->dtype)
        return FAIL(error, FEEDLINE_INVALID, "field \"%s\" is %s here, but was %s before\n  cast it first",
                    field->name, dtype_name(dtype), dtype_name(field->dtype));
    if (!field->dtype)
        TRY(find_pad(packing->settings, field->name, dtype, &field->pad, error));
    field->dtype = dtype;
    return FEEDLINE_OK;
}

/* In order, the segments get their rows here. Whole ones get them later. */
static feedline_status add_sample(struct window_packing *packing, feedline_sample *sample,
                                  feedline_error *error)
{
    const struct pack_settings *settings = packing->settings;
    const char **data = arena_alloc(packing->arena, settings->field.count * sizeof *data);
    size_t total = 0, length = (size_t)settings->length;
    for (size_t i = 0; i < settings->field.count; i++) {
        const feedline_tensor *sequence;
        TRY(get_sequence(packing, &packing->fields[i], sample, &sequence, error));
        if (i > 0 && (size_t)sequence->shape[0] != total)
            return FAIL(error, FEEDLINE_BAD_RECORD, "field \"%s\" has length %" PRId64 ", but \"%s\" has %zu",
                        packing->fields[i].name, sequence->shape[0], packing->fields->name, total);
        total = (size_t)sequence->shape[0];
        data[i] = sequence->data;
    }
    if (settings->whole && total > length)
        return FAIL(error, FEEDLINE_BAD_RECORD,
                    "field \"%s\" has length %zu, and cannot go whole into a row of %zu\n"
                    "  shorten such samples first with \"truncate\", or leave them out with \"filter\"",
                    packing->fields->name, total, length);

    for (size_t done = 0, count; done < total; done += count, packing->num_items += count) {
        count = settings->whole ? total : MIN(total - done, length - packing->num_items % length);
        VEC_PUSH(&packing->segments,
                 (struct row_segment){
                     .data = data, .start = done, .count = count, .row = packing->num_items / length});
    }
    return FEEDLINE_OK;
}

static void fit_whole(struct window_packing *packing)
{
    size_t count = packing->segments.count;
    AUTO(free_pointer) size_t *lengths = xcalloc(count, sizeof *lengths);
    AUTO(free_pointer) size_t *rows = xcalloc(count, sizeof *rows);
    for (size_t i = 0; i < count; i++)
        lengths[i] = packing->segments.items[i].count;
    packing->num_rows = bin_pack(lengths, count, (size_t)packing->settings->length, rows);
    for (size_t i = 0; i < count; i++)
        packing->segments.items[i].row = rows[i];
}

static feedline_status render_items(struct deferred *self, feedline_sample *sample,
                                    const feedline_tensor *tensor, void *into, feedline_error *error)
{
    const struct deferred_packing *deferred = CONTAINER_OF(self, struct deferred_packing, base);
    const struct packed_row *row = deferred->row;
    size_t item_size = dtype_size(tensor->dtype);
    char *at = into;
    for (const struct row_segment *segment = row->segments; segment < row->segments + row->count; segment++)
        at = mempcpy(at, segment->data[deferred->field] + segment->start * item_size,
                     segment->count * item_size);
    bytes_fill(at, (size_t)((char *)into + tensor->size - at), &row->fields[deferred->field].pad, item_size);
    return FEEDLINE_OK;
}

static void add_fields(const struct late_fields *self, feedline_sample *sample)
{
    const struct packed_row *row = CONTAINER_OF(self, struct packed_row, late);
    int64_t length = row->settings->length;
    for (size_t i = 0; i < row->settings->field.count; i++) {
        struct deferred_packing deferred = {
            .base = {.render = render_items, .stage = meter_stage(sample->meter)}, .row = row, .field = i};
        sample_add_vector(sample, row->fields[i].name, row->fields[i].dtype, length)->deferred =
            arena_copy(sample->arena, &deferred, sizeof deferred);
    }
    struct item_run *segment_ids = run_field_add(sample, "segment_ids", length, row->count + 1);
    struct item_run *positions = run_field_add(sample, "positions", length, row->count + 1);
    struct item_run padding = {.count = (uint32_t)length};
    for (uint32_t i = 0; i < row->count; i++) {
        uint32_t count = (uint32_t)row->segments[i].count;
        segment_ids[i] = (struct item_run){.count = count, .first = i + 1};
        positions[i] = (struct item_run){.count = count, .step = 1};
        padding.count -= count;
    }
    segment_ids[row->count] = positions[row->count] = padding;
}

static void visit_segments(const struct late_fields *self, memory_visitor *visit, void *context)
{
    const struct packed_row *row = CONTAINER_OF(self, struct packed_row, late);
    for (size_t i = 0; i < row->settings->field.count; i++) {
        size_t size = dtype_size(row->fields[i].dtype);
        for (const struct row_segment *segment = row->segments; segment < row->segments + row->count;
             segment++)
            visit(context, segment->data[i] + segment->start * size, segment->count * size);
    }
}

/* Each row's segments keep the window's order. */
static struct packed_row *group_by_row(const struct window_packing *packing)
{
    struct packed_row *rows = arena_zeroed(packing->arena, packing->num_rows, sizeof *rows);
    struct row_segment *sorted = arena_alloc(packing->arena, packing->segments.count * sizeof *sorted);
    VEC_EACH (segment, &packing->segments)
        rows[segment->row].count++;
    for (size_t row = 0, before = 0; row < packing->num_rows; row++) {
        size_t count = rows[row].count;
        rows[row] = (struct packed_row){.late = {.add = add_fields, .visit = visit_segments},
                                        .settings = packing->settings,
                                        .fields = packing->fields,
                                        .segments = sorted + before};
        before += count;
    }
    VEC_EACH (segment, &packing->segments) {
        struct packed_row *row = &rows[segment->row];
        sorted[(size_t)(row->segments - sorted) + row->count++] = *segment;
    }
    return rows;
}

static void shuffle_rows(struct packed_row *rows, size_t count, struct random random)
{
    for (; count > 1; count--) {
        struct packed_row *drawn = &rows[random_below(&random, count)], last = rows[count - 1];
        rows[count - 1] = *drawn;
        *drawn = last;
    }
}

/* Padding is either what rounds the window up to whole rows, or rows that only uncut sequences need. */
static void report_padding(const struct window_packing *packing, feedline_window *window)
{
    enum { ROWS_FOR_LITTLE_PADDING = 100 };
    uint64_t length = (uint64_t)packing->settings->length, size = (uint64_t)packing->settings->window;
    uint64_t items = packing->num_rows * length, fewest = roundup(packing->num_items, length);
    uint64_t rounding = window_is_full(window) ? fewest - packing->num_items : 0, gaps = items - fewest;
    uint64_t wanted = size * 2;
    while (wanted < LIMIT_WINDOW && wanted / size * packing->num_items < ROWS_FOR_LITTLE_PADDING * length)
        wanted *= 2;
    const char *advice =
        gaps > rounding ? "the sequences are too long to fit together. Raise \"length\", or cut them by "
                          "leaving out \"whole\""
                        : arena_format(packing->arena,
                                       "each window ends with a padded row. Raise \"window\" from %" PRIu64
                                       " to %" PRIu64,
                                       size, MIN(wanted, LIMIT_WINDOW));
    window_count_padding(window, &(struct padding){.windows = 1,
                                                   .items = items,
                                                   .padded = items - packing->num_items,
                                                   .avoidable = rounding + gaps,
                                                   .advice = advice});
}

static void window_packing_free(struct window_packing *packing)
{
    VEC_FREE(&packing->segments);
}

static feedline_status pack_apply(void *state, feedline_window *window, feedline_error *error)
{
    const struct pack_settings *settings = state;
    AUTO(window_packing_free)
    struct window_packing packing = {.settings = settings, .arena = window_sample(window, 0)->arena};
    packing.fields = arena_zeroed(packing.arena, settings->field.count, sizeof *packing.fields);
    for (size_t i = 0; i < settings->field.count; i++)
        packing.fields[i].name = settings->field.items[i];
    for (size_t at = 0; at < window_count(window); at++)
        if (add_sample(&packing, window_sample(window, at), error) != FEEDLINE_OK)
            TRY(window_blame(window, window_sample(window, at), error));
    if (!packing.num_items)
        return FEEDLINE_OK;

    if (settings->whole)
        fit_whole(&packing);
    else
        packing.num_rows = VEC_LAST(&packing.segments).row + 1;
    struct packed_row *rows = group_by_row(&packing);
    if (settings->shuffle)
        shuffle_rows(rows, packing.num_rows, window_stream(window));
    for (size_t row = 0; row < packing.num_rows; row++)
        window_emit_late(window, &rows[row].late);
    report_padding(&packing, window);
    return FEEDLINE_OK;
}

const feedline_operator pack_operator = {
    .name = "pack",
    .create = pack_create,
    .apply_window = pack_apply,
};
