/* Threads for work that mostly waits on a network. They start when there is work and leave when there is
 * none. Any thread may call. */
#pragma once

typedef void errands_run(void *context);

/* `run` is called once for each wake. */
struct errands *errands_create(errands_run *run, void *context);
/* Says that there is one more piece of work. */
void errands_wake(struct errands *errands);
/* Waits for the threads, which first finish what work there is. */
void errands_destroy(struct errands *errands);
