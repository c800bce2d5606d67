#include "client/cli/jobserver/report.h"

#include <math.h>

#include "common/base/host.h"
#include "common/base/io.h"

enum { TEXT_COLUMNS = 60, STEPS_IN_COLUMN = TIMELINE_STEPS / TEXT_COLUMNS };

/* The counts of a worker, or of all, since a moment of the report's span. */
struct slot_level {
    double since;
    int owned, running, wanting;
};

static void add_to_timeline(struct worker_slot_usage *usage, double from_step, double to_step, int running)
{
    for (int step = (int)from_step; step < to_step && step < TIMELINE_STEPS; step++)
        usage->running[step] += running * (fmin(to_step, step + 1) - fmax(from_step, step));
}

static void charge_worker(struct worker_slot_usage *usage, const struct slot_level *level, double now,
                          double span)
{
    double seconds = now - level->since;
    if (seconds <= 0)
        return;
    usage->busy_seconds += seconds * level->running;
    usage->owned_seconds += seconds * level->owned;
    usage->wanting_seconds += seconds * level->wanting;
    usage->most_running = MAX(usage->most_running, level->running);
    add_to_timeline(usage, level->since / span * TIMELINE_STEPS, now / span * TIMELINE_STEPS, level->running);
}

static void charge_pool(struct slot_usage *usage, const struct slot_level *level, double now)
{
    double seconds = now - level->since;
    if (seconds <= 0)
        return;
    usage->filled_seconds += seconds * MIN((unsigned)level->running, usage->slots);
    usage->oversubscribed_seconds += (unsigned)level->running > usage->slots ? seconds : 0;
    usage->most_running = MAX(usage->most_running, level->running);
}

static void change_level(struct slot_level *level, const struct slot_change *change, double now)
{
    *level = (struct slot_level){.since = now,
                                 .owned = level->owned + change->owned,
                                 .running = level->running + change->running,
                                 .wanting = level->wanting + change->wanting};
}

static struct slot_usage measure(struct slot_history *history, unsigned slots)
{
    int64_t first_us = -1, last_us = -1;
    VEC_EACH (change, &history->changes) {
        if (change->running == 0)
            continue;
        first_us = first_us < 0 ? change->time_us : first_us;
        last_us = change->time_us;
    }
    struct slot_usage usage = {
        .slots = slots,
        .seconds = (double)(last_us - first_us) / 1e6,
        .workers = arena_zeroed(&history->arena, history->workers.count, sizeof *usage.workers),
        .num_workers = history->workers.count,
    };
    for (size_t i = 0; i < usage.num_workers; i++)
        usage.workers[i].worker = &history->workers.items[i];

    struct slot_level all = {0}, *levels = arena_zeroed(&history->arena, usage.num_workers, sizeof *levels);
    VEC_EACH (change, &history->changes) {
        double now = (double)(MAX(MIN(change->time_us, last_us), first_us) - first_us) / 1e6;
        charge_worker(&usage.workers[change->worker], &levels[change->worker], now, usage.seconds);
        charge_pool(&usage, &all, now);
        change_level(&levels[change->worker], change, now);
        change_level(&all, change, now);
    }
    return usage;
}

static void print_shares(const struct slot_usage *usage)
{
    double busy_seconds = 0;
    for (size_t i = 0; i < usage->num_workers; i++)
        busy_seconds += usage->workers[i].busy_seconds;
    printf("\n%6s  %6s  %7s  %6s  %4s  %7s\n", "worker", "share", "running", "owned", "peak", "wanting");
    for (size_t i = 0; i < usage->num_workers; i++) {
        const struct worker_slot_usage *each = &usage->workers[i];
        printf("%6zu  %5.1f%%  %7.2f  %6.2f  %4d  %6.1f%%  %s%s\n", i + 1,
               100 * each->busy_seconds / busy_seconds, each->busy_seconds / usage->seconds,
               each->owned_seconds / usage->seconds, each->most_running,
               100 * each->wanting_seconds / usage->seconds, each->worker->name,
               each->worker->stopped ? "" : ", killed or still running");
    }
}

/* The jobs that `count` workers ran together, as a row of bars. */
static void print_bars(const struct worker_slot_usage *workers, size_t count, unsigned slots)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const long tallest = COUNT_OF(bars) - 1;
    fputs("  |", stdout);
    for (int column = 0; column < TEXT_COLUMNS; column++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            for (int step = 0; step < STEPS_IN_COLUMN; step++)
                sum += workers[i].running[column * STEPS_IN_COLUMN + step];
        long height = lround(sum / STEPS_IN_COLUMN / slots * (double)tallest);
        fputs(bars[sum > 1e-6 ? MAX(MIN(height, tallest), 1) : 0], stdout);
    }
    puts("|");
}

static void print_usage(const struct slot_usage *usage)
{
    printf("slots           %u\n", usage->slots);
    printf("time            %.2f s, from the first job to the last\n", usage->seconds);
    printf("saturation      %.1f%%\n", 100 * usage->filled_seconds / usage->slots / usage->seconds);
    printf("oversubscribed  %.1f%% of the time; the peak was %d running\n",
           100 * usage->oversubscribed_seconds / usage->seconds, usage->most_running);
    print_shares(usage);

    printf("\ntimeline of running jobs: a column is %.3g s, and a full bar is every slot\n",
           usage->seconds / TEXT_COLUMNS);
    for (size_t i = 0; i < usage->num_workers; i++) {
        printf("%6zu", i + 1);
        print_bars(&usage->workers[i], 1, usage->slots);
    }
    printf("%6s", "all");
    print_bars(usage->workers, usage->num_workers, usage->slots);
}

static MUST_USE feedline_status save_svg(const struct slot_usage *usage, const char *path,
                                         feedline_error *error)
{
    FILE *file = fopen(path, "we");
    if (file) {
        slot_usage_write_svg(usage, file);
        bool written = !ferror(file);
        if (fclose(file) == 0 && written)
            return FEEDLINE_OK;
    }
    return FAIL(error, FEEDLINE_IO, "cannot write %s: %m", path);
}

/* A slip such as `--svg *.jsonl` must not cost a log. */
static bool holds_events(const char *path)
{
    struct stat file;
    AUTO(io_close_stream)
    FILE *stream = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "re") : NULL;
    return stream && fgetc(stream) == '{';
}

feedline_status jobserver_report(char **paths, unsigned slots, const char *svg_path, feedline_error *error)
{
    if (svg_path && holds_events(svg_path))
        return FAIL(error, FEEDLINE_INVALID, "--svg would overwrite %s, which looks like an event log",
                    svg_path);
    AUTO(slot_history_free) struct slot_history history = {0};
    TRY(slot_history_read(&history, paths, error));
    struct slot_usage usage = measure(&history, slots ?: history.cores ?: host_usable_cores());
    if (svg_path)
        TRY(save_svg(&usage, svg_path, error));
    if (usage.most_running > 0)
        print_usage(&usage);
    else
        puts("saturation      0.0%: no worker ran a job");
    if (fflush(stdout) != 0)
        return FAIL(error, FEEDLINE_IO, "cannot write the report: %m");
    return FEEDLINE_OK;
}
