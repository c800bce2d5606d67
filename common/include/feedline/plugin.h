/* Extending Feedline with sources, operators and transfers. The built-in ones are the same structs.
 *
 * A plugin is a shared object that exports `feedline_plugin_entry`. It links against nothing of
 * Feedline's: what it may call is in the `feedline_host` that it is given. */
#ifndef FEEDLINE_PLUGIN_H
#define FEEDLINE_PLUGIN_H

#include <feedline/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release of this header, as MINOR + 1000 * MAJOR + 1000000 * PATCH. Only that release loads the plugin.
 */
#define FEEDLINE_PLUGIN_ABI 2

/* ---- Sources and operators ----
 *
 * `create` runs once for each job on each worker. All that takes the state afterwards runs on many
 * threads at once, and any record may be computed again elsewhere: results must depend only on the
 * settings, the record and the sample's random draws. */

typedef struct feedline_setup feedline_setup;     /* one step's settings, and the fields that reach it */
typedef struct feedline_sample feedline_sample;   /* named tensors, and the memory that they live in */
typedef struct feedline_window feedline_window;   /* the samples from a fixed range of positions */
typedef struct feedline_columns feedline_columns; /* many samples, field by field */
typedef struct feedline_rows feedline_rows;       /* the records that those are to be read from */
typedef struct feedline_listing feedline_listing; /* a source's pinned files, and its shards */
typedef struct feedline_file feedline_file;       /* local or remote, read at any offset */
typedef struct feedline_index feedline_index;     /* what a scan learns, in the source's own format */
typedef struct feedline_reader feedline_reader;   /* one thread's buffered access to shards */

/* What is known of a field before any data is read. */
typedef struct feedline_field_type {
    feedline_dtype dtype;             /* or FEEDLINE_ANY_DTYPE */
    int32_t rank;                     /* or -1 */
    int64_t shape[FEEDLINE_MAX_RANK]; /* -1 where it varies */
    bool ragged;                      /* an unpadded batch of it is a list even when its lengths agree */
} feedline_field_type;

typedef struct feedline_record {
    uint64_t shard, number; /* the record's number within its shard */
    /* For sources that scan: the shard's file (unpacked) and its index (aligned to 8 bytes). */
    feedline_file *file;
    const void *index;
    size_t index_size;
    feedline_reader *reader;
} feedline_record;

struct ArrowSchema;
struct ArrowArray;

typedef struct feedline_table_choice {
    /* The host sets this one: about how many bytes a decoder may hold. */
    uint64_t memory;
    /* All that the values depend on, beside the file and their types. It lasts as long as the state. */
    const char *key;
    /* Unless 0, the most fields to decode at once: for a decoder whose memory grows with their number. */
    size_t band;
    /* Decoding a shard reads bytes of its own, once, and keeps within `memory` however large it is. The
     * host then does not cache a remote shard's bytes beside its rows. */
    bool streams;
} feedline_table_choice;

/* For a source whose shards can only be decoded from their start, as Parquet's row groups. The host keeps
 * what they give in its cache, and reads single rows from there. `open` must declare every field's dtype and
 * rank. */
typedef struct feedline_table {
    /* Runs once, after `open`, with the fields that the pipeline uses. Those are the ones to decode. */
    feedline_status (*choose)(void *state, const char *const *fields, size_t count,
                              feedline_table_choice *choice, feedline_error *error);
    /* Its place in the listing. A file's shards are neighbours. */
    size_t (*file_of)(void *state, uint64_t shard);

    /* For `count` of the chosen fields, from `first` on. One thread at a time uses a decoder. */
    feedline_status (*begin)(void *state, uint64_t shard, size_t first, size_t count, void **decoder,
                             feedline_error *error);
    /* Gives the next few megabytes of rows as a record batch of the Arrow C Data Interface, or FEEDLINE_END.
     * Each of its fields is a column: booleans, numbers, strings or binary, in a list for each dimension. A
     * null is NaN among floats, and elsewhere a bad record. So is a row that has a text in an extra, last
     * column. */
    feedline_status (*next)(void *decoder, struct ArrowSchema *schema, struct ArrowArray *batch,
                            feedline_error *error);
    void (*end)(void *decoder);
} feedline_table;

typedef struct feedline_source {
    size_t size;
    const char *name;
    const char *schema; /* JSON Schema of the settings; NULL for built-ins, whose schema is in schema/ */

    /* Checks the settings and declares the fields. Touches no data. */
    feedline_status (*create)(feedline_setup *setup, void **state, feedline_error *error);
    void (*destroy)(void *state);

    /* Runs on one worker for each job: adds the files and, unless the source scans, the shards. */
    feedline_status (*list)(void *state, feedline_listing *listing, feedline_error *error);
    /* Optional. Runs on every worker before its first read. The listing outlives the state. It may
     * declare more exactly the fields that only the files know. */
    feedline_status (*open)(void *state, const feedline_listing *listing, feedline_setup *setup,
                            feedline_error *error);

    /* Optional. Makes each file a shard, unpacked if it is compressed, and finds its records. The index
     * is cached under the file's identity, the source's name and `scan_key`. */
    feedline_status (*scan)(void *state, feedline_file *file, feedline_index *index, uint64_t *count,
                            feedline_error *error);
    /* With `scan`: the index format's version, and every setting that changes the index. */
    const char *(*scan_key)(void *state);
    /* Optional, with `scan`: where a record's bytes lie, so that they can be read ahead. */
    void (*extent)(void *state, const feedline_record *record, uint64_t *offset, uint64_t *size);

    feedline_status (*read)(void *state, const feedline_record *record, feedline_sample *sample,
                            feedline_error *error);
    /* Optional. Names a record in errors. After a scan the host puts the file's name first. */
    void (*describe)(void *state, const feedline_record *record, char *text, size_t size);
    /* Optional, without `scan`: the record will soon be read, and storage is slow. */
    void (*prefetch)(void *state, const feedline_record *record);

    /* Optional, beside `read`, and for built-ins only: the same for many records at once. */
    feedline_status (*read_rows)(void *state, const feedline_rows *rows, feedline_columns *columns,
                                 feedline_error *error);
    /* Optional, in place of `read` and without `scan`. */
    const feedline_table *table;
} feedline_source;

typedef struct feedline_operator {
    size_t size;
    const char *name;
    const char *schema; /* as a source's */

    /* Checks the settings against the fields that reach the operator, and declares those that leave. */
    feedline_status (*create)(feedline_setup *setup, void **state, feedline_error *error);
    void (*destroy)(void *state);

    /* `apply_window` runs if `create` set a window, else `apply`. */
    feedline_status (*apply)(void *state, feedline_sample *sample, feedline_error *error);
    feedline_status (*apply_window)(void *state, feedline_window *window, feedline_error *error);
    /* Optional, beside `apply`, and for built-ins only: the same for many samples at once. */
    feedline_status (*apply_columns)(void *state, feedline_columns *columns, feedline_error *error);
} feedline_operator;

/* ---- Transfers ----
 *
 * A transfer carries a request to a worker and a parcel back, and understands neither. */

typedef struct feedline_part {
    void *data; /* aligned to 64 bytes when a client delivers it, unless it maps `fd` */
    size_t size;
    int fd; /* on a server, a memory file that holds the same bytes at `fd_offset`; else -1 */
    uint64_t fd_offset;
} feedline_part;

/* From a server's `get_element`, read-only. From a client's, the parts are writable, private to the
 * receiver, and valid until `release` whatever becomes of the client or the worker. */
typedef struct feedline_parcel {
    const void *header;
    size_t header_size;
    const feedline_part *parts;
    size_t num_parts;
    /* Call exactly one of these, from any thread. `abandon`, which only servers' parcels have, is for
     * memory that another process may still map: it is never written again. */
    void (*release)(struct feedline_parcel *parcel);
    void (*abandon)(struct feedline_parcel *parcel);
    bool is_single_use; /* its memory is not wanted back, so abandon it once another process has mapped it */
} feedline_parcel;

/* Called exactly once for each request, from any thread, perhaps before the request's call returns. It
 * does not block. It takes the parcel, which is NULL when `error` is not. */
typedef void feedline_delivery(void *context, feedline_parcel *parcel, const feedline_error *error);

/* Borrows the request for the call, and does not block. */
typedef void feedline_get_element(void *self, const void *request, size_t size, feedline_delivery *deliver,
                                  void *context);

/* The strings and `access` are borrowed for the call to `create`. */
typedef struct feedline_server_options {
    size_t size;
    const char *listen_host, *advertised_host;
    const feedline_access *access;
    feedline_get_element *get_element;
    void *worker;             /* get_element's first argument */
    void *rpc;                /* for built-in transfers, which share the worker's port */
    uint16_t advertised_port; /* by which others know that port */
} feedline_server_options;

typedef struct feedline_transfer_server {
    size_t size;
    const char *name;
    feedline_status (*create)(const feedline_server_options *options, void **server, feedline_error *error);
    feedline_status (*start)(void *server, feedline_error *error);
    /* After `start`: what a client of the same name needs to reach it, such as HOST:PORT. */
    const char *(*address)(void *server);
    /* No `get_element` starts after it returns. The host then delivers those in progress, and destroys. */
    void (*stop)(void *server);
    void (*destroy)(void *server);
    /* May be NULL. The host is short of memory: abandon the parcels that clients have received and keep. */
    void (*give_away)(void *server);
} feedline_transfer_server;

typedef struct feedline_client_options {
    size_t size;
    const char *address; /* what the server's `address` returned */
    const feedline_access *access;
    const char *compression; /* NULL or "zstd"; a transfer may ignore it */
    double silence;          /* seconds after which a server that shows no sign of life is unavailable */
    void *loop;              /* for built-in transfers, which share the loader's thread */
} feedline_client_options;

typedef struct feedline_transfer_client {
    size_t size;
    const char *name;
    int32_t preference; /* `auto` tries the highest first; tcp is 0, and it never tries a negative one */
    /* Does not block. Fails at once, saying why, if it can tell that the server is out of its reach. */
    feedline_status (*create)(const feedline_client_options *options, void **client, feedline_error *error);
    /* Faults of the transfer itself are FEEDLINE_UNAVAILABLE or FEEDLINE_DENIED. */
    feedline_get_element *get_element;
    /* Calls in progress, and all later ones, deliver FEEDLINE_CANCELLED. */
    void (*try_cancel)(void *client);
    /* After `try_cancel`, once every call has been delivered. */
    void (*destroy)(void *client);
} feedline_transfer_client;

/* ---- The host ---- */

typedef struct feedline_host {
    size_t size;

    /* Fills in `error` and returns `status`. */
    feedline_status (*fail)(feedline_error *error, feedline_status status, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Settings have passed the schema, and defaults are filled in. Texts live as long as the state. */
    const char *(*setup_json)(feedline_setup *setup);
    const char *(*setup_text)(const feedline_setup *setup, const char *name); /* or NULL */
    double (*setup_number)(const feedline_setup *setup, const char *name);
    /* What is known of an incoming field; an error that lists the fields if it cannot exist. */
    feedline_status (*setup_need)(const feedline_setup *setup, const char *name, feedline_field_type *type,
                                  feedline_error *error);
    void (*setup_declare)(feedline_setup *setup, const char *name, const feedline_field_type *type);
    void (*setup_remove)(feedline_setup *setup, const char *name);
    /* Forgets every declared field: samples may now hold any, of `dtype` if that is known. */
    void (*setup_open_fields)(feedline_setup *setup, feedline_dtype dtype);
    /* Says that the operator may drop, add or merge samples. */
    void (*setup_changes_count)(feedline_setup *setup);
    void (*setup_window)(feedline_setup *setup, uint64_t positions);

    /* Tensors' data is read-only, and tensor pointers last until the sample's fields next change. */
    size_t (*sample_count)(const feedline_sample *sample);
    const char *(*sample_name)(const feedline_sample *sample, size_t at);
    feedline_status (*sample_get)(feedline_sample *sample, const char *name, const feedline_tensor **tensor,
                                  feedline_error *error);
    /* Adds or replaces a field. The name and the data must outlive the sample: keep them in the state or
     * in memory from `sample_alloc`, which is aligned to 16 bytes. */
    void (*sample_set)(feedline_sample *sample, const char *name, const feedline_tensor *tensor);
    void (*sample_remove)(feedline_sample *sample, const char *name);
    void *(*sample_alloc)(feedline_sample *sample, size_t size);
    /* The next of this sample's draws for this step. */
    uint64_t (*sample_random)(feedline_sample *sample);
    void (*sample_drop)(feedline_sample *sample);

    /* A window's output is what the operator emits, in that order: its own samples or new ones. */
    size_t (*window_count)(const feedline_window *window);
    feedline_sample *(*window_sample)(feedline_window *window, size_t at);
    feedline_sample *(*window_new_sample)(feedline_window *window);
    void (*window_emit)(feedline_window *window, feedline_sample *sample);
    /* Blames `error` on one sample. Returns FEEDLINE_OK if the sample is to be skipped. */
    feedline_status (*window_blame)(feedline_window *window, feedline_sample *sample, feedline_error *error);

    /* Adds what a path, glob, brace range or URL matches. */
    feedline_status (*listing_add_files)(feedline_listing *listing, const char *pattern,
                                         feedline_error *error);
    void (*listing_add_shard)(feedline_listing *listing, uint64_t count);
    size_t (*listing_num_files)(const feedline_listing *listing);
    const char *(*listing_path)(const feedline_listing *listing, size_t file);
    /* Fails if the file is no longer the one that was listed. */
    feedline_status (*listing_open)(const feedline_listing *listing, size_t file, feedline_file **opened,
                                    feedline_error *error);

    uint64_t (*file_size)(const feedline_file *file);
    feedline_status (*file_read)(feedline_file *file, uint64_t offset, size_t size, void *into,
                                 feedline_error *error);
    /* Says that the range will soon be read. Does not block. */
    void (*file_prefetch)(feedline_file *file, uint64_t offset, uint64_t size);
    void (*file_close)(feedline_file *file);
    void (*index_append)(feedline_index *index, const void *data, size_t size);
    /* Bytes of a scanned record's file, valid as long as the sample. */
    feedline_status (*record_read)(const feedline_record *record, uint64_t offset, size_t size,
                                   const void **data, feedline_error *error);

    /* For a step that runs code which may be edited, such as a script. `name` is for people. All of a job's
     * workers must have one version of it, and checkpoints and snapshots record that. */
    void (*setup_version)(feedline_setup *setup, const char *name, const char *version);
    /* Tell each of the job's clients, once, what the source leaves out. */
    void (*listing_note)(const feedline_listing *listing, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    void (*index_note)(feedline_index *index, const char *format, ...) __attribute__((format(printf, 2, 3)));

    /* A field's kind says what its tensor stands for in another language, or is NULL. It follows the field
     * through later steps and snapshots, into the element's traits. It must outlive the sample. */
    const char *(*sample_kind)(const feedline_sample *sample, size_t at);
    void (*sample_set_kind)(feedline_sample *sample, size_t at, const char *kind);
    uint64_t (*sample_epoch)(const feedline_sample *sample);
    /* Its record's in the epoch's order, or after a window the window's. */
    uint64_t (*sample_position)(const feedline_sample *sample);

    /* In `list`: leaves out the files that are not marked. */
    void (*listing_keep_files)(feedline_listing *listing, const bool *is_kept);
    /* What `list` has learnt, for `open` on every worker. It is copied. A job that an earlier release listed
     * may have none, and then this gives NULL. */
    void (*listing_set_memo)(feedline_listing *listing, const char *text);
    const char *(*listing_memo)(const feedline_listing *listing);
    /* Says that decoding what is read next will take this much memory at once, until the next call or until
     * the file is closed. For a huge record, the host first makes way. */
    void (*file_expect_memory)(feedline_file *file, uint64_t bytes);
} feedline_host;

/* Each list ends with NULL, or is NULL. All of it must stay valid until the process exits. */
typedef struct feedline_plugin {
    uint32_t abi; /* FEEDLINE_PLUGIN_ABI; first in every release */
    const feedline_source *const *sources;
    const feedline_operator *const *operators;
    const feedline_transfer_server *const *transfer_servers;
    const feedline_transfer_client *const *transfer_clients;
} feedline_plugin;

/* Called by each library that loads the plugin. A client, which runs no source or operator, gives NULL. */
typedef const feedline_plugin *feedline_plugin_entry_point(const feedline_host *host);
FEEDLINE_API feedline_plugin_entry_point feedline_plugin_entry;

#ifdef __cplusplus
}
#endif

#endif
