/* The dispatcher's tables. A row's fields are its table's columns, in migrations/, and the first one is what
 * a row is deleted by. Times are milliseconds since 1970. */
#pragma once

#include "schema/define.h"

#define WORKER_ROW(ONE, MANY)                         \
    ONE(1, id, id)                                    \
    ONE(2, text, address)                             \
    ONE(3, text, state) /* alive, draining or lost */ \
    ONE(4, u64, threads)                              \
    ONE(5, u64, memory)                               \
    ONE(6, document, tags)                            \
    ONE(7, u64, since_ms)
MESSAGE(worker_row, WORKER_ROW)

#define DATASET_ROW(ONE, MANY)       \
    ONE(1, id, hash) /* of the id */ \
    ONE(2, text, id)                 \
    ONE(3, document, pipeline)       \
    ONE(4, flag, kept)               \
    ONE(5, document, fields)         \
    ONE(6, u64, cardinality)
MESSAGE(dataset_row, DATASET_ROW)

#define JOB_ROW(ONE, MANY)                                             \
    ONE(1, id, id)                                                     \
    ONE(2, text, dataset_id)                                           \
    ONE(3, text, name)                                                 \
    ONE(4, u64, seed)                                                  \
    ONE(5, u64, world_size)                                            \
    ONE(6, flag, pool)                                                 \
    ONE(7, document, worker_tags)                                      \
    ONE(8, flag, open)                                                 \
    ONE(9, u64, finished_epochs) /* of a pool, and no longer listed */ \
    ONE(10, u64, created_ms)
MESSAGE(job_row, JOB_ROW)

/* The loaders that an open job has had, by which a late rank is told from a new run's. */
#define LOADER_ROW(ONE, MANY) \
    ONE(1, id, job_id)        \
    ONE(2, id, loader)        \
    ONE(3, u64, rank)
MESSAGE(loader_row, LOADER_ROW)

/* What the worker that planned a job reported. */
#define LISTING_ROW(ONE, MANY) \
    ONE(1, id, job_id)         \
    ONE(2, blob, report) /* an encoded chore_report */
MESSAGE(listing_row, LISTING_ROW)

#define SHARD_ROW(ONE, MANY) \
    ONE(1, id, job_id)       \
    ONE(2, u64, shard)       \
    ONE(3, u64, records)     \
    ONE(4, id, worker_id)
MESSAGE(shard_row, SHARD_ROW)

#define ITERATION_ROW(ONE, MANY)                                               \
    ONE(1, id, id)                                                             \
    ONE(2, id, job_id)                                                         \
    ONE(3, u64, epoch)                                                         \
    ONE(4, text, state) /* active, finished, reaped or failed */               \
    ONE(5, text, error)                                                        \
    ONE(6, u64, started_ms)                                                    \
    ONE(7, u64, ended_ms)                                                      \
    ONE(8, u64, last_serial) /* this and the rest: how far a pool has dealt */ \
    ONE(9, u64, dealt_until)                                                   \
    ONE(10, u64, dealt_group)                                                  \
    ONE(11, u64, dealt_group_start)
MESSAGE(iteration_row, ITERATION_ROW)

#define CLIENT_ROW(ONE, MANY)  \
    ONE(1, id, id)             \
    ONE(2, id, iteration_id)   \
    ONE(3, id, token)          \
    ONE(4, u64, rank)          \
    ONE(5, u64, keep_alive_ms) \
    ONE(6, u64, joined) /* the sequence of its last join */
MESSAGE(client_row, CLIENT_ROW)

#define TASK_ROW(ONE, MANY)  \
    ONE(1, id, id)           \
    ONE(2, id, iteration_id) \
    ONE(3, id, worker_id)    \
    ONE(4, text, removed) /* why a client asked for it, or "" */
MESSAGE(task_row, TASK_ROW)

/* Positions that a pool has dealt and nobody has acknowledged. */
#define CLAIM_ROW(ONE, MANY)                             \
    ONE(1, id, id)                                       \
    ONE(2, id, iteration_id)                             \
    ONE(3, id, client_id) /* 0 while it waits for one */ \
    ONE(4, u64, serial)                                  \
    ONE(5, u64, start)                                   \
    ONE(6, u64, count)                                   \
    ONE(7, u64, shard_group)                             \
    ONE(8, u64, group_start)                             \
    ONE(9, u64, skip)
MESSAGE(claim_row, CLAIM_ROW)

/* A stretch of a stream's shard that a pool has not used yet. schema/stream.h explains positions. */
#define STREAM_CLAIM_ROW(ONE, MANY)                      \
    ONE(1, id, id)                                       \
    ONE(2, id, iteration_id)                             \
    ONE(3, id, client_id) /* 0 while it waits for one */ \
    ONE(4, text, shard)                                  \
    ONE(5, u64, since_ms)                                \
    ONE(6, text, sequence)                               \
    ONE(7, u64, records)                                 \
    ONE(8, u64, quiet_ms)                                \
    ONE(9, flag, ended)                                  \
    ONE(10, text, until_sequence)                        \
    ONE(11, u64, until_records)                          \
    ONE(12, flag, is_tail)
MESSAGE(stream_claim_row, STREAM_CLAIM_ROW)

/* Each comes after those that it refers to. */
#define TABLES(TABLE)                            \
    TABLE(WORKERS, workers, worker_row)          \
    TABLE(DATASETS, datasets, dataset_row)       \
    TABLE(JOBS, jobs, job_row)                   \
    TABLE(LOADERS, loaders, loader_row)          \
    TABLE(LISTINGS, listings, listing_row)       \
    TABLE(SHARDS, shards, shard_row)             \
    TABLE(ITERATIONS, iterations, iteration_row) \
    TABLE(CLIENTS, clients, client_row)          \
    TABLE(TASKS, tasks, task_row)                \
    TABLE(CLAIMS, claims, claim_row)             \
    TABLE(STREAM_CLAIMS, stream_claims, stream_claim_row)

#define TABLE_ENUM(NAME, table, row) TABLE_##NAME,
enum table { TABLES(TABLE_ENUM) NUM_TABLES };

struct table_type {
    const char *name;
    const struct message_type *row;
};

extern const struct table_type table_types[NUM_TABLES];
