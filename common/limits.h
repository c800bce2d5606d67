/* Every limit on what users and peers may bring. Input past one is refused, naming the limit. */
#pragma once

#include <stdint.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

#define LIMIT_GREETING_BYTES (4 * KIB)   /* from a peer that has not authenticated */
#define LIMIT_GREETING_MS 5000           /* and for how long */
#define LIMIT_CONNECTIONS 16384          /* to one server */
#define LIMIT_MESSAGE_BYTES (1 * GIB)    /* a job's list of files is one message */
#define LIMIT_PARCEL_BYTES (16 * GIB)    /* the tensors that follow one message */
#define LIMIT_PIPELINE_BYTES (256 * MIB) /* Python functions and objects travel in it */
#define LIMIT_CHECKPOINT_BYTES (16 * MIB)
#define LIMIT_MANIFEST_BYTES (256 * MIB) /* a snapshot's */
#define LIMIT_CHUNKS 1000000             /* in one snapshot */
#define LIMIT_NESTING 24                 /* of messages and pipelines */
#define LIMIT_OPERATORS 256              /* in one pipeline */
#define LIMIT_NAME_BYTES 1024            /* of a job, dataset, tag or field */
#define LIMIT_FIELDS 16384               /* in one sample */
#define LIMIT_CSV_TITLE_LINES 1000       /* in which a header is looked for */
#define LIMIT_RECORD_BYTES (1 * GIB)     /* one record, and one tensor made from it */
#define LIMIT_IMAGE_PIXELS (256 * MIB)
#define LIMIT_UNPACKED_BYTES (1024 * GIB) /* one compressed file's content */
#define LIMIT_FILES 10000000              /* in one job */
#define LIMIT_WINDOW (1 * MIB)            /* positions; with several windows, their least common multiple */
#define LIMIT_BATCH (16 * MIB)            /* samples */
#define LIMIT_STREAM_SHARDS 100000        /* open and closed */
#define LIMIT_SEQUENCE_DIGITS 129         /* as Kinesis has it */
#define LIMIT_WORLD_SIZE (1 * MIB)
#define LIMIT_POSITIONS ((uint64_t)1 << 62) /* records in one epoch */
#define LIMIT_THREADS 1024                  /* in one worker */
