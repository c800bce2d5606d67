#include <glob.h>
#include <stdio.h>

#include "common/base/json.h"
#include "common/base/limits.h"
#include "tests/unit/jobserver/load.h"

TestSuite(pool, .timeout = 60);

static int num_compute_threads(void)
{
    glob_t names;
    cr_assert_eq(glob("/proc/self/task/*/comm", 0, NULL, &names), 0);
    int count = 0;
    for (size_t i = 0; i < names.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(names.gl_pathv[i], "re");
        if (!file)
            continue;
        count += fgets(name, sizeof name, file) && text_equal(name, "compute\n");
        fclose(file);
    }
    globfree(&names);
    return count;
}

Test(pool, starts_jobs_in_order_and_cancelled_ones_never)
{
    struct load load;
    load_start(&load, (struct thread_pool_options){.threads = 1, .jobserver = "none"});
    load_submit(&load, 5);
    EVENTUALLY(load.running == 1);
    load_submit(&load, 1);
    cr_assert(thread_pool_cancel(load.pool, &load.jobs[2].job));
    cr_assert_not(thread_pool_cancel(load.pool, &load.jobs[2].job));
    cr_assert_not(thread_pool_cancel(load.pool, &load.jobs[0].job));
    load_stop(&load);

    const int expected[] = {0, 1, 3, 4, 5};
    cr_assert_eq(load.started, 5);
    cr_assert_arr_eq(load.order, expected, sizeof expected);
}

Test(pool, has_threads_only_while_there_is_work)
{
    struct load load;
    load_start(&load,
               (struct thread_pool_options){.threads = 3, .jobserver = "none", .resize_debounce_ms = 20});
    for (int round = 0; round < 2; round++) {
        EVENTUALLY(num_compute_threads() == 0);
        load_submit(&load, 5);
        EVENTUALLY(load.running == 3);
        cr_assert_eq(num_compute_threads(), 3);
        load_finish(&load, 5);
    }
    load_stop(&load);
    cr_assert_eq(load.started, 10);
}

Test(pool, refuses_what_it_cannot_do)
{
    struct thread_pool *pool;
    feedline_error error;
    cr_assert_eq(
        thread_pool_start(&(struct thread_pool_options){.threads = LIMIT_THREADS + 1}, &pool, &error),
        FEEDLINE_INVALID);
    struct thread_pool_options options = {.threads = 1, .jobserver = "none", .event_log = "/no/such/log"};
    cr_assert_eq(thread_pool_start(&options, &pool, &error), FEEDLINE_IO);
    cr_assert_str_eq(error.message, "cannot write the event log /no/such/log: No such file or directory");
}

Test(pool, logs_each_change)
{
    char path[] = "/tmp/feedline-events-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "r");
    struct load load;
    load_start(&load, (struct thread_pool_options){.threads = 1, .jobserver = "none", .event_log = path});
    unlink(path);
    load_submit(&load, 1);
    EVENTUALLY(load.running == 1);
    load_submit(&load, 1);
    load_stop(&load);

    /* The slot is never free between the two jobs. */
    const char *const expected[] = {"start 1 1 0", "jobs 1 1 1", "jobs 1 0 0", "jobs 1 0 1",
                                    "jobs 1 0 0",  "jobs 1 1 0", "stop 1 1 0"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        AUTO(json_decrefp) json_t *line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL);
        AUTO(free_pointer)
        char *seen = xformat("%s %d %d %d", json_text_at(line, "event"), (int)json_integer_at(line, "owned"),
                             (int)json_integer_at(line, "free"), (int)json_integer_at(line, "pending"));
        cr_assert_str_eq(seen, expected[i]);
        cr_assert_eq(json_integer_at(line, "pid"), getpid());
    }
    fclose(file);
}
