#include "common/flags/flags.h"

#include <ctype.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/flags/value.h"
#include "common/flags/writers.h"

enum { GETOPT_OPERAND = 1 };

/* A command's own flags and then the shared ones, in the forms that getopt and text_nearest want. */
struct known_flags {
    size_t count, num_own;
    struct option *options;
    const char **names;
};

static const char *program_name(const struct command *command)
{
    return arena_text_n(&flags_arena, command->name, strcspn(command->name, " "));
}

void flags_refuse(const struct command *command, const char *format, ...)
{
    char message[sizeof(feedline_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_error("%s\n  see `%s --help`", message, command->name);
    exit(2);
}

__attribute__((noreturn)) static void refuse_unknown(const struct command *command, const char *what,
                                                     const char *dashes, const char *word,
                                                     const char *nearest)
{
    if (nearest)
        flags_refuse(command, "unknown %s \"%s\": did you mean %s%s?", what, word, dashes, nearest);
    flags_refuse(command, "unknown %s \"%s\"", what, word);
}

static size_t count_flags(const struct flag *table)
{
    size_t count = 0;
    while (table && table[count].name)
        count++;
    return count;
}

static const struct flag *flag_at(const struct command *command, const struct known_flags *known, size_t at)
{
    return at < known->num_own ? &command->flags[at] : &flags_shared[at - known->num_own];
}

static struct known_flags know_flags(const struct command *command)
{
    struct known_flags known = {.num_own = count_flags(command->flags)};
    known.count = known.num_own + count_flags(flags_shared);
    known.options = arena_zeroed(&flags_arena, known.count + 1, sizeof *known.options);
    known.names = arena_zeroed(&flags_arena, known.count, sizeof *known.names);
    for (size_t i = 0; i < known.count; i++) {
        const struct flag *flag = flag_at(command, &known, i);
        known.names[i] = flag->name;
        known.options[i] = (struct option){
            .name = flag->name, .has_arg = flag->kind == FLAG_SWITCH ? no_argument : required_argument};
    }
    return known;
}

/* getopt takes abbreviations, but a later release's flags could make them ambiguous. */
static void require_full_name(const struct command *command, const struct known_flags *known,
                              const char *argument)
{
    size_t dashes = strspn(argument, "-");
    const char *word = arena_text_n(&flags_arena, argument, strcspn(argument, "="));
    const char *name = word + dashes;
    if (dashes == 2 && text_is_among(name, known->names, known->count))
        return;
    const char *nearest = text_nearest(name, known->names, known->count);
    for (size_t i = 0; i < known->count && !nearest && *name; i++)
        if (text_after(known->names[i], name))
            nearest = known->names[i];
    refuse_unknown(command, "option", "--", word, nearest);
}

/* An empty value is usually a shell variable that is not set, and a flag in its place a forgotten one. */
static bool is_missing(const char *value, const char *argument)
{
    return text_is_empty(value) || (!strchr(argument, '=') && text_after(value, "--"));
}

static void read_arguments(const struct command *command, int argc, char **argv, void *values,
                           struct shared_flags *shared, struct invocation *invocation)
{
    struct known_flags known = know_flags(command);
    invocation->operands = arena_zeroed(&flags_arena, (size_t)argc + 1, sizeof *invocation->operands);
    optind = 0;
    /* With "-" getopt keeps the arguments' order, so `at` is always the one that it has just read. */
    for (int at = 1, found = 0, code; (code = getopt_long(argc, argv, "-:h", known.options, &found)) != -1;
         at = optind) {
        if (code == GETOPT_OPERAND) {
            invocation->operands[invocation->num_operands++] = optarg;
            continue;
        }
        if (text_equal(argv[at], "-h")) {
            shared->help = true;
            continue;
        }
        require_full_name(command, &known, argv[at]);
        if (code == '?')
            flags_refuse(command, "%.*s takes no value", (int)strcspn(argv[at], "="), argv[at]);
        const struct flag *flag = flag_at(command, &known, (size_t)found);
        if (code == ':' || (flag->kind != FLAG_SWITCH && is_missing(optarg, argv[at])))
            flags_refuse(command, "%.*s needs a value", (int)strcspn(argv[at], "="), argv[at]);
        feedline_error error;
        if (flags_store(flag, optarg, (size_t)found < known.num_own ? values : shared, &error))
            flags_refuse(command, "--%s %s", flag->name, error.message);
    }
    for (int at = optind; at < argc; at++)
        invocation->operands[invocation->num_operands++] = argv[at];
}

static const char *read_token(const struct command *command, const char *path)
{
    AUTO(free_pointer) char *token = NULL;
    feedline_error error;
    if (flags_read_file(path, LIMIT_TOKEN_BYTES, &token, &error))
        flags_refuse(command, "--token-file: %s", error.message);
    size_t size = strlen(token);
    while (size && isspace((uint8_t)token[size - 1]))
        size--;
    if (!size)
        flags_refuse(command, "--token-file: %s is empty", path);
    return arena_text_n(&flags_arena, token, size);
}

static void answer_and_exit(const struct command *command, const struct subcommand *subcommands,
                            const struct shared_flags *shared)
{
    if (shared->help)
        flags_write_help(command, subcommands);
    else if (shared->version)
        printf("%s %s\n", program_name(command), FEEDLINE_RELEASE);
    else if (shared->generate == GENERATE_MAN)
        flags_write_man(command, subcommands);
    else if (shared->generate == GENERATE_COMPLETION)
        flags_write_completion(command, subcommands);
    else
        return;
    exit(fflush(stdout) == 0 ? 0 : 1);
}

/* Or else the next file or socket would take a closed one's place, and get the output. Each is opened the
 * wrong way round, so that using it still fails. */
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static struct invocation parse(const struct command *command, const struct subcommand *subcommands, int argc,
                               char **argv, void *values)
{
    struct shared_flags shared = {.log_level = LOG_LEVEL_INFO, .generate = GENERATE_NOTHING};
    struct invocation invocation = {0};
    const char *program = program_name(command);
    occupy_closed_streams();
    log_configure(program, LOG_LEVEL_INFO, false);
    read_arguments(command, argc, argv, values, &shared, &invocation);
    answer_and_exit(command, subcommands, &shared);

    log_configure(program, shared.log_level, shared.log_format);
    invocation.log_level = log_level_names[shared.log_level];
    invocation.log_format = shared.log_format ? "json" : "text";
    if (invocation.num_operands && !command->operands)
        flags_refuse(command, "unexpected argument \"%s\"", invocation.operands[0]);
    invocation.access = shared.access;
    invocation.insecure = shared.insecure;
    if (shared.token_file)
        invocation.access.token = read_token(command, shared.token_file);
    else if (shared.insecure && text_is_empty(getenv("FEEDLINE_TOKEN")))
        invocation.access.token = "";
    return invocation;
}

struct invocation flags_parse(const struct command *command, int argc, char **argv, void *values)
{
    return parse(command, NULL, argc, argv, values);
}

int flags_dispatch(const struct command *program, const struct subcommand *subcommands, int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-') {
        parse(program, subcommands, argc, argv, NULL);
        flags_refuse(program, "name a command first");
    }
    if (text_equal(argv[1], "help"))
        return argc > 2
                   ? flags_dispatch(program, subcommands, 3, (char *[]){argv[0], argv[2], "--help", NULL})
                   : flags_dispatch(program, subcommands, 2, (char *[]){argv[0], "--help", NULL});
    AUTO(vec_cleanup) VEC(const char *) words = {0};
    SUBCOMMANDS_EACH (each, subcommands) {
        VEC_PUSH(&words, flags_command_word(each->command));
        if (text_equal(VEC_LAST(&words), argv[1]))
            return each->run(argc - 1, argv + 1);
    }
    refuse_unknown(program, "command", "", argv[1], text_nearest(argv[1], words.items, words.count));
}
