/* Running a worker inside another program. Link with `pkg-config --libs feedline-worker`. */
#ifndef FEEDLINE_WORKER_H
#define FEEDLINE_WORKER_H

#include <feedline/base.h>
#include <feedline/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct feedline_worker feedline_worker;

/* Each member means what feedline-worker's flag of that name means, and zero is its default. Lists end
 * with NULL. Strings are borrowed for the call. */
typedef struct feedline_worker_options {
    size_t size;
    const char *dispatcher, *listen, *advertise;
    const feedline_access *access;
    bool insecure;
    uint32_t threads;
    uint64_t memory;
    const char *cache_dir;
    uint64_t cache_size;
    const char *const *tags;
    const char *const *allow;
    const char *jobserver, *event_log;
    double release_debounce, resize_debounce; /* negative is none */
} feedline_worker_options;

/* Add sources, operators and transfers to the workers that this process starts later. */
FEEDLINE_API feedline_status feedline_worker_load_plugin(const char *path, feedline_error *error);
FEEDLINE_API feedline_status feedline_worker_add_plugin(feedline_plugin_entry_point *entry,
                                                        feedline_error *error);

/* Give this to `feedline_add_plugin`, and loaders reach this process's workers by the `local` transfer. */
FEEDLINE_API feedline_plugin_entry_point feedline_worker_local_transfer;

/* Returns once the worker listens. It registers, and later registers again, in the background. */
FEEDLINE_API feedline_status feedline_worker_start(const feedline_worker_options *options,
                                                   feedline_worker **worker, feedline_error *error);
FEEDLINE_API const char *feedline_worker_address(const feedline_worker *worker);

/* Lets clients fetch the work in progress for up to `grace` seconds, then stops and frees the worker. */
FEEDLINE_API void feedline_worker_stop(feedline_worker *worker, double grace);

/* All of feedline-worker: flags, signals and exit code. Call it before the process has other threads. */
FEEDLINE_API int feedline_worker_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
