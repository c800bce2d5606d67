/* Fitting sequences into few rows, without cutting any. An epoch's order depends on the result, so once it is
 * released it must never change. */
#pragma once

#include <stddef.h>

/* Each length is from 1 to `room`. Sets each one's row, and returns the number of
 * rows. The rows are numbered by where their longest sequences stand, so a random order stays one. */
size_t bin_pack(const size_t *lengths, size_t count, size_t room, size_t *rows);
