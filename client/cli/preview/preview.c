#include <inttypes.h>

#include "client/batch/jagged.h"
#include "client/cli/commands.h"
#include "client/cli/preview/annotations.h"
#include "client/cli/preview/clip_picture.h"
#include "client/cli/preview/contact_sheet.h"
#include "client/cli/preview/spectrogram_picture.h"
#include "client/cli/session.h"
#include "client/cli/summary.h"
#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/data/tensor.h"
#include "common/pipeline/pipeline.h"

enum { MOST_SAMPLES = 256, MOST_PICTURES = 1024, SHOWN_ITEMS = 8, SHOWN_TEXT_BYTES = 80, SHOWN_BYTES = 8 };

struct preview {
    struct session session;
    uint64_t wanted;
    const char *path;

    struct pipeline pipeline;
    annotation_list annotations;
    uint64_t taken;
    struct stdout_buffer samples;
    struct field_summary summary;
    struct contact_sheet sheet;
};

#define AT(member) offsetof(struct preview, member)

const struct command preview_command = {
    .name = "feedline preview",
    .operands = "PIPELINE.json",
    .summary = "Show a pipeline's fields and first samples, and draw its images.",
    .details =
        "These are the samples that a trainer with the same seed gets first. Images, clips and spectrograms "
        "go on a contact sheet, augmented as the trainer would see them, with their masks and boxes.\n\n"
        "  feedline preview train.json --samples 36 --sheet train.png\n",
    .flags =
        (const struct flag[]){
            {"samples", FLAG_NUMBER, AT(wanted), "N", "how many (default 16)", 1, MOST_SAMPLES},
            {"sheet", FLAG_TEXT, AT(path), "FILE.png", "replaced, if there are images (default preview.png)"},
            SESSION_SEED_FLAG,
            {"epoch", FLAG_NUMBER, SESSION_AT(options.epoch), "N", "which epoch (default 0)", 0,
             INT64_MAX / 2},
            SESSION_FLAGS,
            {NULL},
        },
};

/* Text keeps the data and the size of the whole, since its offsets count from there. */
static feedline_tensor rows_of(const feedline_tensor *all, int64_t first, int64_t count)
{
    feedline_tensor tensor = *all;
    size_t rows = (size_t)MAX(all->shape[0], 1);
    tensor.shape[0] = count;
    if (all->offsets) {
        tensor.offsets += (size_t)first * (tensor_items(all) / rows);
    } else {
        tensor.size = (size_t)count * (all->size / rows);
        tensor.data = tensor.size ? (char *)all->data + (size_t)first * (all->size / rows) : NULL;
    }
    return tensor;
}

/* Only numbers are stacked in a batch. */
static feedline_tensor row_of(const feedline_tensor *batch, uint64_t row)
{
    feedline_tensor tensor = rows_of(batch, (int64_t)row, 1);
    memcpy(tensor.shape, batch->shape + 1, (size_t)--tensor.rank * sizeof *tensor.shape);
    return tensor;
}

static void write_text(struct stdout_buffer *output, const uint8_t *data, size_t size, feedline_dtype dtype)
{
    /* Bytes that read as text, such as a label or a caption, are shown as that. */
    size_t shown = text_valid_utf8(data, MIN(size, SHOWN_TEXT_BYTES));
    bool is_text = shown == size || (size > SHOWN_TEXT_BYTES && shown > SHOWN_TEXT_BYTES - 4);
    for (size_t i = 0; dtype == FEEDLINE_BYTES && i < shown; i++)
        is_text &= data[i] >= ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t';
    if (is_text) {
        json_auto_t *string = json_stringn(shown ? (const char *)data : "", shown);
        AUTO(free_pointer) char *quoted = json_dumps(string, JSON_ENCODE_ANY);
        text_disarm(quoted);
        output_text(output, quoted);
    } else {
        shown = MIN(size, SHOWN_BYTES);
        for (size_t i = 0; i < shown; i++)
            output_format(output, "%s%02x", i ? " " : "0x ", data[i]);
    }
    if (shown < size)
        output_format(output, "... (%zu bytes)", size);
}

static void write_tensor(struct stdout_buffer *output, const feedline_tensor *tensor)
{
    uint64_t items = tensor_items(tensor);
    const uint8_t *data = tensor->data;
    if (tensor->rank)
        output_format(output, "%s: ", shape_text(tensor->rank, tensor->shape).text);
    for (uint64_t i = 0; i < MIN(items, SHOWN_ITEMS); i++) {
        output_text(output, i ? ", " : "");
        if (!dtype_is_text(tensor->dtype))
            output_format(output, dtype_is_float(tensor->dtype) ? "%Lg" : "%.0Lf", tensor_item(tensor, i));
        else if (tensor->rank && tensor->size)
            write_text(output, data + tensor->offsets[i], tensor->offsets[i + 1] - tensor->offsets[i],
                       tensor->dtype);
        else
            write_text(output, data, tensor->size, tensor->dtype);
    }
    output_text(output, items > SHOWN_ITEMS ? ", ...\n" : "\n");
}

/* The name of the jagged field whose offsets these are, or NULL. */
static const char *offsets_owner(const struct preview *preview, const feedline_field *field)
{
    const json_t *names = json_object_get(preview->pipeline.batch, "jagged");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (text_equal(text_after(field->name, name) ?: "", OFFSETS_SUFFIX))
            return name;
    }
    return NULL;
}

static feedline_tensor tensor_of(const struct preview *preview, const feedline_element *element,
                                 const feedline_field *field, uint64_t row)
{
    if (field->is_list)
        return field->tensors[row];
    for (const feedline_field *other = element->fields; other < element->fields + element->num_fields;
         other++) {
        const char *owner = offsets_owner(preview, other);
        const int64_t *starts = other->tensors->data;
        if (owner && text_equal(owner, field->name))
            return rows_of(field->tensors, starts[row], starts[row + 1] - starts[row]);
    }
    return preview->pipeline.batch ? row_of(field->tensors, row) : *field->tensors;
}

/* A scalar, if there is no such field. */
static feedline_tensor tensor_named(const struct preview *preview, const feedline_element *element,
                                    uint64_t row, const char *name)
{
    for (size_t i = 0; i < element->num_fields; i++)
        if (text_equal(element->fields[i].name, name))
            return tensor_of(preview, element, &element->fields[i], row);
    return (feedline_tensor){0};
}

static void draw_field(struct preview *preview, const feedline_element *element, uint64_t row,
                       const char *name, const feedline_tensor *tensor)
{
    struct contact_sheet *sheet = &preview->sheet;
    VEC_EACH (annotation, &preview->annotations) {
        feedline_tensor image = tensor_named(preview, element, row, annotation->image);
        if (annotation->is_mask && text_equal(annotation->field, name) &&
            annotations_add_mask(sheet, &image, tensor))
            return;
    }
    size_t before = sheet->pictures.count;
    contact_sheet_add(sheet, tensor);
    VEC_EACH (annotation, &preview->annotations) {
        feedline_tensor boxes = tensor_named(preview, element, row, annotation->field);
        if (!annotation->is_mask && text_equal(annotation->image, name) && sheet->pictures.count > before)
            annotations_draw_boxes(sheet, &boxes);
    }
    clip_picture_add(sheet, tensor);
    spectrogram_picture_add(sheet, preview->pipeline.root, tensor);
}

static void add_sample(struct preview *preview, const feedline_element *element, uint64_t row)
{
    size_t width = 0;
    for (size_t i = 0; i < element->num_fields; i++)
        if (!offsets_owner(preview, &element->fields[i]))
            width = MAX(width, strlen(element->fields[i].name));
    output_format(&preview->samples, "\nsample %" PRIu64 "\n", preview->taken++);
    for (const feedline_field *field = element->fields; field < element->fields + element->num_fields;
         field++) {
        if (offsets_owner(preview, field))
            continue;
        feedline_tensor tensor = tensor_of(preview, element, field, row);
        AUTO(free_pointer) char *name = xstrdup(field->name);
        text_disarm(name);
        output_format(&preview->samples, "  %-*s  ", (int)width, name);
        write_tensor(&preview->samples, &tensor);
        if (preview->sheet.pictures.count < MOST_PICTURES)
            draw_field(preview, element, row, field->name, &tensor);
    }
}

static feedline_status take_samples(struct preview *preview, feedline_loader *loader, feedline_error *error)
{
    while (preview->taken < preview->wanted) {
        feedline_element *element;
        feedline_status status = feedline_loader_next(loader, -1, &element, error);
        if (status != FEEDLINE_OK)
            return status == FEEDLINE_END ? FEEDLINE_OK : status;
        summary_add(&preview->summary, element);
        for (uint64_t row = 0; row < element->num_samples && preview->taken < preview->wanted; row++)
            add_sample(preview, element, row);
        element->release(element);
    }
    return FEEDLINE_OK;
}

static feedline_status show(struct preview *preview, struct stdout_buffer *output, feedline_error *error)
{
    size_t pictures = preview->sheet.pictures.count;
    if (pictures)
        TRY(contact_sheet_write(&preview->sheet, preview->path, error));
    summary_write_fields(&preview->summary, output);
    if (preview->taken)
        output_bytes(output, preview->samples.pending.items, preview->samples.pending.count);
    else
        output_text(output, "the pipeline gives no sample\n");
    if (pictures)
        output_format(output, "\n%s shows %zu image%s, row by row\n", preview->path, pictures,
                      plural(pictures));
    return output_flush(output, error);
}

static feedline_status run(struct preview *preview, const struct invocation *invocation,
                           struct stdout_buffer *output, feedline_error *error)
{
    feedline_loader_options *options = &preview->session.options;
    options->epochs = 1;
    options->prefetch = 16 * MIB; /* little is computed that will not be shown */
    TRY(session_open(&preview->session, &preview_command, invocation, error));
    TRY(pipeline_parse_again(preview->session.pipeline, &preview->pipeline, error));
    annotations_find(preview->pipeline.root, &preview->annotations);
    feedline_loader *loader;
    TRY(feedline_loader_open(options, &loader, error));
    feedline_status status = take_samples(preview, loader, error);
    feedline_loader_close(loader);
    TRY(status);
    return show(preview, output, error);
}

int preview_main(int argc, char **argv)
{
    struct preview preview = {SESSION_DEFAULTS, .wanted = 16, .path = "preview.png"};
    struct invocation invocation = flags_parse(&preview_command, argc, argv, &preview);
    struct stdout_buffer output = {0};
    feedline_error error;
    feedline_status status = run(&preview, &invocation, &output, &error);
    session_close(&preview.session);
    VEC_FREE(&preview.annotations);
    pipeline_free(&preview.pipeline);
    contact_sheet_free(&preview.sheet);
    summary_free(&preview.summary);
    VEC_FREE(&preview.samples.pending);
    VEC_FREE(&output.pending);
    return command_finish(status, &error);
}
