/* A progress bar on stderr, if that is a terminal. */
#pragma once

#include <feedline/client.h>

/* Whether it is time to draw again. One thread calls this and the drawing functions. */
bool progress_is_due(void);

/* `total` may be FEEDLINE_UNKNOWN. */
void progress_draw(const char *title, uint64_t done, uint64_t total, const char *remark);

/* Indexing until the first element, and then the epoch. */
void progress_draw_loader(feedline_loader *loader);

/* Clears the bar's line for something else. Any thread may call it. */
void progress_erase(void);

/* "9.6 MB", for people: pass `progress_amount(bytes, "B").text`. */
struct amount_text {
    char text[48];
};
struct amount_text progress_amount(double amount, const char *unit);
