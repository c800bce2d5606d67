/* --help. */
#include <stdio.h>

#include "common/flags/writers.h"

enum { WIDTH = 80, FLAG_COLUMN = 26, COMMAND_COLUMN = 14 };

/* Writes the words of one line of `text` from `column` on, and returns the column that it reached. */
static int write_words(const char *text, int column, int indent)
{
    while (text += strspn(text, " "), *text && *text != '\n') {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", length, text);
        text += length;
    }
    return column;
}

/* Follows a term that reached `column` with its explanation. */
static void explain(int column, int indent, const char *text)
{
    if (column + 2 > indent)
        printf("\n%*s", indent, "");
    else
        printf("%*s", indent - column, "");
    write_words(text, indent, indent);
    putchar('\n');
}

static void write_details(const char *details)
{
    int column = 0;
    for (const char *line = details; *line;) {
        int length = (int)strcspn(line, "\n");
        if (length && *line != ' ') {
            column = write_words(line, column, 0);
        } else {
            printf("%s%.*s\n", column ? "\n" : "", length, line);
            column = 0;
        }
        line += length + (line[length] == '\n');
    }
    if (column)
        putchar('\n');
}

static void write_flags(const char *title, const struct flag *flags)
{
    printf("\n%s:\n", title);
    FLAGS_EACH (flag, flags) {
        if (!flag->help)
            continue;
        int column = printf("  --%s", flag->name);
        if (flag->kind != FLAG_SWITCH)
            column += printf(" %s%s", flag->value_name, flag->kind == FLAG_TEXTS ? "..." : "");
        explain(column, FLAG_COLUMN, flag->help);
    }
}

void flags_write_help(const struct command *command, const struct subcommand *subcommands)
{
    printf("Usage: %s%s%s%s\n\n", command->name, subcommands ? "" : " [OPTIONS]",
           command->operands ? " " : "", command->operands ?: "");
    write_details(command->summary);
    if (subcommands)
        printf("\nCommands:\n");
    SUBCOMMANDS_EACH (each, subcommands)
        explain(printf("  %s", flags_command_word(each->command)), COMMAND_COLUMN, each->command->summary);
    if (command->details) {
        putchar('\n');
        write_details(command->details);
    }
    if (command->flags && command->flags->name)
        write_flags("Options", command->flags);
    write_flags("Options of every command", flags_shared);
}
