/* A sample on its way through the operators, and a window of them. <feedline/plugin.h> documents the
 * functions that plugins share. One thread owns a sample.
 *
 * A field may be deferred: its dtype and shape are known, but its bytes are made only when someone reads
 * them, or at the end, straight into the block. That is how a decode, a crop and a flip become one pass,
 * and how a row goes from a file to its block in one copy. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/memory.h"
#include "common/base/random.h"
#include "worker/step/meter.h"

/* The first member of a struct that says how to make the bytes, allocated with `sample_alloc`. Operators
 * that know the struct recognise it by `render`, and may edit it. */
struct deferred {
    /* Writes all of `tensor->size` bytes. Its errors name the operator at fault. */
    feedline_status (*render)(struct deferred *self, feedline_sample *sample, const feedline_tensor *tensor,
                              void *into, feedline_error *error);
    const struct planned_step *stage; /* whose time that is: by default the source's */
};

typedef void memory_visitor(void *context, const void *start, size_t size);

/* The first member of a struct from which a window step's new sample gets its fields only when they are
 * needed, which is often just before it goes into the block. A window may make a million such samples. */
struct late_fields {
    void (*add)(const struct late_fields *self, feedline_sample *sample);
    /* Shows all the earlier samples' memory that those fields will read. */
    void (*visit)(const struct late_fields *self, memory_visitor *visit, void *context);
};

struct field {
    const char *name;
    const char *kind;          /* or NULL */
    struct deferred *deferred; /* if set, `tensor.data` is not */
    feedline_tensor tensor;
};

struct feedline_sample {
    struct field *fields;
    size_t count, capacity;
    struct arena *arena;
    const struct late_fields *late; /* until it has its fields, else NULL */
    bool dropped;
    bool ends_batch;
    uint32_t more_lost;            /* a source sets it for a bad record that stands for several */
    struct field_watches *watches; /* the split's, or NULL */

    /* The rest is the engine's. */
    bool has_met_window; /* which may have shared its bytes with other samples */
    uint64_t epoch;
    uint64_t position;   /* of its record, or of its window once an operator has seen one */
    uint64_t key;        /* from which its draws come */
    uint64_t step;       /* the place of the step that is running */
    uint64_t draws;      /* in that step so far */
    struct meter *meter; /* NULL unless this sample is timed */
    struct {
        uint32_t part;
        bool known; /* a sample made by a window has no record */
        uint64_t shard, number;
        uint64_t turn, tokens; /* in a mix: how many records its part gave before, and what it counts for */
    } origin;
};

size_t sample_count(const feedline_sample *sample);
const char *sample_name(const feedline_sample *sample, size_t at);
MUST_USE feedline_status sample_get(feedline_sample *sample, const char *name, const feedline_tensor **tensor,
                                    feedline_error *error);
void sample_set(feedline_sample *sample, const char *name, const feedline_tensor *tensor);
void sample_remove(feedline_sample *sample, const char *name);
void *sample_alloc(feedline_sample *sample, size_t size);
uint64_t sample_random(feedline_sample *sample);
void sample_drop(feedline_sample *sample);
const char *sample_kind(const feedline_sample *sample, size_t at);
void sample_set_kind(feedline_sample *sample, size_t at, const char *kind);
uint64_t sample_epoch(const feedline_sample *sample);
uint64_t sample_position(const feedline_sample *sample);

/* A stream of draws for this sample and step. */
static inline struct random sample_stream(feedline_sample *sample)
{
    return (struct random){sample_random(sample)};
}

/* The field as it is, perhaps deferred; NULL if there is none. */
struct field *sample_find(feedline_sample *sample, const char *name);

/* As `sample_find`, but absence is FEEDLINE_BAD_RECORD, listing the fields that the sample has. */
MUST_USE feedline_status sample_need(feedline_sample *sample, const char *name, struct field **field,
                                     feedline_error *error);

/* A field past LIMIT_RECORD_BYTES is a bad record. */
MUST_USE feedline_status field_check_size(const struct field *field, feedline_error *error);

/* Writes a deferred field's bytes, and leaves it deferred. */
MUST_USE feedline_status sample_render_into(feedline_sample *sample, const struct field *field, void *into,
                                            feedline_error *error);

/* Makes a deferred field's bytes. */
MUST_USE feedline_status sample_render(feedline_sample *sample, struct field *field, feedline_error *error);

/* `sample_get`, for a field that must be one string or bytes value. */
MUST_USE feedline_status sample_get_bytes(feedline_sample *sample, const char *name, const uint8_t **data,
                                          size_t *size, feedline_error *error);

/* `sample_set`, but a sample that has such a field already is a bad record. */
MUST_USE feedline_status sample_add_new(feedline_sample *sample, const char *name,
                                        const feedline_tensor *tensor, feedline_error *error);

/* Whether it has deferred fields that may read any memory at all. */
bool sample_is_opaque(const feedline_sample *sample);
/* Shows the memory that it reads, unless it is opaque. */
void sample_visit_memory(const feedline_sample *sample, memory_visitor *visit, void *context);
/* Whether any field may point into those bytes: for `arena_free_unused`, with a sample as its context. */
bool sample_uses(const void *context, const char *start, size_t size);
/* Whether the field's bytes are in a huge allocation, and nothing else reads them. */
bool sample_owns_huge(const feedline_sample *sample, const struct field *field);

void sample_grow(feedline_sample *sample);

/* Adds a scalar whose name the caller knows to be new. Set `rank` and `shape` afterwards for an array. */
static inline struct field *sample_add(feedline_sample *sample, const char *name, feedline_dtype dtype,
                                       const void *data, size_t size)
{
    if (sample->count == sample->capacity)
        sample_grow(sample);
    struct field *field = &sample->fields[sample->count++];
    field->name = name;
    field->kind = NULL;
    field->deferred = NULL;
    field->tensor.dtype = dtype;
    field->tensor.rank = 0;
    field->tensor.data = (void *)data;
    field->tensor.size = size;
    field->tensor.offsets = NULL;
    return field;
}

/* Likewise a list of numbers, which the caller makes deferred. */
struct field *sample_add_vector(feedline_sample *sample, const char *name, feedline_dtype dtype,
                                int64_t length);

struct block;
struct column;
struct padding;

/* Adds a row's fields in their order, as views of the block. `scratch` has room for all its columns. */
void sample_add_row(feedline_sample *sample, const struct block *block, uint64_t row,
                    const struct column **scratch);

size_t window_count(const feedline_window *window);
feedline_sample *window_sample(feedline_window *window, size_t at);
feedline_sample *window_new_sample(feedline_window *window);
void window_emit(feedline_window *window, feedline_sample *sample);
MUST_USE feedline_status window_blame(feedline_window *window, feedline_sample *sample,
                                      feedline_error *error);

/* Emits a new sample that has no fields yet. `late` is in the samples' arena. A step emits all or none so. */
void window_emit_late(feedline_window *window, const struct late_fields *late);

/* For a step that batches: the samples emitted since the last call are one batch. There must be some. */
void window_end_batch(feedline_window *window);

/* False for an epoch's last window, if that is short of records. */
bool window_is_full(const feedline_window *window);

/* Adds to the split's counts, from which clients warn of much padding. Borrows the advice. */
void window_count_padding(feedline_window *window, const struct padding *padding);

/* A stream of draws for the window as a whole, in this step. */
struct random window_stream(const feedline_window *window);
