#include "common/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/url_secrets.h"

const char *const log_level_names[] = {"debug", "info", "warning", "error"};

static struct {
    const char *program;
    enum log_level least;
    bool as_json;
} settings = {.program = "feedline", .least = LOG_LEVEL_WARNING};

void log_configure(const char *program, enum log_level least, bool as_json)
{
    settings.program = program;
    settings.least = least;
    settings.as_json = as_json;
}

static void write_json(enum log_level level, const char *message)
{
    json_auto_t *line = json_pack("{sIssssss}", "time_ms", (json_int_t)clock_wall_ms(), "level",
                                  log_level_names[level], "program", settings.program, "message", message);
    AUTO(free_pointer) char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);
    fprintf(stderr, "%s\n", text);
}

/* So that a line break in a name or an error cannot pass for the start of another entry. */
static char *indent(const char *message)
{
    VEC(char) text = {0};
    for (const char *at = message; *at; at++) {
        VEC_PUSH(&text, *at);
        if (at[0] == '\n' && at[1] != ' ')
            VEC_APPEND(&text, "  ", 2);
    }
    VEC_PUSH(&text, '\0');
    return text.items;
}

void log_at(enum log_level level, const char *format, ...)
{
    if (level < settings.least)
        return;
    char message[2 * sizeof(feedline_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_repair_utf8(message);
    url_hide_secrets(message);
    if (settings.as_json) {
        write_json(level, message);
        return;
    }
    text_disarm(message);
    AUTO(free_pointer) char *indented = indent(message);
    fprintf(stderr, "%s: %s%s\n", settings.program, level == LOG_LEVEL_WARNING ? "warning: " : "", indented);
}
