/* The status in Prometheus's text format. */
#pragma once

#include "common/json.h"

/* The caller frees it. */
char *metrics_format(const json_t *status);
