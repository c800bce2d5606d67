/* Runs the steps that see a window of samples at once, on the runner's thread. The `window_*` functions that
 * such a step calls are declared with the rest of a step's interface, in worker/step/sample.h. */
#pragma once

#include "worker/engine/runner.h"

/* Replaces the runner's samples with what a window step, and the plain steps after it, make of them.
 * Samples with late fields are left unfinished if they can wait for the block: see the runner's `late_step`.
 */
MUST_USE feedline_status windows_apply(struct runner *runner, const struct planned_step *step,
                                       feedline_error *error);

/* Takes a sample that the window step emitted through the plain steps after it. */
MUST_USE feedline_status window_finish_sample(struct runner *runner, const struct planned_step *step,
                                              feedline_sample *sample, feedline_error *error);
