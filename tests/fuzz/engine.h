/* Runs a pipeline as a worker would, confined to one folder and with no cache on disk. Each function computes
 * the epoch's first and last few samples, and requires that they are sound. */
#pragma once

#include "schema/define.h"

void run_pipeline_text(const char *text, const char *folder);

/* A byte picks one of several sources with its settings. This is the name of the file that it reads. */
const char *source_file_name(uint8_t choice);

/* The folder must always be the same. A peer gives `index` as the file's; if it is NULL, the file is scanned.
 */
void run_source(uint8_t choice, const char *folder, const struct blob *index);
