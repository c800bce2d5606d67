/* Users' files on a mounted file system. They are read with pread, or copied from a mapping once they have
 * been read again and again. Any thread may call. */
#pragma once

#include <sys/stat.h>

#include "worker/storage/base/allow.h"
#include "worker/storage/base/descriptors.h"
#include "worker/storage/base/stored_file.h"

struct local {
    const struct allow *allow;
    struct lru *descriptors;
    struct activity *activity;
    struct mapping_budget *mapped;
    _Atomic uint64_t agreements[4096]; /* lately found, between a file's new stamp and its old bytes */
};

/* Borrows them all. The caller frees it. */
struct local *local_create(const struct allow *allow, struct lru *descriptors, struct activity *activity,
                           struct mapping_budget *mapped);

/* As stat(2), inside `--allow`, and tried again if the file system falters. Returns 0 or an errno. */
int local_stat(struct local *local, const char *path, struct stat *status);

/* The same for open(2). */
int local_open(struct local *local, const char *path, int flags, int *fd);

/* Turns one of their errnos into an error. */
feedline_status local_fail(const char *path, int cause, feedline_error *error);

struct file_info local_info(const char *path, const struct stat *status, struct arena *arena);

/* Fails unless the size and the time are as listed. Gives the stamp that the file has here and now. */
MUST_USE feedline_status local_verify(struct local *local, const struct file_info *info, uint64_t *stamp,
                                      feedline_error *error);

/* Fails if the file cannot be opened, or is not the one that was listed. */
MUST_USE feedline_status local_check(struct local *local, const struct stored_file *file,
                                     feedline_error *error);
/* The same, but looks again even at a descriptor that is already open. */
MUST_USE feedline_status local_take_unchanged(struct local *local, const struct stored_file *file,
                                              struct descriptor **descriptor, feedline_error *error);
MUST_USE feedline_status local_read(struct local *local, const struct stored_file *file, uint64_t offset,
                                    size_t size, void *into, feedline_error *error);
void local_prefetch(struct local *local, const struct stored_file *file, uint64_t offset, uint64_t size);
