/* Lines on stderr, from any thread. Control characters in them are made harmless, and URLs lose their
 * secrets. */
#pragma once

#include "common/base/error.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };
extern const char *const log_level_names[];

/* Call before other threads start. Without it, lines are text, from "feedline", at warning and above. */
void log_configure(const char *program, enum log_level least, bool as_json);

PRINTF(2, 3) void log_at(enum log_level level, const char *format, ...);

#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_at(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
