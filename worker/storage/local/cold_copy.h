/* Copying what this thread will not read again. Any thread may call. */
#pragma once

#include <stddef.h>

/* Where this thread last began a row of a block. It is only a hint for speed, and is not passed down as an
 * argument because sources read into a block and into their own scratch memory by the same calls. */
extern _Thread_local const void *cold_destination;

/* As memcpy, but past the CPU's caches, which would first fetch each line that is about to be overwritten. */
void cold_copy(void *into, const void *from, size_t size);
