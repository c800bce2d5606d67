/* `tokenize`: a text's ids. */
#include <sys/mman.h>

#include "common/base/limits.h"
#include "common/data/pages.h"
#include "common/data/tensor.h"
#include "worker/builtins.h"
#include "worker/formats/scan/wrong_format.h"
#include "worker/step/sample.h"
#include "worker/step/step_files.h"
#include "worker/tokenizer/tokenizer.h"

struct tokenizing {
    const char *name;
    struct tokenizer *tokenizer;
    struct id_run before, after;
    bool has_eos;
    uint32_t eos;
};

/* A sample's ids, as they arrive. */
struct document_ids {
    const struct tokenizing *step;
    struct arena *arena;
    const uint8_t *huge_text; /* if nothing else reads it, so that it can make way for its ids */
    size_t text_size;
    uint32_t *items;
    size_t count, capacity;
};

static feedline_status load_tokenizer(feedline_setup *setup, const char *path, struct tokenizer **tokenizer,
                                      feedline_error *error)
{
    TRY(tokenizer_check_module(error));
    AUTO(vec_cleanup) byte_vec json = {0};
    TRY(setup_read_file(setup, path, &json, error));
    size_t mark = json.count >= 3 && memcmp(json.items, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    TRY_IN(wrong_format_refuse(json.items, json.count, error), error, "%s", path);
    if (tokenizer_open(json.items + mark, json.count - mark, tokenizer, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    error_wrap(error, "%s cannot be used as a tokenizer", path);
    return error_hint(error,
                      "give the tokenizer.json that a Hugging Face tokenizer's save_pretrained writes");
}

static feedline_status find_eos(struct tokenizing *step, const json_t *eos, feedline_error *error)
{
    step->has_eos = true;
    if (json_is_string(eos)) {
        if (tokenizer_find_token(step->tokenizer, json_string_value(eos), json_string_length(eos),
                                 &step->eos))
            return FEEDLINE_OK;
        return FAIL(error, FEEDLINE_INVALID, "\"eos\" is \"%s\", but the tokenizer has no such token",
                    json_string_value(eos));
    }
    step->eos = (uint32_t)json_number_value(eos);
    if (!tokenizer_has_id(step->tokenizer, step->eos))
        return FAIL(error, FEEDLINE_INVALID, "\"eos\" is %" PRIu32 ", but the tokenizer has no such id",
                    step->eos);
    return FEEDLINE_OK;
}

static void tokenize_destroy(void *state)
{
    const struct tokenizing *step = state;
    tokenizer_close(step->tokenizer);
}

static feedline_status tokenize_create(feedline_setup *setup, void **state, feedline_error *error)
{
    const struct tokenize_settings *settings = SETTINGS(tokenize, setup);
    struct tokenizing step = {.name = settings->field};
    TRY(setup_need_bytes(setup, step.name, error));
    TRY(load_tokenizer(setup, settings->tokenizer, &step.tokenizer, error));
    if (settings->eos && find_eos(&step, settings->eos, error) != FEEDLINE_OK) {
        tokenize_destroy(&step);
        return FEEDLINE_INVALID;
    }
    if (settings->add_special_tokens) {
        step.before = tokenizer_special_ids(step.tokenizer, false);
        step.after = tokenizer_special_ids(step.tokenizer, true);
    }
    setup->growth = 1 + sizeof(uint32_t); /* the text, and an id for each byte */
    setup_declare(setup, step.name,
                  &(feedline_field_type){.dtype = FEEDLINE_INT32, .rank = 1, .shape = {-1}, .ragged = true});
    *state = arena_copy(setup->arena, &step, sizeof step);
    return FEEDLINE_OK;
}

static void append(struct document_ids *ids, struct id_run run)
{
    if (run.count)
        memcpy(ids->items + ids->count, run.items, run.count * sizeof *run.items);
    ids->count += run.count;
}

static void add_ids(void *context, struct id_run run, size_t left)
{
    struct document_ids *ids = context;
    const struct tokenizing *step = ids->step;
    struct id_run earlier =
        ids->items ? (struct id_run){.items = ids->items, .count = ids->count} : step->before;
    size_t needed = earlier.count + run.count + step->after.count + 1;
    if (!ids->items || needed > ids->capacity) {
        /* A long text rarely has more ids than bytes, and pages that are never written cost nothing. */
        ids->capacity = needed + left;
        ids->items = arena_alloc(ids->arena, ids->capacity * sizeof *ids->items);
        ids->count = 0;
        append(ids, earlier);
    }
    append(ids, run);
    if (ids->huge_text)
        pages_discard(ids->huge_text, ids->text_size - left, MAP_PRIVATE);
    if (left)
        return;
    append(ids, step->after);
    if (step->has_eos && (!ids->count || ids->items[ids->count - 1] != step->eos))
        ids->items[ids->count++] = step->eos;
}

static feedline_status tokenize_apply(void *state, feedline_sample *sample, feedline_error *error)
{
    const struct tokenizing *step = state;
    const uint8_t *text;
    size_t size;
    TRY(sample_get_bytes(sample, step->name, &text, &size, error));
    struct field *field = sample_find(sample, step->name);
    size_t valid = size && field->tensor.dtype == FEEDLINE_BYTES ? text_valid_utf8(text, size) : size;
    if (valid < size)
        return FAIL(error, FEEDLINE_BAD_RECORD, "field \"%s\": byte %zu (0x%02X) is not UTF-8", step->name,
                    valid, text[valid]);

    struct document_ids ids = {.step = step,
                               .arena = sample->arena,
                               .huge_text = sample_owns_huge(sample, field) ? text : NULL,
                               .text_size = size};
    TRY_IN(tokenizer_encode(step->tokenizer, (const char *)text, size, add_ids, &ids, error), error,
           "field \"%s\"", step->name);
    *field = (struct field){.name = step->name,
                            .tensor = {.dtype = FEEDLINE_INT32,
                                       .rank = 1,
                                       .data = ids.items,
                                       .size = ids.count * sizeof *ids.items,
                                       .shape = {(int64_t)ids.count}}};
    return field_check_size(field, error);
}

const feedline_operator tokenize_operator = {
    .name = "tokenize",
    .create = tokenize_create,
    .destroy = tokenize_destroy,
    .apply = tokenize_apply,
};
