/* An element as one line of output. */
#pragma once

#include <feedline/client.h>

#include "client/cli/output.h"

/* An object of nested lists. Floats are the shortest decimals that read back the same; NaN and the
 * infinities are null. */
void jsonl_write(struct stdout_buffer *output, const feedline_element *element);

/* A hash of its names, dtypes, shapes and bytes. Users compare these across releases, so it is frozen. */
void digest_write(struct stdout_buffer *output, const feedline_element *element);
