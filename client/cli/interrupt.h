/* SIGINT and SIGTERM as a request to stop, for a command that has something to finish first. From the
 * request on, no system call of the main thread blocks for long: it returns EINTR. */
#pragma once

#include <stdbool.h>

/* The library's waits do not end on a request, so give them this long at a time. */
#define INTERRUPT_POLL_SECONDS 0.05

void interrupt_watch(void);
bool interrupt_requested(void);

/* Whether the request is so old that whatever is half done should be left. */
bool interrupt_overdue(void);

/* Ends early on a request. */
void interrupt_sleep(double seconds);

/* After a request, ends the process by its signal, so that a shell or a scheduler sees the cause. */
void interrupt_pass_on(void);
