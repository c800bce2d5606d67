#include "client/cli/summary.h"

#include <inttypes.h>
#include <uthash.h>

#include "client/cli/progress.h"
#include "common/base/text.h"
#include "common/data/tensor.h"

/* The bounds of a field's tensors. It has one entry for each dtype and rank that it came in. */
struct seen_field {
    char *name;
    bool is_list;
    feedline_dtype dtype;
    int32_t rank;
    int64_t least[FEEDLINE_MAX_RANK], most[FEEDLINE_MAX_RANK];
    struct seen_field *other_form;
    UT_hash_handle hh;
};

static void add_tensor(struct seen_field *seen, bool is_list, const feedline_tensor *tensor)
{
    while (seen->dtype &&
           (seen->dtype != tensor->dtype || seen->rank != tensor->rank || seen->is_list != is_list)) {
        if (!seen->other_form)
            seen->other_form = NEW(struct seen_field);
        seen = seen->other_form;
    }
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        seen->least[axis] = seen->dtype ? MIN(seen->least[axis], tensor->shape[axis]) : tensor->shape[axis];
        seen->most[axis] = MAX(seen->most[axis], tensor->shape[axis]);
    }
    seen->dtype = tensor->dtype;
    seen->rank = tensor->rank;
    seen->is_list = is_list;
}

void summary_add(struct field_summary *summary, const feedline_element *element)
{
    for (const feedline_field *field = element->fields; field < element->fields + element->num_fields;
         field++) {
        struct seen_field *seen;
        HASH_FIND_STR(summary->fields, field->name, seen);
        if (!seen) {
            seen = NEW(struct seen_field);
            seen->name = xstrdup(field->name);
            HASH_ADD_STR(summary->fields, name, seen);
        }
        for (size_t i = 0; i < field->num_tensors; i++)
            add_tensor(seen, field->is_list, &field->tensors[i]);
    }
}

/* "uint8 [16..64, 224, 224, 3]" */
static void write_form(const struct seen_field *form, struct stdout_buffer *output)
{
    output_format(output, "%s%s", form->is_list ? "list of " : "", dtype_name(form->dtype));
    for (int32_t axis = 0; axis < form->rank; axis++) {
        output_format(output, "%s%" PRId64, axis ? ", " : " [", form->least[axis]);
        if (form->most[axis] != form->least[axis])
            output_format(output, "..%" PRId64, form->most[axis]);
    }
    output_text(output, form->rank ? "]" : "");
}

void summary_write_fields(const struct field_summary *summary, struct stdout_buffer *output)
{
    size_t width = 0;
    for (const struct seen_field *field = summary->fields; field; field = field->hh.next)
        width = MAX(width, strlen(field->name));
    for (const struct seen_field *field = summary->fields; field; field = field->hh.next) {
        AUTO(free_pointer) char *name = xstrdup(field->name);
        text_disarm(name);
        output_format(output, "%-10s%-*s  ", field == summary->fields ? "fields" : "", (int)width, name);
        for (const struct seen_field *form = field; form; form = form->other_form) {
            write_form(form, output);
            output_text(output, form->other_form ? " or " : "\n");
        }
    }
}

void summary_write(struct field_summary *summary, const feedline_stats *stats, struct stdout_buffer *output)
{
    summary_write_fields(summary, output);
    output_format(output, "elements  %" PRIu64 "\nsamples   %" PRIu64 "\nsize      %s\n", stats->elements,
                  stats->samples, progress_amount((double)stats->bytes, "B").text);
    if (stats->skipped)
        output_format(output, "skipped   %" PRIu64 "\n", stats->skipped);
    if (stats->dropped)
        output_format(output, "dropped   %" PRIu64 "\n", stats->dropped);
    double elapsed = MAX(stats->elapsed, 1e-6);
    output_format(output, "rate      %.0f samples/s, %s\n", (double)stats->samples / elapsed,
                  progress_amount((double)stats->bytes / elapsed, "B/s").text);
    output_format(output, "waiting   %.0f%% of %.2f s\n", 100 * stats->waited / elapsed, stats->elapsed);
}

void summary_free(struct field_summary *summary)
{
    struct seen_field *field = summary->fields;
    HASH_CLEAR(hh, summary->fields);
    for (struct seen_field *next; field; field = next) {
        next = field->hh.next;
        for (struct seen_field *other; field; field = other) {
            other = field->other_form;
            free(field->name);
            free(field);
        }
    }
}
