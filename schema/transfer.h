/* The calls that carry the built-in transfers. Their numbers are 64 to 95. */
#pragma once

#include "schema/link.h"

#define TRANSFER_CALLS(CALL)
