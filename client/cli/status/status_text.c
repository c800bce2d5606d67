#include "client/cli/status/status_text.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"

enum { BAR_WIDTH = 20, MOST_ENDED_JOBS = 5 };

static struct shown_text show_text(const json_t *string)
{
    struct shown_text shown;
    snprintf(shown.text, sizeof shown.text, "%s", json_is_string(string) ? json_string_value(string) : "");
    text_repair_utf8(shown.text);
    text_disarm(shown.text);
    for (char *at = shown.text; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    return shown;
}

struct shown_text status_text_at(const json_t *object, const char *key)
{
    return show_text(json_object_get(object, key));
}

static void write_count(struct stdout_buffer *output, int64_t count, const char *noun)
{
    output_format(output, "%" PRId64 " %s%s", count, noun, plural((uint64_t)count));
}

static void write_bar(struct stdout_buffer *output, double share)
{
    output_format(output, "%3.0f%% ", share * 100);
    for (int i = 0; i < BAR_WIDTH; i++)
        output_char(output, i + 0.5 < share * BAR_WIDTH ? '#' : '.');
}

static void write_duration(struct stdout_buffer *output, double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < COUNT_OF(units); unit++)
        seconds *= 1000;
    output_format(output, "%.*f %s", seconds < 10 ? 1 : 0, seconds, units[unit]);
}

static void write_costs(const json_t *job, struct stdout_buffer *output)
{
    if (!json_is_number(json_object_get(job, "sample_seconds")))
        return;
    output_text(output, "  cost      ");
    write_duration(output, json_number_at(job, "sample_seconds"));
    output_format(output, " a sample: %.0f%% computing, %.0f%% waiting for storage\n",
                  100 * json_number_at(job, "computing_share"), 100 * json_number_at(job, "storage_share"));
    size_t i;
    const json_t *stage;
    json_array_foreach (json_object_get(job, "operators"), i, stage) {
        output_format(output, "%s%15.0f%%  ", i ? "" : "             CPU  time\n",
                      100 * json_number_at(stage, "cpu_share"));
        write_bar(output, json_number_at(stage, "time_share"));
        struct shown_text name = status_text_at(stage, "name"), place = status_text_at(stage, "place");
        output_format(output, text_equal(name.text, place.text) ? "  %s\n" : "  %s (%s)\n", name.text,
                      place.text);
    }
}

static void write_reading(const json_t *job, struct stdout_buffer *output)
{
    int64_t position = json_integer_at(job, "position"), length = json_integer_at(job, "length");
    output_format(output, "  verdict   %s\n  progress  ", status_text_at(job, "verdict").text);
    if (length) {
        write_bar(output, (double)position / (double)length);
        output_text(output, "  ");
    }
    output_format(output, "epoch %" PRId64 ", record %" PRId64, json_integer_at(job, "epoch"), position);
    if (length)
        output_format(output, " of %" PRId64, length);
    output_format(output, "\n  rate      %.0f samples/s to ", json_number_at(job, "samples_per_second"));
    write_count(output, json_integer_at(job, "trainers"), "trainer");
    output_format(output, ", who could take %.0f\n  waiting   ", json_number_at(job, "demand_per_second"));
    write_bar(output, json_number_at(job, "waiting_share"));
    output_char(output, '\n');
}

static void write_parts(const json_t *job, struct stdout_buffer *output)
{
    size_t i;
    const json_t *part;
    json_array_foreach (json_object_get(job, "parts"), i, part) {
        output_format(output, "  part      %s: ", status_text_at(part, "name").text);
        write_count(output, json_integer_at(part, "samples"), "sample");
        if (json_is_integer(json_object_get(part, "tokens"))) {
            output_text(output, ", ");
            write_count(output, json_integer_at(part, "tokens"), "token");
        }
        output_format(output, ", %.2f passes\n", json_number_at(part, "passes"));
    }
}

static void write_job(const json_t *job, struct stdout_buffer *output)
{
    struct shown_text name = status_text_at(job, "name"), error = status_text_at(job, "error");
    output_format(output, "\njob %s", status_text_at(job, "id").text);
    if (*name.text)
        output_format(output, " \"%s\"", name.text);
    output_format(output, ": %s\n", status_text_at(job, "state").text);
    if (*error.text)
        output_format(output, "  error     %s\n", error.text);
    const json_t *left_out = json_object_get(job, "left_out");
    for (size_t i = 0; i < json_array_size(left_out); i++)
        output_format(output, "  warning   %s\n", status_text_at(json_array_get(left_out, i), "error").text);
    bool is_read = json_integer_at(job, "trainers") > 0;
    if (is_read)
        write_reading(job, output);
    output_text(output, "  so far    ");
    write_count(output, json_integer_at(job, "samples"), "sample");
    output_text(output, ", ");
    write_count(output, json_integer_at(job, "skipped"), "skipped record");
    output_format(output, ", %.1f s of waiting\n", json_number_at(job, "waited_seconds"));
    write_parts(job, output);
    if (is_read)
        write_costs(job, output);
}

/* Those that are being read, and then the newest of the others. */
static void write_jobs(const json_t *jobs, struct stdout_buffer *output)
{
    size_t count = json_array_size(jobs), ended = 0;
    for (size_t i = 0; i < count; i++)
        if (json_integer_at(json_array_get(jobs, i), "trainers"))
            write_job(json_array_get(jobs, i), output);
    for (size_t i = count; i-- > 0;)
        if (!json_integer_at(json_array_get(jobs, i), "trainers") && ended++ < MOST_ENDED_JOBS)
            write_job(json_array_get(jobs, i), output);
    if (ended > MOST_ENDED_JOBS)
        output_format(output, "\nand %zu more that nobody reads: see --format json\n",
                      ended - MOST_ENDED_JOBS);
}

static void write_workers(const json_t *workers, struct stdout_buffer *output)
{
    size_t i, j;
    const json_t *worker, *tag;
    int width = (int)strlen("worker");
    json_array_foreach (workers, i, worker)
        width = MAX(width, (int)strlen(status_text_at(worker, "address").text));
    if (json_array_size(workers))
        output_format(output, "\n%-*s  state     threads  busy\n", width, "worker");
    json_array_foreach (workers, i, worker) {
        output_format(output, "%-*s  %-8s  %7" PRId64 "  ", width, status_text_at(worker, "address").text,
                      status_text_at(worker, "state").text, json_integer_at(worker, "threads"));
        write_bar(output, json_number_at(worker, "busy"));
        json_array_foreach (json_object_get(worker, "tags"), j, tag)
            output_format(output, "%s%s", j ? ", " : "  ", show_text(tag).text);
        output_char(output, '\n');
    }
}

void status_write(const json_t *status, struct stdout_buffer *output)
{
    output_format(output, "%s\n", status_text_at(status, "verdict").text);
    write_count(output, json_integer_at(status, "workers_running"), "worker");
    output_text(output, ", ");
    write_count(output, json_integer_at(status, "trainers"), "trainer");
    output_format(output, ", %.0f samples/s, %.0f%% waiting\n", json_number_at(status, "samples_per_second"),
                  100 * json_number_at(status, "waiting_share"));
    write_jobs(json_object_get(status, "jobs"), output);
    write_workers(json_object_get(status, "workers"), output);
}
