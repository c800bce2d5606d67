/* Text to ids, by a `tokenizer.json`. Any thread may call. */
#pragma once

#include "common/base/memory.h"

struct id_run {
    const uint32_t *items;
    size_t count;
};

struct tokenizer;

/* Fails, saying what to install, if the worker lacks the module. */
MUST_USE feedline_status tokenizer_check_module(feedline_error *error);

/* After `tokenizer_check_module`. All who open the same content share one tokenizer, and its caches. */
MUST_USE feedline_status tokenizer_open(const void *json, size_t size, struct tokenizer **opened,
                                        feedline_error *error);
void tokenizer_close(struct tokenizer *tokenizer); /* NULL is fine */

bool tokenizer_find_token(const struct tokenizer *tokenizer, const char *token, size_t size, uint32_t *id);
bool tokenizer_has_id(const struct tokenizer *tokenizer, uint32_t id);

/* The special tokens that belong before each text, or after it. They live as long as the tokenizer. */
struct id_run tokenizer_special_ids(const struct tokenizer *tokenizer, bool after);

/* Is lent a text's ids, in one run or, for a long text, in several. Only the text's last `left` bytes will be
 * read again, so that is 0 for the last run. */
typedef void tokenizer_emit(void *context, struct id_run ids, size_t left);

/* Adds no special tokens. Text that the tokenizer cannot take is FEEDLINE_BAD_RECORD. */
MUST_USE feedline_status tokenizer_encode(const struct tokenizer *tokenizer, const char *text, size_t size,
                                          tokenizer_emit *emit, void *context, feedline_error *error);
