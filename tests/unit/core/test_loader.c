/* The C API, against a dispatcher and a worker in this process. */
#include <criterion/criterion.h>
#include <feedline/client.h>
#include <feedline/worker.h>

#include <unistd.h>

#include "common/base/thread.h"
#include "dispatcher/dispatcher.h"
#include "tests/unit/eventually.h"

#define TEN_IN_FOURS \
    "{\"source\": {\"type\": \"range\", \"stop\": 10}, \"ops\": [{\"op\": \"batch\", \"size\": 4}]}"
#define SUCCEEDS(call) cr_assert_eq(call, FEEDLINE_OK, "%s", error.message)

static struct dispatcher *dispatcher;
static feedline_worker *worker;
static feedline_loader *loader;
static feedline_error error;

static void start_dispatcher(void)
{
    struct dispatcher_options options = {"127.0.0.1:0",
                                         .config = {DEFAULT_WORKER_TIMEOUT_MS, DEFAULT_RETENTION_MS}};
    SUCCEEDS(dispatcher_start(&options, &dispatcher, &error));
}

static void stop_all(void)
{
    feedline_loader_close(loader);
    feedline_worker_stop(worker, 0);
    dispatcher_stop(dispatcher);
}

TestSuite(loader, .timeout = 60, .init = start_dispatcher, .fini = stop_all);

static void start_worker(void)
{
    feedline_worker_options options = {sizeof options, dispatcher_address(dispatcher), .jobserver = "none"};
    SUCCEEDS(feedline_worker_start(&options, &worker, &error));
}

static void open_loader(feedline_loader_options options)
{
    options.dispatcher = dispatcher_address(dispatcher);
    options.pipeline = TEN_IN_FOURS;
    SUCCEEDS(feedline_loader_open(&options, &loader, &error));
}

/* The next element's first id, or -1 at an epoch's end. */
static int64_t next_id(void)
{
    feedline_element *element;
    feedline_status status = feedline_loader_next(loader, -1, &element, &error);
    if (status == FEEDLINE_END)
        return -1;
    SUCCEEDS(status);
    int64_t id = *(int64_t *)element->fields->tensors->data;
    element->release(element);
    return id;
}

static void assert_ids(const int64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cr_assert_eq(next_id(), ids[i], "element %zu", i);
}
#define ASSERT_IDS(...) assert_ids((int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

Test(loader, ends_each_epoch_once_and_the_last_for_good)
{
    start_worker();
    open_loader((feedline_loader_options){.epoch = 5, .epochs = 2});
    ASSERT_IDS(0, 4, 8, -1, 0, 4, 8, -1, -1);
    feedline_stats stats = {sizeof stats};
    feedline_loader_stats(loader, &stats);
    cr_assert(stats.epoch == 7 && stats.elements == 6 && stats.samples == 20 && stats.bytes == 160);
}

Test(loader, calls_without_an_address_go_to_the_environments_dispatcher)
{
    unsetenv("FEEDLINE_DISPATCHER");
    cr_assert_eq(feedline_remove(NULL, NULL, NULL, "ten", &error), FEEDLINE_INVALID);
    setenv("FEEDLINE_DISPATCHER", dispatcher_address(dispatcher), true);
    char *id;
    SUCCEEDS(feedline_register(&(feedline_loader_options){.pipeline = TEN_IN_FOURS}, "ten", &id, &error));
    SUCCEEDS(feedline_remove(NULL, NULL, NULL, id, &error));
    feedline_free(id);
}

Test(loader, knows_its_length)
{
    start_worker();
    open_loader((feedline_loader_options){.rank = 1, .world_size = 2, .tail = FEEDLINE_TAIL_UNEVEN});
    uint64_t length;
    SUCCEEDS(feedline_loader_length(loader, -1, &length, &error));
    cr_assert_eq(length, 1);
    ASSERT_IDS(4, -1);
}

Test(loader, goes_back_to_a_checkpoint_or_to_an_epochs_start)
{
    start_worker();
    open_loader((feedline_loader_options){0});
    char *checkpoint;
    ASSERT_IDS(0);
    SUCCEEDS(feedline_loader_save(loader, &checkpoint, &error));
    ASSERT_IDS(4, 8, -1, 0);
    SUCCEEDS(feedline_loader_restore(loader, checkpoint, &error));
    feedline_free(checkpoint);
    ASSERT_IDS(4);
    SUCCEEDS(feedline_loader_set_epoch(loader, 0, &error));
    ASSERT_IDS(0, 4, 8, -1);
}

Test(loader, joins_the_next_epoch_before_this_one_is_used_up)
{
    start_worker();
    open_loader((feedline_loader_options){0});
    ASSERT_IDS(0);
    EVENTUALLY(dispatcher_num_active_iterations(dispatcher) >= 2);
    feedline_loader_close(loader);
    loader = NULL;
    EVENTUALLY(dispatcher_num_active_iterations(dispatcher) == 0);
}

Test(loader, repeats_a_failure_until_it_is_moved)
{
    open_loader((feedline_loader_options){.timeout = 5});
    feedline_element *element;
    cr_assert_eq(feedline_loader_next(loader, 0.01, &element, &error), FEEDLINE_AGAIN);
    cr_assert_eq(feedline_loader_next(loader, -1, &element, &error), FEEDLINE_UNAVAILABLE);
    start_worker();
    cr_assert_eq(feedline_loader_next(loader, -1, &element, &error), FEEDLINE_UNAVAILABLE);
    SUCCEEDS(feedline_loader_set_epoch(loader, 0, &error));
    ASSERT_IDS(0);
}

Test(loader, needs_no_size_in_its_options)
{
    feedline_loader_options options = {.dispatcher = dispatcher_address(dispatcher),
                                       .access = &(feedline_access){0},
                                       .pipeline = TEN_IN_FOURS};
    SUCCEEDS(feedline_loader_open(&options, &loader, &error));
}

static void *cancel_once_joined(void *unused)
{
    while (!dispatcher_num_active_iterations(dispatcher))
        usleep(1000);
    feedline_loader_cancel(loader);
    return NULL;
}

Test(loader, a_cancel_ends_the_call_in_progress_and_all_later_ones)
{
    open_loader((feedline_loader_options){0});
    pthread_t canceller = thread_start("canceller", cancel_once_joined, NULL);
    feedline_element *element;
    cr_assert_eq(feedline_loader_next(loader, -1, &element, &error), FEEDLINE_CANCELLED);
    pthread_join(canceller, NULL);
    start_worker();
    uint64_t length;
    cr_assert_eq(feedline_loader_next(loader, -1, &element, &error), FEEDLINE_CANCELLED);
    cr_assert_eq(feedline_loader_length(loader, -1, &length, &error), FEEDLINE_CANCELLED);
}
