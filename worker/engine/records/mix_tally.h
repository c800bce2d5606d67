/* What the engine does for each sample of a mix, and its account of what each row has from each part. */
#pragma once

#include "worker/engine/runner.h"

/* For a sample that has passed its part's steps. */
void mix_tally_leave_part(const struct planned_mix *mix, feedline_sample *sample);
/* For a group's samples, before its first window. */
void mix_tally_begin_group(struct runner *runner);
/* The group's first `rows` samples are now the block's last rows, and a fault has kept `unmade` more from it.
 * Rows that a window has made share its records evenly. */
void mix_tally_end_group(struct runner *runner, size_t rows, size_t unmade);
void mix_tally_end_split(struct runner *runner);
