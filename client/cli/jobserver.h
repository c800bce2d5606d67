/* `feedline jobserver`: runs a command in a pool of CPU slots, or reports on workers' event logs. */
#pragma once

#include "common/flags/flags.h"

extern const struct command jobserver_command;

/* argv[0] is "jobserver". Returns the exit code. */
int jobserver_main(int argc, char **argv);
