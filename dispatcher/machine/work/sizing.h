/* How large splits are, and how many a client may have under way. None of this shows in the output. */
#pragma once

#include "dispatcher/machine/entities/client.h"
#include "dispatcher/machine/entities/worker.h"

void job_measure(struct job *job, const struct split_report *report);
/* How many positions a new split should have. */
uint64_t split_size(const struct machine *machine, const struct client *client);
/* At most `count`, and fewer if splits that large have outgrown their estimates. At least a window. */
uint64_t split_safe_count(const struct job *job, uint64_t count);
/* The split has outgrown its estimate. Whatever becomes of the job's estimates, it will come again in halves.
 */
void split_cut_in_half(struct iteration *iteration, struct split split);
/* At most `count`, so that a split from `start` spans no such cut. */
uint64_t split_count_before_cut(const struct iteration *iteration, uint64_t start, uint64_t count);
/* The size at which a worker is to give up a new split of so many positions. */
uint64_t split_most_bytes(const struct machine *machine, const struct client *client,
                          const struct worker *worker, uint64_t count);
/* Whether one more of the job's splits would fit in the worker's memory beside those that it is running. */
bool split_fits_worker(const struct machine *machine, const struct client *client,
                       const struct worker *worker);
/* How many pending splits the client may have at once. */
uint64_t pending_split_limit(const struct machine *machine, const struct client *client);
uint64_t job_patience_ms(const struct job *job);
bool job_is_worth_keeping(const struct job *job);
/* Whether workers that computed splits of this size would download much of the same. */
bool splits_share_downloads(const struct job *job, uint64_t count);
