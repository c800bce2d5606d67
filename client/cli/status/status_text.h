/* A dispatcher's status, for people at a terminal. */
#pragma once

#include "client/cli/output.h"
#include "common/base/json.h"

void status_write(const json_t *status, struct stdout_buffer *output);

/* A member's text on one line, with nothing in it that a terminal would obey. Empty if there is none. */
struct shown_text {
    char text[1200];
};
struct shown_text status_text_at(const json_t *object, const char *key);
