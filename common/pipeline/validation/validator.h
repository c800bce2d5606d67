/* Checks a value against a JSON Schema, and copies it in one spelling: 64.0 becomes 64, a lone value a
 * list where `x-repeat` says so, an object a list of its members where `x-ordered` says that their order
 * counts, and a relative path an absolute one.
 *
 * Beyond the keywords of assertions.h it knows properties, additionalProperties, propertyNames, items,
 * anyOf, oneOf (read as anyOf), $ref within the document, default, and the formats "path" and "pattern".
 * It ignores the rest. */
#pragma once

#include "common/pipeline/validation/place.h"

enum spelling {
    SPELLING_FULL,     /* with every default */
    SPELLING_SHORT,    /* with no setting that equals its default */
    SPELLING_PORTABLE, /* short, and with null for each path or list of paths */
};

struct validator {
    json_t *document; /* where $ref points */
    enum spelling spelling;
    const char *folder; /* where relative paths start, or NULL */
    json_t *schemes;    /* NULL, or gets those of the URLs among the paths as its keys, such as "s3://" */

    /* Takes over at a schema that has a `discriminator`. */
    feedline_status (*check_step)(const struct validator *validator, json_t *schema, json_t *value,
                                  const struct json_place *place, json_t **copy, feedline_error *error);
    void *context;
};

/* The caller releases `*copy`, even after a failure. It may share strings and numbers with `value`. A NULL
 * schema admits anything. */
MUST_USE feedline_status validator_check(const struct validator *validator, json_t *schema, json_t *value,
                                         const struct json_place *place, json_t **copy,
                                         feedline_error *error);
