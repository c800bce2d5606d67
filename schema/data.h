/* What describes data: a job's facts, its splits, and the blocks that workers make of them. */
#pragma once

#include "schema/link.h"
#include "schema/storage.h"
#include "schema/stream.h"

/* A pipeline's `slice` or `random_split`, and its `shuffle` or `resample`. */
#define ORDER_RULE(ONE, MANY)                                               \
    ONE(1, flag, shuffle)                                                   \
    ONE(2, u64, shards) /* 0 is one global shuffle */                       \
    ONE(3, u64, slice_start)                                                \
    ONE(4, u64, slice_stop) /* UNKNOWN is none */                           \
    MANY(5, u64, fractions) /* of a split's parts, in units of 2^-63 */     \
    ONE(6, u64, part)                                                       \
    ONE(7, u64, split_seed)                                                 \
    ONE(8, flag, resample) /* the global shuffle draws with replacement, */ \
    ONE(9, u64, draws)     /* this often; 0 is once for each record */
MESSAGE(order_rule, ORDER_RULE)

/* Where a group of shards starts in the epoch. It saves counting the groups before it. */
#define MARK(ONE, MANY) \
    ONE(1, u64, group)  \
    ONE(2, u64, start)
MESSAGE(mark, MARK)

#define SPLIT(ONE, MANY)                                                                                     \
    ONE(1, u64, start)                                                                                       \
    ONE(2, u64, count)                                                                                       \
    ONE(3, mark, mark)       /* at or before `start` */                                                      \
    ONE(4, u64, most_bytes)  /* unless 0, a worker gives it up if it has this many before its last window */ \
    ONE(5, flag, has_killed) /* perhaps: a worker died with it. So nothing else is begun for its sake */
MESSAGE(split, SPLIT)

/* What a worker learns by planning a job and listing its files. */
#define JOB_FACTS(ONE, MANY)                                                                         \
    ONE(1, order_rule, order)                                                                        \
    ONE(2, flag, mixed) /* then the order is over `samples` dealt records */                         \
    ONE(3, u64, samples)                                                                             \
    ONE(4, flag, variable) /* a position may give no row, or several */                              \
    ONE(5, u64, window)    /* splits start at multiples of it */                                     \
    ONE(6, u64, num_files)                                                                           \
    ONE(7, u64, names_hash)    /* of the files' relative names and sizes */                          \
    ONE(8, u64, versions_hash) /* of their modification times or ETags */                            \
    ONE(9, document, fields)                                                                         \
    ONE(10, u64, paths_hash)                                                                         \
    ONE(11, u64, stamps_hash)     /* equal only for the very same files, untouched */                \
    ONE(12, flag, is_remote)      /* some of them are */                                             \
    ONE(13, flag, has_items)      /* a source has no files, and is known by its first records */     \
    ONE(14, text, ignored_window) /* why the pipeline may be resumed but not begun, if that is so */ \
    ONE(15, flag, has_windows)    /* some step sees several records at once */                       \
    ONE(16, flag, needs_rates)    /* no split can run before the parts of the mix are measured */    \
    ONE(20, u64, newly_listed)    /* images that release 0.1 did not list */                         \
    ONE(21, u64, download_span)   /* unless 0, about so many positions in a row need the same downloads */
MESSAGE(job_facts, JOB_FACTS)

/* Some code that a step runs, and that may be edited while the pipeline stays the same. */
#define CODE_VERSION(ONE, MANY) \
    ONE(1, text, name)          \
    ONE(2, text, version)
MESSAGE(code_version, CODE_VERSION)

/* How much of the files a digest reads: probes of a few, probes of many, or everything. */
enum digest_depth { DIGEST_FEW, DIGEST_MANY, DIGEST_ALL, NUM_DIGEST_DEPTHS };

/* What tells a job's data from other data of the same names and sizes. 0 is a hash that could not be taken.
 */
#define CONTENT_HASHES(ONE, MANY)                                                  \
    MANY(1, u64, digests)  /* by depth, as far as they have been asked for */      \
    ONE(2, flag, is_whole) /* the last one covers every byte, so no more follow */ \
    ONE(3, u64, items_hash)
MESSAGE(content_hashes, CONTENT_HASHES)

/* For one part of a mix, what `job_facts` and `findings` say of the whole. */
#define PART_FINDINGS(ONE, MANY)    \
    ONE(1, u64, num_files)          \
    ONE(2, u64, names_hash)         \
    ONE(3, u64, paths_hash)         \
    ONE(4, u64, stamps_hash)        \
    ONE(5, content_hashes, content) \
    ONE(6, u64, rate) /* with `by`, as in mix_schedule.h */
MESSAGE(part_findings, PART_FINDINGS)

/* What workers have found out about a job's input, for each of its clients to hear once. */
#define FINDINGS(ONE, MANY)                                                               \
    ONE(1, u64, serial)      /* rises with each addition */                               \
    MANY(2, text, notes)     /* on what the sources leave out */                          \
    ONE(3, text, renumbered) /* a file in which release 0.1 found other records, or "" */ \
    MANY(4, code_version, code)                                                           \
    ONE(5, content_hashes, content)                                                       \
    MANY(6, part_findings, parts)                                                         \
    ONE(7, flag, has_rates)
MESSAGE(findings, FINDINGS)

#define SOURCE_LISTING(ONE, MANY)                                                         \
    MANY(1, file_info, files)                                                             \
    MANY(2, u64, counts) /* of each shard's records, or UNKNOWN before its scan */        \
    ONE(3, text, memo)   /* what the source has learnt of the files, in its own format */ \
    MANY(4, text, empty_classes)
MESSAGE(source_listing, SOURCE_LISTING)

/* One source, or each part of a mix. A job numbers its shards through all of them. */
#define JOB_LISTING(ONE, MANY)       \
    MANY(1, source_listing, sources) \
    MANY(2, code_version, code)      \
    MANY(3, file_info, step_files) /* that operators read */
MESSAGE(job_listing, JOB_LISTING)

/* A request for rows of a split. It says all that a worker needs to compute them anew. */
#define FETCH(ONE, MANY)                                                                      \
    ONE(1, id, job_id)                                                                        \
    ONE(2, id, iteration_id)                                                                  \
    ONE(3, u64, epoch)                                                                        \
    ONE(4, split, split)                                                                      \
    ONE(5, flag, all_rows)                                                                    \
    MANY(6, u64, ranges)         /* else: a first row and a count, for each range in order */ \
    ONE(7, stream_fetch, stream) /* from a stream, in place of the split */                   \
    ONE(8, u64, room)            /* unless 0, rows whose `block_footprint` is larger are withheld */
MESSAGE(fetch, FETCH)

/* What a column's rows are to their samples, from the row `first` up to the next run's. */
#define TRAIT_RUN(ONE, MANY)                                \
    ONE(1, u64, first)                                      \
    ONE(2, u64, place) /* among the fields of the sample */ \
    ONE(3, text, kind) /* see `sample_set_kind`; "" is none */
MESSAGE(trait_run, TRAIT_RUN)

/* Its bytes are one part of the parcel. A `varied` column has its layout in the part after that. */
#define COLUMN_HEADER(ONE, MANY)                                  \
    ONE(1, text, name)                                            \
    ONE(2, u64, dtype)                                            \
    ONE(3, u64, rank)                                             \
    MANY(4, u64, shape) /* of every row, unless it is varied */   \
    ONE(5, flag, ragged)                                          \
    ONE(6, flag, varied)                                          \
    ONE(7, u64, base) /* the layout's offset of the first byte */ \
    MANY(8, trait_run, traits)                                    \
    ONE(9, flag, has_runs) /* see block.h */
MESSAGE(column_header, COLUMN_HEADER)

/* Of the fields that one parser has defaults for, those that none of a split's records had. */
#define ABSENT_FIELDS(ONE, MANY)                                  \
    ONE(1, u64, parser) /* tells it from the pipeline's others */ \
    ONE(2, text, step)                                            \
    ONE(3, u64, records)                                          \
    MANY(4, text, fields)                                         \
    MANY(5, text, others) /* some names that they do have */
MESSAGE(absent_fields, ABSENT_FIELDS)

/* How much of the rows that `pack` made is padding. */
#define PADDING(ONE, MANY)                                   \
    ONE(1, u64, windows)                                     \
    ONE(2, u64, items)                                       \
    ONE(3, u64, padded)                                      \
    ONE(4, u64, avoidable) /* of those, by other settings */ \
    ONE(5, text, advice)   /* which those are, if any was avoidable */
MESSAGE(padding, PADDING)

/* What one row has from one part of a mix. `GIVEN` counts that part's records up to the last of them. */
enum { TALLY_ROW, TALLY_PART, TALLY_SAMPLES, TALLY_TOKENS, TALLY_GIVEN, TALLY_WIDTH };

/* What is true of a whole split, whichever of its rows were asked for. */
#define SPLIT_OUTCOME(ONE, MANY)                                                           \
    ONE(1, u64, rows)                                                                      \
    ONE(2, blob, origins) /* if rows vary: each one's window, as a u32 after the start */  \
    ONE(3, u64, skipped)                                                                   \
    MANY(4, text, skip_notes) /* on the first few */                                       \
    ONE(5, fault, fault)      /* what ended the split early, after these rows */           \
    ONE(6, stream_outcome, stream)                                                         \
    MANY(7, absent_fields, absent)                                                         \
    MANY(8, u64, batch_ends)    /* if the worker cuts the batches: the row after each */   \
    MANY(9, u64, part_tallies)  /* TALLY_WIDTH numbers each, by rising rows */             \
    MANY(10, u64, part_lengths) /* in records; 0 for a part that the split did not meet */ \
    ONE(12, padding, padding)
MESSAGE(split_outcome, SPLIT_OUTCOME)

/* The header of the parcel that answers a fetch. */
#define BLOCK_HEADER(ONE, MANY)     \
    ONE(1, split_outcome, outcome)  \
    ONE(2, u64, rows)               \
    MANY(3, column_header, columns) \
    ONE(4, u64,                     \
        withheld) /* the footprint of rows that do not fit the fetch's room. Then nothing else is set */
MESSAGE(block_header, BLOCK_HEADER)
