#pragma once

#include <criterion/criterion.h>
#include <unistd.h>

#include "common/base/clock.h"

/* Waits for the condition. The bound only ends a failing test, before its suite's timeout does. */
#define EVENTUALLY(condition)                                               \
    for (uint64_t due_ms_ = clock_ms() + 50000; !(condition); usleep(1000)) \
    cr_assert_lt(clock_ms(), due_ms_, "never came true: %s", #condition)
