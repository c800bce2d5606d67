#include "client/cli/progress.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

enum { REDRAW_MS = 100, BAR_WIDTH = 24, DEFAULT_COLUMNS = 80 };

static atomic_bool is_shown;

bool progress_is_due(void)
{
    static uint64_t due_ms;
    uint64_t now = clock_read_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
    if (now < due_ms)
        return false;
    due_ms = isatty(STDERR_FILENO) ? now + REDRAW_MS : NEVER_MS;
    return due_ms != NEVER_MS;
}

void progress_draw(const char *title, uint64_t done, uint64_t total, const char *remark)
{
    char bar[BAR_WIDTH + 16] = "";
    if (total && total != FEEDLINE_UNKNOWN) {
        double share = (double)MIN(done, total) / (double)total;
        snprintf(bar, sizeof bar, "[%*s] %3d%%  ", BAR_WIDTH, "", (int)(share * 100));
        memset(bar + 1, '#', (size_t)(share * BAR_WIDTH));
    }
    /* A line that wrapped could not be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    AUTO(free_pointer) char *line = xformat("%s  %s%s", title, bar, remark);
    fprintf(stderr, "\r%.*s\033[K", (window.ws_col ?: DEFAULT_COLUMNS) - 1, line);
    is_shown = true;
}

void progress_draw_loader(feedline_loader *loader)
{
    feedline_stats stats = {0};
    feedline_loader_stats(loader, &stats);
    if (stats.elements) {
        AUTO(free_pointer) char *title = xformat("epoch %" PRIu64, stats.epoch);
        AUTO(free_pointer)
        char *remark = xformat("%" PRIu64 " samples, %.0f/s", stats.samples,
                               (double)stats.samples / MAX(stats.elapsed, REDRAW_MS / 1e3));
        progress_draw(title, stats.position, stats.length, remark);
    } else if (stats.files_indexed < stats.files) {
        AUTO(free_pointer)
        char *remark = xformat("%" PRIu64 " of %" PRIu64 " files", stats.files_indexed, stats.files);
        progress_draw("indexing", stats.files_indexed, stats.files, remark);
    } else {
        progress_draw("starting", 0, FEEDLINE_UNKNOWN, "");
    }
}

void progress_erase(void)
{
    if (atomic_exchange(&is_shown, false))
        fputs("\r\033[K", stderr);
}

struct amount_text progress_amount(double amount, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t prefix = 0;
    for (; amount >= 1000 && prefix + 1 < COUNT_OF(prefixes); prefix++)
        amount /= 1000;
    struct amount_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s%s", prefix ? 1 : 0, amount, prefixes[prefix], unit);
    return result;
}
