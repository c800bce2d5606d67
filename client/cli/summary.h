/* The fields and amounts that a command has read, for people. A summary is ready when zeroed. */
#pragma once

#include <feedline/client.h>

#include "client/cli/output.h"

struct field_summary {
    struct seen_field *fields;
};

void summary_add(struct field_summary *summary, const feedline_element *element);
void summary_write_fields(const struct field_summary *summary, struct stdout_buffer *output);
void summary_write(struct field_summary *summary, const feedline_stats *stats, struct stdout_buffer *output);
void summary_free(struct field_summary *summary);
