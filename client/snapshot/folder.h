/* What a snapshot's folder holds. This changes nothing there. One thread owns it.
 *
 * While the snapshot is written, a journal stands in for the manifest: its first line is the manifest without
 * chunks, and each further line adds some. Workers sync their chunks, and a line counts only if its chunks
 * are there, so the journal needs no syncing of its own. */
#pragma once

#include "common/data/manifest.h"

struct snapshot_folder {
    char *path;            /* absolute */
    uint64_t journal_size; /* up to the last line that counts */
    json_t *manifest;      /* as far as it has got; NULL if nothing has been begun */
    json_t *place;         /* the checkpoint from which to go on, or NULL */
    uint64_t bytes;
    bool is_complete;
    bool has_leftovers; /* a journal or drafts, also beside a complete snapshot */
};

/* For one that is zeroed. */
MUST_USE feedline_status folder_init(struct snapshot_folder *folder, const char *path, feedline_error *error);
void folder_free(struct snapshot_folder *folder);

/* Finds what is there, and refuses a folder that holds anything else. `held_journal` is the descriptor that
 * has the lock, or -1. */
MUST_USE feedline_status folder_look(struct snapshot_folder *folder, int held_journal, feedline_error *error);
/* Counts in a line of the journal. */
void folder_apply_line(struct snapshot_folder *folder, const json_t *line);

char *folder_path_of(const struct snapshot_folder *folder, const char *name); /* the caller frees it */
bool name_is_drafts(const char *name);
bool name_is_chunk(const char *name, uint64_t *number);
/* FEEDLINE_IO, with errno's text. */
feedline_status folder_cannot(const char *verb, const char *path, feedline_error *error);
