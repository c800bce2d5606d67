/* A user's program, which prints what it gets from both libraries. It takes the folder of Feedline's
 * programs. */
#include <feedline/client.h>
#include <feedline/worker.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS                                                                                         \
    "{\"source\": {\"type\": \"pairs\", \"files\": \"{a,b}.txt\"}, \"ops\": [{\"op\": \"shuffle\"}, " \
    "{\"op\": \"dice\"}, {\"op\": \"backwards\"}"

static feedline_error error;

static void must(feedline_status status)
{
    if (status == FEEDLINE_OK)
        return;
    fprintf(stderr, "status %d: %s\n", status, error.message);
    exit(1);
}

static bool print_next(feedline_loader *loader)
{
    feedline_element *element;
    feedline_status status = feedline_loader_next(loader, -1, &element, &error);
    if (status == FEEDLINE_END)
        return false;
    must(status);
    printf("%" PRIu64 " samples", element->num_samples);
    for (size_t i = 0; i < element->num_fields; i++) {
        const feedline_tensor *tensor = element->fields[i].tensors;
        printf(", %s %s of rank %d ", element->fields[i].name, feedline_dtype_name(tensor->dtype),
               tensor->rank);
        for (size_t at = 0; at < tensor->size; at++)
            printf("%02x", ((const uint8_t *)tensor->data)[at]);
    }
    puts("");
    element->release(element);
    return true;
}

static void read_and_resume(const feedline_loader_options *options)
{
    feedline_loader *loader;
    uint64_t length;
    char *checkpoint;
    must(feedline_loader_open(options, &loader, &error));
    must(feedline_loader_length(loader, -1, &length, &error));
    must(feedline_loader_set_epoch(loader, 1, &error));
    print_next(loader);
    must(feedline_loader_save(loader, &checkpoint, &error));
    feedline_loader_close(loader);

    must(feedline_loader_open(options, &loader, &error));
    must(feedline_loader_restore(loader, checkpoint, &error));
    feedline_free(checkpoint);
    while (print_next(loader))
        continue;
    feedline_stats stats = {.size = sizeof stats};
    feedline_loader_stats(loader, &stats);
    printf("%" PRIu64 " elements, %" PRIu64 " samples since resuming\n", stats.elements, stats.samples);
    feedline_loader_cancel(loader);
    printf("after a cancel: status %d\n", feedline_loader_length(loader, -1, &length, &error));
    feedline_loader_close(loader);
}

static void read_from_own_worker(feedline_loader_options options)
{
    const char *const tags[] = {"own", NULL};
    feedline_worker_options settings = {.size = sizeof settings,
                                        .dispatcher = options.dispatcher,
                                        .access = options.access,
                                        .threads = 1,
                                        .tags = tags};
    feedline_worker *worker;
    must(feedline_worker_load_plugin("plugin.so", &error));
    must(feedline_add_plugin(feedline_worker_local_transfer, &error));
    must(feedline_worker_start(&settings, &worker, &error));
    options.transfer = "local";
    options.worker_tags = tags;
    options.rank = 1;
    options.world_size = 2;
    options.tail = FEEDLINE_TAIL_UNEVEN;
    read_and_resume(&options);
    feedline_worker_stop(worker, 0);
}

static void save_snapshot(feedline_loader_options options)
{
    feedline_snapshot_options settings = {sizeof settings, "saved-by-the-program", 8};
    feedline_snapshot *snapshot;
    options.pipeline = STEPS "]}";
    must(feedline_snapshot_open(&options, &settings, &snapshot, &error));
    must(feedline_snapshot_write(snapshot, -1, &error));
    feedline_snapshot_progress progress = {.size = sizeof progress};
    feedline_snapshot_stats(snapshot, &progress);
    printf("saved %" PRIu64 " samples in %" PRIu64 " chunks\n", progress.samples, progress.chunks);
    feedline_snapshot_close(snapshot);
}

int main(int argc, char **argv)
{
    printf("an empty pipeline: status %d\n", feedline_check_pipeline("{}", true, &error));
    feedline_cluster_options settings = {sizeof settings, 1, argv[1],
                                         (const char *const[]){"plugin.so", NULL}};
    feedline_cluster *cluster;
    must(feedline_load_plugin("plugin.so", &error));
    must(feedline_cluster_start(&settings, &cluster, &error));
    feedline_loader_options options = {
        .size = sizeof options,
        .dispatcher = feedline_cluster_address(cluster),
        .access = feedline_cluster_access(cluster),
        .pipeline = STEPS ", {\"op\": \"batch\", \"size\": 3}]}",
        .folder = "data",
        .seed = 5,
    };
    read_and_resume(&options);
    save_snapshot(options);

    char *id;
    must(feedline_register(&options, "pairs", &id, &error));
    options.pipeline = options.folder = NULL;
    options.dataset = id;
    read_from_own_worker(options);
    feedline_free(id);
    feedline_cluster_stop(cluster);
    return 0;
}
