/* What a source or operator sees in `create`: its settings, and the fields that reach it, which it edits
 * into the fields that leave it. <feedline/plugin.h> documents the functions that plugins share.
 *
 * Faults here are FEEDLINE_INVALID. The engine adds the step's place to the message. */
#pragma once

#include <feedline/plugin.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "schema/data.h"

struct declared_field {
    const char *name;
    feedline_field_type type;
};

struct field_set {
    VEC(struct declared_field) declared;
    bool open; /* samples may hold undeclared fields too */
    feedline_dtype open_dtype;
};

/* Which of the fields that enter a row of steps they read, as far as the steps have been created. */
struct field_use {
    json_t *needed; /* their names, as keys; or NULL */
    enum { OTHERS_PASS, OTHERS_DROPPED, OTHERS_READ } others;
};

/* Of a source whose records lie class by class. */
struct source_classes {
    text_list names;
    const uint32_t *labels; /* of each record */
    uint64_t newly_listed;  /* as in `job_facts` */
};

struct feedline_setup {
    json_t *settings;    /* checked, with defaults; outlives the state */
    struct arena *arena; /* outlives the state, so most states need no `destroy` */
    struct storage *storage;
    struct step_files *files;
    struct field_set *fields;
    struct field_use *use; /* NULL but for operators */
    const char *place;     /* in the pipeline, such as "ops[2]" */
    code_version_list *code;
    bool skips_bad_records; /* the pipeline does */
    bool changes_count;
    bool reads_singly; /* set by a source whose `read_rows` does not suit these files */
    bool reads_parts;  /* set by an operator that needs only parts of a large file: see stored_bytes.h */
    unsigned growth;   /* set by an operator with which a record may take this many times its size */
    uint64_t window, earlier_window; /* its own, and one that those of the steps before it divide */
    uint64_t content_hash; /* set by a source whose files tell it, so that they need not be read for it */
    struct source_classes classes; /* set by such a source as it opens */
};

const char *setup_json(feedline_setup *setup);
const char *setup_text(const feedline_setup *setup, const char *name);
double setup_number(const feedline_setup *setup, const char *name);
MUST_USE feedline_status setup_need(const feedline_setup *setup, const char *name, feedline_field_type *type,
                                    feedline_error *error);
/* The name must live as long as the plan. A field that has this very pointer is the quickest to store. */
void setup_declare(feedline_setup *setup, const char *name, const feedline_field_type *type);
void setup_remove(feedline_setup *setup, const char *name);
void setup_open_fields(feedline_setup *setup, feedline_dtype dtype);
void setup_changes_count(feedline_setup *setup);
void setup_window(feedline_setup *setup, uint64_t positions);
void setup_version(feedline_setup *setup, const char *name, const char *version);

/* For a step that cuts windows into batches. If `window` is 0, it takes about the usual one. */
void setup_batches(feedline_setup *setup, uint64_t window, uint64_t usual);

/* Forgets every field: samples now hold only those that are declared next. */
void setup_clear_fields(feedline_setup *setup);

void setup_declare_scalar(feedline_setup *setup, const char *name, feedline_dtype dtype);

/* `setup_need`, for a field that must be one string or bytes value. */
MUST_USE feedline_status setup_need_bytes(const feedline_setup *setup, const char *name,
                                          feedline_error *error);

/* `setup_declare`, for a field that must not replace another. `sample_add_new` is its counterpart. */
MUST_USE feedline_status setup_declare_new(feedline_setup *setup, const char *name,
                                           const feedline_field_type *type, feedline_error *error);

/* NULL if it is not declared. */
const feedline_field_type *field_set_find(const struct field_set *fields, const char *name);
struct declared_field *field_set_entry(const struct field_set *fields, const char *name);
/* The same, and quick if it is the field at `guess`. */
struct declared_field *field_set_entry_from(const struct field_set *fields, size_t guess, const char *name);

/* {"fields": {name: {"dtype", "shape"}}, "has_more_fields"}, with null for what is not known. */
json_t *field_set_to_json(const struct field_set *fields);

/* The error for a new field whose name another has. */
feedline_status field_taken(feedline_error *error, feedline_status status, const char *name);

/* The error for a field that is not among `names`. */
feedline_status field_missing(feedline_error *error, feedline_status status, const char *name,
                              const char *const *names, size_t count);
