/* Command lines. One table gives a command its parser, its --help, its man page and its completion. */
#pragma once

#include <feedline/base.h>

#include "common/error.h"

enum flag_kind {
    FLAG_SWITCH,  /* bool */
    FLAG_TEXT,    /* const char * */
    FLAG_TEXTS,   /* const char **, ending with NULL: the flag may be repeated */
    FLAG_NUMBER,  /* uint64_t */
    FLAG_SIZE,    /* uint64_t, with K, M or G */
    FLAG_SECONDS, /* double, not negative */
    FLAG_CHOICE,  /* int: the value's place in `value_name`, which reads "a|b|c" */
};

struct flag {
    const char *name; /* without the dashes */
    enum flag_kind kind;
    size_t offset; /* in the command's own struct of values, which holds the defaults beforehand */
    const char *value_name;
    const char *help;
    uint64_t least, most; /* of a number or size; a `most` of 0 is no bound */
};

struct command {
    const char *name;         /* "feedline read" */
    const char *operands;     /* for the usage line; NULL if it takes none */
    const char *summary;      /* one line */
    const char *details;      /* paragraphs and examples, or NULL */
    const struct flag *flags; /* ends with a NULL name */
};

/* What every command has: its operands, and the flags for access and logging. */
struct invocation {
    char **operands; /* ends with NULL */
    int num_operands;
    feedline_access access; /* with the token already read from --token-file */
};

/* Exits with 0 after --help or --version, and with 2 after wrong usage. Configures the log. What it
 * allocates stays reachable until the process exits. */
struct invocation flags_parse(const struct command *command, int argc, char **argv, void *values);

/* Reports wrong usage that only the command can see, and exits with 2. */
__attribute__((noreturn))
PRINTF(2, 3) void flags_refuse(const struct command *command, const char *format, ...);
