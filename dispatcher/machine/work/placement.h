/* Which workers may serve a job, and which of them gets a client's next split. */
#pragma once

#include "dispatcher/machine/entities/client.h"
#include "dispatcher/machine/entities/task.h"

/* What came of trying to give a client one more split. */
enum assign_result { ASSIGNED, NEEDS_NOTHING, NEEDS_WORKER };

bool worker_suits_job(const struct worker *worker, const struct job *job);
bool worker_suits(const struct machine *machine, const struct worker *worker,
                  const struct iteration *iteration);
/* Why no worker can serve the iteration, or NULL. It lives until the replies are cleared. */
const char *iteration_obstacle(struct machine *machine, const struct iteration *iteration);
/* A ready worker for the client's next split, or NULL. */
struct worker *worker_for(struct machine *machine, const struct client *client);
/* How long a worker is left out that has been so this often before. */
uint64_t placement_pause_ms(uint64_t times);
/* Keeps the task's worker from its iteration for a while. */
void task_suspend(struct machine *machine, struct task *task, const char *why);
/* Lets suspended workers try again. */
void tasks_tick(struct machine *machine, struct iteration *iteration);

/* Empty unless they may have changed since the task's worker was last told. In the output's arena. */
struct job_peers task_news_of_peers(struct machine *machine, struct task *task);
