/* Reading from a Feedline cluster. Link with `pkg-config --libs feedline`.
 *
 * Times are seconds. Strings in options are borrowed for the call. After fork(), the child may only
 * close what it inherited: every other call there fails. */
#ifndef FEEDLINE_CLIENT_H
#define FEEDLINE_CLIENT_H

#include <feedline/base.h>
#include <feedline/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FEEDLINE_UNKNOWN UINT64_MAX

FEEDLINE_API const char *feedline_version(void);
FEEDLINE_API const char *feedline_dtype_name(feedline_dtype dtype);

/* Frees a string that this library returned. */
FEEDLINE_API void feedline_free(char *text);

/* Make a plugin's transfers, and the names of its sources and operators, known to this process. */
FEEDLINE_API feedline_status feedline_load_plugin(const char *path, feedline_error *error);
FEEDLINE_API feedline_status feedline_add_plugin(feedline_plugin_entry_point *entry, feedline_error *error);

/* ---- Elements ---- */

typedef struct feedline_field {
    const char *name;
    /* A batch's strings, bytes and unpadded ragged fields are lists, with a tensor for each sample.
     * Every other field is one tensor. */
    bool is_list;
    size_t num_tensors;
    const feedline_tensor *tensors;
} feedline_field;

/* What a field is to the element's samples, from the one numbered `first` up to the next run's. */
typedef struct feedline_trait_run {
    uint64_t first;
    uint64_t place;   /* among the sample's fields, in the order that its steps left them */
    const char *kind; /* what a step said that the tensor stands for, or "" */
} feedline_trait_run;

typedef struct feedline_traits {
    size_t num_runs; /* at least one */
    const feedline_trait_run *runs;
} feedline_traits;

/* A kind that begins so marks JSON text which stands for what fits no tensor, such as Python's None. In a
 * batch it may lie beside tensors of any type. The samples of such a batch may also differ in their fields,
 * and a sample's missing field is an empty tensor of the second kind. */
#define FEEDLINE_KIND_JSON "json"
#define FEEDLINE_KIND_ABSENT "absent"

/* One sample, or one batch. Its data is writable, the caller's own, and valid until `release`, which
 * any thread may call, also after the loader is closed. */
typedef struct feedline_element {
    uint64_t num_samples;
    size_t num_fields;
    const feedline_field *fields; /* sorted by name, bytewise */
    void (*release)(struct feedline_element *element);
    const feedline_traits *traits; /* for each field */
} feedline_element;

/* ---- Loaders ---- */

typedef struct feedline_loader feedline_loader;

typedef enum feedline_tail {
    FEEDLINE_TAIL_EVEN = 0,   /* every rank takes the same number of steps, and no sample is left */
    FEEDLINE_TAIL_DROP = 1,   /* only full steps */
    FEEDLINE_TAIL_UNEVEN = 2, /* some ranks end a step sooner */
} feedline_tail;

/* Zero means the default everywhere. */
typedef struct feedline_loader_options {
    size_t size;
    const char *dispatcher; /* HOST:PORT; by default FEEDLINE_DISPATCHER */
    const feedline_access *access;

    const char *pipeline; /* JSON text, */
    const char *folder;   /* whose relative paths start here (by default the current folder); */
    const char *dataset;  /* or the id of a registered one */

    uint64_t seed;
    uint64_t epoch;  /* the first */
    uint64_t epochs; /* how many; by default there is always another */
    uint32_t rank, world_size;
    feedline_tail tail;
    bool pool;
    const char *job;

    const char *transfer;           /* by default "auto" */
    const char *compression;        /* "zstd", on tcp; by default none */
    const char *const *worker_tags; /* ends with NULL; a worker must have them all */
    double keep_alive;              /* 30; negative is never */
    double timeout;                 /* 60; negative is never */
    uint64_t prefetch;              /* bytes: 256 MiB */

    /* Takes warnings and notes on long waits, on any thread; by default they go to stderr. It must not
     * call the loader. */
    void (*warn)(void *context, const char *message);
    void *warn_context;

    bool unstacked;       /* every field of a batch is a list, whatever its samples' fields and types */
    double split_timeout; /* work that has run this long on two workers fails the epoch; 0 is never */
} feedline_loader_options;

typedef struct feedline_stats {
    size_t size;
    uint64_t epoch;
    uint64_t elements, samples, bytes; /* handed to the caller, in all epochs */
    uint64_t skipped;                  /* bad records that `on_error: skip` left out */
    uint64_t dropped;                  /* samples at epochs' ends that no rank got */
    double elapsed, waited;            /* since the first element, and how much of it inside `next` */
    uint64_t position, length;         /* in this epoch, in source records; length may be FEEDLINE_UNKNOWN */
    uint64_t files_indexed, files;
} feedline_stats;

/* What one part of a mix has given. */
typedef struct feedline_part_stats {
    const char *name;         /* or NULL; valid until the loader is closed */
    uint64_t samples, tokens; /* handed to the caller; without `pack` or `by`, tokens is FEEDLINE_UNKNOWN */
    double passes;            /* through the part, by all ranks and since the start of epoch 0 */
} feedline_part_stats;

/* Checks the options and the pipeline. The first call to `next` or `length` connects.
 * One thread at a time may call a loader, but any may call `cancel`, `stats` and `parts`. */
FEEDLINE_API feedline_status feedline_loader_open(const feedline_loader_options *options,
                                                  feedline_loader **loader, feedline_error *error);

/* Waits up to `wait` (negative: without limit) for the next element, else returns FEEDLINE_AGAIN.
 * Returns FEEDLINE_END once at each epoch's end, and moves on to the next epoch; past the last one it
 * always returns FEEDLINE_END. A failure repeats until `set_epoch` or `restore`. */
FEEDLINE_API feedline_status feedline_loader_next(feedline_loader *loader, double wait,
                                                  feedline_element **element, feedline_error *error);

/* How many elements this rank gets in a whole epoch, or FEEDLINE_UNKNOWN where only reading would tell.
 * It may have to wait for every file's index, and returns FEEDLINE_AGAIN as `next` does. */
FEEDLINE_API feedline_status feedline_loader_length(feedline_loader *loader, double wait, uint64_t *length,
                                                    feedline_error *error);

/* Moves to the start of `epoch`. */
FEEDLINE_API feedline_status feedline_loader_set_epoch(feedline_loader *loader, uint64_t epoch,
                                                       feedline_error *error);

/* A checkpoint is JSON text that marks the end of the last step handed over. Free it with feedline_free.
 * The first `save` may wait up to 5 s for a digest of the data. `restore` checks the seed and the pipeline;
 * the following `next` checks the data. */
FEEDLINE_API feedline_status feedline_loader_save(feedline_loader *loader, char **checkpoint,
                                                  feedline_error *error);
FEEDLINE_API feedline_status feedline_loader_restore(feedline_loader *loader, const char *checkpoint,
                                                     feedline_error *error);
/* As `restore`, but a mix may have other weights, parts or `samples`. Each part goes on from its own place.
 */
FEEDLINE_API feedline_status feedline_loader_remix(feedline_loader *loader, const char *checkpoint,
                                                   feedline_error *error);

/* After a fork, the child gets zeros. */
FEEDLINE_API void feedline_loader_stats(feedline_loader *loader, feedline_stats *stats);
/* Fills in up to `room` of them, and returns how many parts there are: 0 if the source is no mix. */
FEEDLINE_API size_t feedline_loader_parts(feedline_loader *loader, feedline_part_stats *parts, size_t room);

/* Makes a `next` or `length` in progress, and all later ones, return FEEDLINE_CANCELLED. */
FEEDLINE_API void feedline_loader_cancel(feedline_loader *loader);
FEEDLINE_API void feedline_loader_close(feedline_loader *loader);

/* ---- Datasets and state ---- */

/* Checks a pipeline as `feedline_loader_open` does, without a cluster. With `strict`, a source or
 * operator that this process does not know is an error; without, it is left for the workers to know. */
FEEDLINE_API feedline_status feedline_check_pipeline(const char *pipeline, bool strict,
                                                     feedline_error *error);

/* Registers `options->pipeline`, under `name` if that is not NULL, and returns its id. */
FEEDLINE_API feedline_status feedline_register(const feedline_loader_options *options, const char *name,
                                               char **id, feedline_error *error);

/* Has the dispatcher forget the job of this name, with a pool's progress; or else the dataset of this id. It
 * refuses while that is being read. */
FEEDLINE_API feedline_status feedline_remove(const char *dispatcher, const feedline_access *access,
                                             const char *job, const char *dataset, feedline_error *error);

/* A dataset's fields and cardinality as far as they are known, as JSON. It waits for every file's index. */
FEEDLINE_API feedline_status feedline_describe(const feedline_loader_options *options, char **json,
                                               feedline_error *error);

/* The state of the dispatcher or worker at `address`, as JSON. As in `feedline_remove`, a NULL address means
 * FEEDLINE_DISPATCHER. */
FEEDLINE_API feedline_status feedline_export(const char *address, const feedline_access *access, char **json,
                                             feedline_error *error);

/* ---- Snapshots ---- */

typedef struct feedline_snapshot feedline_snapshot;

typedef struct feedline_snapshot_options {
    size_t size;
    const char *path;       /* a folder that every worker sees at the same path; it is made if need be */
    uint64_t chunk_records; /* source records for each chunk; by default what makes about 64 MiB */
} feedline_snapshot_options;

typedef struct feedline_snapshot_progress {
    size_t size;
    uint64_t samples, chunks, bytes; /* in the folder */
    uint64_t skipped;                /* bad records that `on_error: skip` left out of those */
    uint64_t samples_found;          /* those that another attempt had written */
    uint64_t position, length;       /* in source records; length may be FEEDLINE_UNKNOWN */
    uint64_t files_indexed, files;
} feedline_snapshot_progress;

/* Prepares to save the epoch that a loader with the options `reading` would read first. Refuses a pipeline
 * that ends in `batch`, and a folder that holds anything but this pipeline's snapshot, whole or in part.
 * One thread at a time may call a snapshot. */
FEEDLINE_API feedline_status feedline_snapshot_open(const feedline_loader_options *reading,
                                                    const feedline_snapshot_options *options,
                                                    feedline_snapshot **snapshot, feedline_error *error);

/* Works for up to `wait` (negative: without limit). Returns FEEDLINE_OK once the snapshot is complete, and
 * until then FEEDLINE_AGAIN, also while another process is writing it. A failure repeats. */
FEEDLINE_API feedline_status feedline_snapshot_write(feedline_snapshot *snapshot, double wait,
                                                     feedline_error *error);

FEEDLINE_API void feedline_snapshot_stats(feedline_snapshot *snapshot, feedline_snapshot_progress *progress);

/* At any time. An incomplete snapshot that is opened again goes on where it stopped. */
FEEDLINE_API void feedline_snapshot_close(feedline_snapshot *snapshot);

/* ---- Private clusters ---- */

typedef struct feedline_cluster feedline_cluster;

typedef struct feedline_cluster_options {
    size_t size;
    uint32_t workers;           /* by default one, with a thread for each core */
    const char *programs;       /* the folder of Feedline's programs; by default found from this library */
    const char *const *plugins; /* for the workers; ends with NULL */
    /* Runs in place of feedline-worker, with its flags added; ends with NULL. */
    const char *const *worker_command;
    /* For `feedline up`, where they override those that it is given; ends with NULL. */
    const char *const *flags;
    const char *token; /* by default a random one */
} feedline_cluster_options;

/* Starts a dispatcher and workers on loopback under a token of their own. They end with this process,
 * however it ends. Its loaders share work only while they read the same part. */
FEEDLINE_API feedline_status feedline_cluster_start(const feedline_cluster_options *options,
                                                    feedline_cluster **cluster, feedline_error *error);
FEEDLINE_API const char *feedline_cluster_address(const feedline_cluster *cluster);
FEEDLINE_API const feedline_access *feedline_cluster_access(const feedline_cluster *cluster);
FEEDLINE_API void feedline_cluster_stop(feedline_cluster *cluster);

#ifdef __cplusplus
}
#endif

#endif
