#include "client/cli/jobserver/report.h"
#include "common/base/io.h"
#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/jobserver/protocol.h"

struct slot_state {
    int owned, running;
    bool wanting;
};

/* A worker whose lines may go on. */
struct log_writer {
    json_int_t pid, time_us;
    uint32_t worker;
    struct slot_state state;
};

struct log_reader {
    struct slot_history *history;
    const char *path;
    VEC(struct log_writer) writers;
};

static void change_state(struct log_reader *reader, struct log_writer *writer, struct slot_state state)
{
    VEC_PUSH(&reader->history->changes, (struct slot_change){
                                            .time_us = writer->time_us,
                                            .worker = writer->worker,
                                            .owned = (int16_t)(state.owned - writer->state.owned),
                                            .running = (int16_t)(state.running - writer->state.running),
                                            .wanting = (int8_t)(state.wanting - writer->state.wanting),
                                        });
    writer->state = state;
}

static void end_writer(struct log_reader *reader, struct log_writer *writer)
{
    change_state(reader, writer, (struct slot_state){0});
    *writer = reader->writers.items[--reader->writers.count];
}

static struct log_writer *find_writer(struct log_reader *reader, json_int_t pid)
{
    VEC_EACH (writer, &reader->writers)
        if (writer->pid == pid)
            return writer;
    return NULL;
}

static struct log_writer *add_writer(struct log_reader *reader, json_int_t pid)
{
    struct slot_history *history = reader->history;
    char *name = arena_format(&history->arena, "%s (pid %lld)", reader->path, pid);
    text_repair_utf8(name);
    text_disarm(name);
    for (char *line_break = name; (line_break = strchr(line_break, '\n'));)
        *line_break = '?';
    VEC_PUSH(&reader->writers, (struct log_writer){.pid = pid, .worker = (uint32_t)history->workers.count});
    VEC_PUSH(&history->workers, (struct logged_worker){.name = name});
    return &VEC_LAST(&reader->writers);
}

static MUST_USE feedline_status read_event(struct log_reader *reader, json_t *line, feedline_error *error)
{
    struct slot_history *history = reader->history;
    json_int_t version = json_integer_at(line, "version");
    if (version > EVENT_LOG_VERSION)
        return FAIL(error, FEEDLINE_MISMATCH, "this release reads version %d of the event log, not %lld",
                    EVENT_LOG_VERSION, version);
    json_int_t time_us, pid, owned, spare, pending, cores = 0;
    const char *event;
    json_error_t fault;
    if (json_unpack_ex(line, &fault, 0, "{sI sI ss sI sI sI s?I}", "time_us", &time_us, "pid", &pid, "event",
                       &event, "owned", &owned, "free", &spare, "pending", &pending, "cores", &cores) != 0)
        return FAIL(error, FEEDLINE_FAILED, "not a worker's event: %s", fault.text);
    if (time_us < 0 || spare < 0 || spare > owned || owned > LIMIT_THREADS || pending < 0 || cores < 0 ||
        cores > INT32_MAX)
        return FAIL(error, FEEDLINE_FAILED, "a number is out of range");
    history->cores = MAX(history->cores, (unsigned)cores);

    struct log_writer *writer = find_writer(reader, pid);
    if (writer && text_equal(event, "start")) { /* it was killed, and its successor got the same pid */
        end_writer(reader, writer);
        writer = NULL;
    }
    if (!writer && history->workers.count == LIMIT_EVENT_WORKERS)
        return FAIL(error, FEEDLINE_FAILED, "over the limit of %d workers in one report",
                    LIMIT_EVENT_WORKERS);
    if (!writer)
        writer = add_writer(reader, pid);
    writer->time_us = MAX(writer->time_us, time_us); /* the clock may have been set back */
    change_state(reader, writer,
                 (struct slot_state){.owned = (int)owned,
                                     .running = (int)(owned - spare),
                                     .wanting = pending > 0 && spare == 0});
    if (text_equal(event, "stop")) {
        history->workers.items[writer->worker].stopped = true;
        end_writer(reader, writer);
    }
    return FEEDLINE_OK;
}

static MUST_USE feedline_status read_line(struct log_reader *reader, const char *text, bool at_end,
                                          feedline_error *error)
{
    text = text_skip_byte_order_mark(text);
    if (*text && text[strspn(text, " \t\r\n")] == '\0')
        return FEEDLINE_OK;
    if (!at_end && strlen(text) == LIMIT_EVENT_BYTES && text[LIMIT_EVENT_BYTES - 1] != '\n')
        return FAIL(error, FEEDLINE_FAILED, "not a worker's event: over the limit of %d bytes",
                    LIMIT_EVENT_BYTES);
    json_error_t fault;
    json_auto_t *line = json_loads(text, 0, &fault);
    if (line)
        return read_event(reader, line, error);
    if (!at_end || *text != '{')
        return FAIL(error, FEEDLINE_FAILED, "not a worker's event: %s", fault.text);
    log_warning("%s: ignoring the last line, which is cut short", reader->path);
    return FEEDLINE_OK;
}

static MUST_USE feedline_status read_lines(struct log_reader *reader, FILE *file, feedline_error *error)
{
    char text[LIMIT_EVENT_BYTES + 1];
    for (size_t number = 1; fgets(text, sizeof text, file); number++)
        TRY_IN(read_line(reader, text, feof(file), error), error, "%s, line %zu", reader->path, number);
    if (ferror(file))
        return FAIL(error, FEEDLINE_IO, "cannot read %s: %m", reader->path);
    while (reader->writers.count > 0)
        end_writer(reader, &VEC_LAST(&reader->writers));
    return FEEDLINE_OK;
}

static MUST_USE feedline_status read_log(struct slot_history *history, const char *path,
                                         feedline_error *error)
{
    AUTO(io_close_stream) FILE *file = fopen(path, "re");
    if (!file)
        return FAIL(error, FEEDLINE_NOT_FOUND, "cannot read %s: %m", path);
    struct log_reader reader = {.history = history, .path = path};
    feedline_status status = read_lines(&reader, file, error);
    VEC_FREE(&reader.writers);
    return status;
}

static int compare_times(const void *a, const void *b)
{
    int64_t left = ((const struct slot_change *)a)->time_us, right = ((const struct slot_change *)b)->time_us;
    return (left > right) - (left < right);
}

static bool is_among(const struct stat *file, const struct stat *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (files[i].st_dev == file->st_dev && files[i].st_ino == file->st_ino)
            return true;
    return false;
}

feedline_status slot_history_read(struct slot_history *history, char **paths, feedline_error *error)
{
    AUTO(vec_cleanup) VEC(struct stat) seen = {0};
    for (char **path = paths; *path; path++) {
        struct stat file = {0};
        if (stat(*path, &file) == 0 && is_among(&file, seen.items, seen.count))
            continue;
        VEC_PUSH(&seen, file);
        TRY(read_log(history, *path, error));
    }
    if (history->changes.count == 0)
        return FAIL(error, FEEDLINE_FAILED, "there are no events in %s", paths[1] ? "these logs" : paths[0]);
    qsort(history->changes.items, history->changes.count, sizeof *history->changes.items, compare_times);
    return FEEDLINE_OK;
}

void slot_history_free(struct slot_history *history)
{
    VEC_FREE(&history->changes);
    VEC_FREE(&history->workers);
    arena_free(&history->arena);
}
