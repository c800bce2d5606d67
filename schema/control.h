/* The dispatcher's calls. docs/internals/protocol.md says how they fit together. Every request may be
 * repeated. */
#pragma once

#include "schema/data.h"

/* ---- From anyone ---- */

#define CONFIG(ONE, MANY)          \
    ONE(1, u64, worker_timeout_ms) \
    ONE(2, u64, retention_ms) /* how long what has ended stays listed */
MESSAGE(config, CONFIG)

#define TRANSFER_INFO(ONE, MANY) \
    ONE(1, text, name)           \
    ONE(2, text, address)
MESSAGE(transfer_info, TRANSFER_INFO)

#define WORKER_INFO(ONE, MANY)                                                                            \
    ONE(1, id, id) /* the worker's own choice, new with each start */                                     \
    ONE(2, text, address)                                                                                 \
    ONE(3, u64, threads)                                                                                  \
    ONE(4, u64, memory)                                                                                   \
    MANY(5, text, tags)                                                                                   \
    MANY(6, text, offers) /* its plugins' sources and operators */                                        \
    MANY(7, transfer_info, transfers)                                                                     \
    ONE(8, text, codecs)                                                                                  \
    ONE(9, u64, surroundings) /* equal for workers that see the same files: a host, its mounts, a user */ \
    ONE(10, u64, cache)       /* equal for those that share a cache */
MESSAGE(worker_info, WORKER_INFO)

#define GET_WORKERS_REQUEST(ONE, MANY) MANY(1, id, ids) /* none means all */
MESSAGE(get_workers_request, GET_WORKERS_REQUEST)

#define GET_WORKERS_REPLY(ONE, MANY) MANY(1, worker_info, workers)
MESSAGE(get_workers_reply, GET_WORKERS_REPLY)

#define DATASET_NAME(ONE, MANY) ONE(1, text, dataset_id)
MESSAGE(dataset_name, DATASET_NAME)

#define DATASET_DEF(ONE, MANY) ONE(1, document, pipeline)
MESSAGE(dataset_def, DATASET_DEF)

#define EXPORT_REPLY(ONE, MANY) ONE(1, document, state)
MESSAGE(export_reply, EXPORT_REPLY)

/* ---- From clients ---- */

#define REGISTER_REQUEST(ONE, MANY)                          \
    ONE(1, document, pipeline)                               \
    ONE(2, text, name)                                       \
    ONE(3, flag, keep)       /* also while no job uses it */ \
    MANY(4, text, vouch_for) /* plugins' names that no worker need offer at this time */
MESSAGE(register_request, REGISTER_REQUEST)

#define METADATA(ONE, MANY)                                    \
    ONE(1, document, fields) /* once a job has been planned */ \
    ONE(2, u64, cardinality) /* samples an epoch, or UNKNOWN */
MESSAGE(metadata, METADATA)

#define JOB_REQUEST(ONE, MANY)                                                            \
    ONE(1, text, dataset_id)                                                              \
    ONE(2, text, name)                                                                    \
    ONE(3, u64, seed)                                                                     \
    ONE(4, u64, world_size)                                                               \
    ONE(5, flag, pool)                                                                    \
    MANY(6, text, worker_tags)                                                            \
    ONE(7, id, loader) /* the asker, by which ranks of one run are told from a new run */ \
    ONE(8, u64, rank)
MESSAGE(job_request, JOB_REQUEST)

/* One of the two. */
#define REMOVE_REQUEST(ONE, MANY) \
    ONE(1, text, job_name)        \
    ONE(2, text, dataset_id)
MESSAGE(remove_request, REMOVE_REQUEST)

#define JOB_NAME(ONE, MANY) ONE(1, id, job_id)
MESSAGE(job_name, JOB_NAME)

/* In a pool: the client is done with its assignments below `serial`, and with the first rows of that one. */
#define ACKNOWLEDGEMENT(ONE, MANY) \
    ONE(1, u64, serial)            \
    ONE(2, u64, rows)
MESSAGE(acknowledgement, ACKNOWLEDGEMENT)

/* Joining again with the same token keeps the client's id, and starts its assignments afresh. */
#define JOIN_REQUEST(ONE, MANY)                                                     \
    ONE(1, id, job_id)                                                              \
    ONE(2, u64, epoch)                                                              \
    ONE(3, id, token)                                                               \
    ONE(4, u64, sequence) /* rises with each of the token's joins and heartbeats */ \
    ONE(5, u64, keep_alive_ms)                                                      \
    ONE(6, u64, rank)                                                               \
    ONE(7, u64, origin)   /* where step 0 starts, if each position gives one row */ \
    ONE(8, u64, position) /* the first that it needs: the start of a window */      \
    ONE(9, mark, mark)                                                              \
    ONE(10, u64, prefetch)                                                          \
    ONE(11, acknowledgement, done)                                                  \
    ONE(12, stream_report, stream)                                                  \
    ONE(13, id, loader)            /* as in its request for the job */              \
    ONE(14, u64, split_timeout_ms) /* 0 is never */                                 \
    ONE(15, flag, wants_length)
MESSAGE(join_request, JOIN_REQUEST)

#define JOIN_REPLY(ONE, MANY) \
    ONE(1, id, client_id)     \
    ONE(2, id, iteration_id)
MESSAGE(join_reply, JOIN_REPLY)

/* For operators to watch. The counts and times run from the loader's first element. */
#define PROGRESS(ONE, MANY) \
    ONE(1, u64, position)   \
    ONE(2, u64, samples)    \
    ONE(3, u64, elapsed_ms) \
    ONE(4, u64, waited_ms)  \
    ONE(5, u64, skipped)    \
    ONE(6, id, loader) /* the same in all its epochs; 0 if this says nothing */
MESSAGE(progress, PROGRESS)

/* A worker's block ended in a fault, after so many rows. */
#define SPLIT_FAILURE(ONE, MANY) \
    ONE(1, u64, serial)          \
    ONE(2, id, worker_id)        \
    ONE(3, u64, rows)            \
    ONE(4, fault, fault)
MESSAGE(split_failure, SPLIT_FAILURE)

/* What one part of a mix has given a loader. */
#define PART_PROGRESS(ONE, MANY)                                   \
    ONE(1, u64, samples)                                           \
    ONE(2, u64, tokens)                                            \
    ONE(3, u64, given) /* records, to all ranks and in all runs */ \
    ONE(4, u64, length)
MESSAGE(part_progress, PART_PROGRESS)

#define CLIENT_HEARTBEAT(ONE, MANY)                                                               \
    ONE(1, id, client_id)                                                                         \
    ONE(2, u64, sequence)                                                                         \
    ONE(3, u64, version)    /* of the last view that it got; the reply is held while it stands */ \
    ONE(4, u64, seen)       /* the highest serial that it has been given */                       \
    MANY(5, u64, pending)   /* the serials up to that which it has yet to fetch, in order */      \
    ONE(6, u64, stalled)    /* how many of them wait for later splits' row counts */              \
    ONE(7, u64, late)       /* one that it has waited on for too long, or 0 */                    \
    ONE(8, u64, marks_from) /* the first group whose mark it lacks */                             \
    ONE(9, flag, wants_length)                                                                    \
    ONE(10, progress, progress)                                                                   \
    ONE(11, acknowledgement, done)                                                                \
    ONE(12, u64, wanted) /* in a pool: positions beyond those that it has seen */                 \
    ONE(13, stream_report, stream)                                                                \
    ONE(14, u64, findings) /* the serial of those that it has heard */                            \
    ONE(15, u64, wanted_digests)                                                                  \
    MANY(16, split_failure, failures) /* of assignments that have no verdict */                   \
    MANY(17, part_progress, parts)
MESSAGE(client_heartbeat, CLIENT_HEARTBEAT)

#define ASSIGNMENT(ONE, MANY)                                                     \
    ONE(1, u64, serial)                                                           \
    ONE(2, split, split)                                                          \
    ONE(3, u64, from)      /* the client has the split's positions before this */ \
    ONE(4, u64, skip)      /* in a pool: rows that another client has had */      \
    MANY(5, id, workers)   /* none while it waits for one; two when it is late */ \
    ONE(6, fault, verdict) /* that the data is at fault, and not a worker */
MESSAGE(assignment, ASSIGNMENT)

/* All that a client needs to know of its iteration. With a version of 0 it says nothing. */
#define CLIENT_VIEW(ONE, MANY)                                                                    \
    ONE(1, u64, version)                                                                          \
    ONE(2, u64, joined) /* the sequence of the join that this answers; 0 asks it to join again */ \
    ONE(3, flag, planned)                                                                         \
    ONE(4, job_facts, facts)         /* without the fields */                                     \
    MANY(5, assignment, assignments) /* all that it has yet to fetch, in order */                 \
    MANY(6, mark, marks)                                                                          \
    ONE(7, u64, counted_until) /* the epoch has at least this many positions */                   \
    ONE(8, flag, counted_all)  /* and no more */                                                  \
    ONE(9, u64, length)        /* from the whole job's counts, or UNKNOWN */                      \
    ONE(10, flag, dry)         /* a pool has nothing to deal at present */                        \
    ONE(11, flag, finished)    /* and nobody holds any of it */                                   \
    ONE(12, fault, fault)      /* nothing will follow these assignments */                        \
    ONE(13, text, obstacle)    /* why no worker can serve the iteration */                        \
    ONE(14, text, warning)                                                                        \
    ONE(15, u64, patience_ms)    /* after which a split is late */                                \
    ONE(16, u64, position_bytes) /* about how much a position yields */                           \
    ONE(17, u64, shards_counted)                                                                  \
    ONE(18, u64, shards)                                                                          \
    ONE(19, stream_view, stream)                                                                  \
    ONE(20, findings, findings) /* unless it has heard them */
MESSAGE(client_view, CLIENT_VIEW)

#define REMOVE_TASK_REQUEST(ONE, MANY) \
    ONE(1, id, client_id)              \
    ONE(2, id, worker_id)              \
    ONE(3, text, reason)               \
    ONE(4, flag, is_sick) /* it failed at a stream's records, which another then gave */
MESSAGE(remove_task_request, REMOVE_TASK_REQUEST)

#define RELEASE_REQUEST(ONE, MANY)                      \
    ONE(1, id, client_id)                               \
    ONE(2, acknowledgement, done)                       \
    ONE(3, fault, fault) /* if that is why it leaves */ \
    ONE(4, progress, progress)                          \
    ONE(5, stream_report, stream)                       \
    MANY(6, part_progress, parts)                       \
    ONE(7, flag, gave_up) /* the fault is not in the data, and concerns no other client */
MESSAGE(release_request, RELEASE_REQUEST)

/* ---- From workers ---- */

#define TASK_INFO(ONE, MANY) \
    ONE(1, id, iteration_id) \
    ONE(2, id, job_id)       \
    ONE(3, u64, epoch)
MESSAGE(task_info, TASK_INFO)

/* The first on a link is answered at once. Later ones are held until a task ends, or the next is due. */
#define WORKER_HEARTBEAT(ONE, MANY) \
    ONE(1, worker_info, worker)     \
    ONE(2, flag, draining)          \
    MANY(3, id, iterations) /* of the tasks that it has */
MESSAGE(worker_heartbeat, WORKER_HEARTBEAT)

#define WORKER_ORDERS(ONE, MANY) \
    ONE(1, config, config)       \
    MANY(2, task_info, start)    \
    MANY(3, id, end)
MESSAGE(worker_orders, WORKER_ORDERS)

#define CAPACITY(ONE, MANY)                                                \
    ONE(1, u64, slots) /* how many more splits and chores it would take */ \
    ONE(2, flag, full) /* of memory: it takes only what a client is already waiting for */
MESSAGE(capacity, CAPACITY)

/* Held until there is something to say. */
#define GET_SPLIT_REQUEST(ONE, MANY) \
    ONE(1, id, worker_id)            \
    ONE(2, capacity, capacity)
MESSAGE(get_split_request, GET_SPLIT_REQUEST)

/* The workers that may compute a job. */
#define JOB_PEERS(ONE, MANY) \
    MANY(1, text, addresses) \
    ONE(2, flag, have_one_cache)
MESSAGE(job_peers, JOB_PEERS)

#define LEASE(ONE, MANY)                                                                                    \
    ONE(1, task_info, task)                                                                                 \
    ONE(2, split, split)                                                                                    \
    ONE(3, u64, timeout_ms) /* after running this long it is reported overdue, and runs on; 0 is never */   \
    ONE(4, flag,                                                                                            \
        shares_downloads)    /* several splits need each, so one of the job's workers fetches it for all */ \
    ONE(5, job_peers, peers) /* if it has any addresses, they replace those that were sent before */
MESSAGE(lease, LEASE)

/* Scan those shards; or take a digest; or measure the parts of a mix; or else plan the job and list its
 * files. */
#define CHORE(ONE, MANY) \
    ONE(1, id, chore_id) \
    ONE(2, id, job_id)   \
    MANY(3, u64, shards) \
    ONE(4, flag, digest) \
    ONE(5, u64, depth)   \
    ONE(6, flag, rates)
MESSAGE(chore, CHORE)

#define BLOCK_NAME(ONE, MANY) \
    ONE(1, id, iteration_id)  \
    ONE(2, u64, start)        \
    ONE(3, u64, count)
MESSAGE(block_name, BLOCK_NAME)

#define GET_SPLIT_REPLY(ONE, MANY)                                   \
    MANY(1, block_name, drops) /* to free, before taking the rest */ \
    MANY(2, lease, leases)                                           \
    MANY(3, chore, chores)                                           \
    MANY(4, id, dropped_chores) /* likewise */
MESSAGE(get_split_reply, GET_SPLIT_REPLY)

#define STAGE_COST(ONE, MANY)                                \
    ONE(1, text, name)                                       \
    ONE(2, text, place) /* "source", "ops[2]" or "output" */ \
    ONE(3, u64, cpu_ns)                                      \
    ONE(4, u64, elapsed_ns)
MESSAGE(stage_cost, STAGE_COST)

#define SPLIT_COST(ONE, MANY)                                                   \
    ONE(1, u64, cpu_ns)                                                         \
    ONE(2, u64, storage_ns) /* blocked on a disk or a network */                \
    ONE(3, u64, queued_ns)  /* waiting for a thread, before the elapsed time */ \
    MANY(4, stage_cost, stages)
MESSAGE(split_cost, SPLIT_COST)

#define SPLIT_REPORT(ONE, MANY)                                                         \
    ONE(1, block_name, block)                                                           \
    ONE(2, u64, rows)                                                                   \
    ONE(3, u64, skipped)                                                                \
    ONE(4, u64, bytes)                                                                  \
    ONE(5, u64, elapsed_ns) /* 0 if it was already there */                             \
    ONE(6, fault, fault)                                                                \
    ONE(7, split_cost, cost)                                                            \
    ONE(8, u64, outgrown_after) /* unless 0, it was given up after so many positions */ \
    ONE(9, u64, columns)
MESSAGE(split_report, SPLIT_REPORT)

#define WORKER_UPDATE(ONE, MANY)    \
    ONE(1, id, worker_id)           \
    ONE(2, capacity, capacity)      \
    MANY(3, split_report, finished) \
    MANY(4, block_name, evicted)    \
    MANY(5, block_name, overdue)
MESSAGE(worker_update, WORKER_UPDATE)

/* After a fault, `counts` has those of the shards before the one at fault. */
#define CHORE_REPORT(ONE, MANY)                                    \
    ONE(1, id, worker_id)                                          \
    ONE(2, id, chore_id)                                           \
    ONE(3, fault, fault)                                           \
    MANY(4, u64, counts) /* of the chore's shards, or the job's */ \
    ONE(5, job_facts, facts)                                       \
    ONE(6, blob, listing)                                          \
    ONE(7, findings, findings)
MESSAGE(chore_report, CHORE_REPORT)

#define JOB_DEF(ONE, MANY)                                                \
    ONE(1, text, dataset_id)                                              \
    ONE(2, u64, seed)                                                     \
    ONE(3, blob, listing) /* an encoded job_listing, once there is one */ \
    MANY(4, u64, rates)   /* of the parts of a mix, once they are measured */
MESSAGE(job_def, JOB_DEF)

#define GET_COUNTS_REQUEST(ONE, MANY) \
    ONE(1, id, job_id)                \
    ONE(2, u64, first_shard)
MESSAGE(get_counts_request, GET_COUNTS_REQUEST)

/* For that shard and some after it. */
#define GET_COUNTS_REPLY(ONE, MANY)         \
    MANY(1, u64, counts)   /* or UNKNOWN */ \
    MANY(2, text, holders) /* the address of a live worker that has its index, or "" */
MESSAGE(get_counts_reply, GET_COUNTS_REPLY)

/* Begins a status's verdict that goes on to quote a worker's error. */
#define NO_USABLE_WORKER "no worker can be used: "
