/* A plan is a job's pipeline made ready to run on this worker: its steps created and its files pinned. Once
 * built, any number of threads may run it. */
#pragma once

#include "common/base/thread.h"
#include "common/order/order.h"
#include "common/pipeline/pipeline.h"
#include "worker/engine/records/draw_table.h"
#include "worker/engine/records/mix.h"
#include "worker/step/listing.h"
#include "worker/step/planned_step.h"
#include "worker/step/setup.h"
#include "worker/step/step_files.h"
#include "worker/storage/identity.h"
#include "worker/storage/shard.h"

/* A source that reads records: the pipeline's own, or one part of its mix. */
struct source_part {
    const feedline_source *source;
    void *state;
    feedline_listing listing;
    uint64_t first_shard, first_file; /* in the job's numbering */
    struct order_rule rule;
    struct draw_table *draws; /* if that resamples */
    struct source_classes classes;
    uint64_t content_hash;               /* as in `feedline_setup` */
    step_vec steps;                      /* a part's own */
    struct field_use use;                /* by those */
    const struct declared_field *fields; /* as the source declared them */
    size_t num_fields;
    struct table *table;   /* if the source has one */
    bool reads_singly;     /* as in `feedline_setup` */
    size_t step_files_end; /* of those that its steps read, among the plan's */
    const char *label;     /* in a mix: datasets[0], or datasets["web"] */
    uint64_t key;          /* likewise, of its order: from its name, or else its number */

    /* Under the plan's lock. */
    struct shard_counts counts;
    const char **holders;             /* for each shard, the worker that scanned it */
    struct file_identity *identities; /* for each file, if there are few and they are not scanned */
};

struct plan;

struct plan_options {
    const char *pipeline;
    const struct blob *listing; /* an encoded job_listing; NULL lists the files now */
    struct storage *storage;
    struct peer_ring *ring; /* the job's, or NULL */
    /* Called, with no lock held, when a split needs a shard's count. It must `plan_learn` it, or fail. */
    feedline_status (*ask)(void *context, struct plan *plan, uint64_t shard, feedline_error *error);
    /* Likewise, when a split needs the rates of a mix. It must `plan_learn_rates`, or fail. */
    feedline_status (*ask_for_rates)(void *context, struct plan *plan, feedline_error *error);
    void *context;
};

struct plan {
    struct plan_options options;
    struct pipeline pipeline;
    struct arena arena;
    struct source_part *parts;
    size_t num_parts;
    uint64_t num_shards, num_files, file_bytes;
    _Atomic uint64_t cache_mark; /* for its `scan_backlog` */
    step_vec steps;
    struct field_use use; /* by those */
    bool reads_columns;
    size_t column_steps; /* how many of the first steps then take them */
    struct step_files step_files;
    struct field_set fields;
    struct job_facts facts;
    text_list notes; /* from listing and opening the sources */
    code_version_list code;
    bool skips_bad_records;
    bool reads_parts;       /* as one of its operators does */
    unsigned growth;        /* the most that they have */
    uint64_t common_window; /* the positions that every step's window divides */
    uint64_t largest_window;
    /* That step's settings, or NULL. With it, `facts.window` is a chunk's range. */
    const json_t *write_chunks;

    struct planned_mix mix;         /* its rates and its schedule are made under the lock */
    struct shard_counts dealt;      /* the one shard that a mix's records make */
    struct draw_table *dealt_draws; /* if those are resampled */

    pthread_mutex_t lock;
};

/* The files that one part's steps read, as a view. After the last part's come those of the pipeline's own. */
static inline feedline_listing plan_step_files(const struct plan *plan, size_t part)
{
    feedline_listing view = plan->step_files.listing;
    size_t first = part ? plan->parts[part - 1].step_files_end : 0;
    size_t end = part < plan->num_parts ? plan->parts[part].step_files_end : view.files.count;
    view.files =
        (file_info_list){.items = end > first ? view.files.items + first : NULL, .count = end - first};
    return view;
}

/* Before a plugin is called, which may return a fault and leave the error as it is. */
static inline void plan_reset_error(feedline_error *error)
{
    error_set(error, FEEDLINE_FAILED, "it failed, and gave no reason");
}

MUST_USE feedline_status plan_build(const struct plan_options *options, struct plan **plan,
                                    feedline_error *error);
/* Builds the schedule of a mix that `needs_rates`, unless that has been done. */
MUST_USE feedline_status plan_learn_rates(struct plan *plan, const u64_list *rates, feedline_error *error);
void plan_free(struct plan *plan); /* NULL is fine */
