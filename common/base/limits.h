/* Every limit on what users and peers may bring. Input past one is refused, naming the limit.
 * docs/reference/limits.md lists them, and a test holds it and the pipeline's schema to these values. */
#pragma once

#include <inttypes.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Pipelines */
#define LIMIT_PIPELINE_BYTES (256 * MIB) /* Python functions and objects travel in it */
#define LIMIT_NESTING 24                 /* of messages and pipelines */
#define LIMIT_OPERATORS 256              /* in one pipeline */
#define LIMIT_NAME_BYTES 1024            /* of a job, dataset, tag or field */
#define LIMIT_FIELDS 16384               /* in one sample */
#define LIMIT_WINDOW (1 * MIB)           /* positions; with several windows, their least common multiple */
#define LIMIT_BATCH (16 * MIB)           /* samples */
#define LIMIT_PADDED_ITEMS (2 * GIB)     /* in one padded field of a batch */
#define LIMIT_SPLIT_PARTS 100            /* of a random_split */
#define LIMIT_PATTERN_BYTES 16384
#define LIMIT_PATTERN_BRACES 64    /* pairs */
#define LIMIT_PATTERN_CHOICES 1024 /* that the lists in braces after a wildcard combine to */

/* Data */
#define LIMIT_FILES 10000000                /* in one job */
#define LIMIT_POSITIONS ((uint64_t)1 << 62) /* records in one epoch */
#define LIMIT_RECORD_BYTES (1 * GIB)        /* one record, and one tensor made from it */
#define LIMIT_RECORD_NESTING 2048           /* of one in JSON */
#define LIMIT_UNPACKED_BYTES (1024 * GIB)   /* one compressed file's content */
#define LIMIT_CSV_TITLE_LINES 1000          /* in which a header is looked for */
#define LIMIT_IMAGE_PIXELS (256 * MIB)
#define LIMIT_JPEG_SCANS 500      /* each costs a pass over the image, however few bytes it has */
#define LIMIT_SOUND_SECONDS 14400 /* that are decoded for one sample */
#define LIMIT_SOUND_FILE_SECONDS 360000
#define LIMIT_SOUND_RATE 768000
#define LIMIT_SOUND_CHANNELS 64
#define LIMIT_VIDEO_PIXELS 67108864 /* in one frame */
#define LIMIT_VIDEO_FRAMES 4194304  /* in one file */
#define LIMIT_STREAM_SHARDS 100000  /* open and closed */
#define LIMIT_SEQUENCE_DIGITS 129   /* as Kinesis has it */
#define LIMIT_MIX_PARTS 4096
#define LIMIT_MIX_WEIGHTS (1 << 18)          /* its parts, times the records at which any weight changes */
#define LIMIT_CHECKPOINT_BYTES (32 * MIB)    /* with room for all of those shards */
#define LIMIT_CHUNKS 1000000                 /* in one snapshot */
#define LIMIT_MANIFEST_BYTES (256 * MIB)     /* a snapshot's */
#define LIMIT_CHUNK_HEADER_BYTES (100 * MIB) /* as in other readers of safetensors */

/* Remote storage */
#define LIMIT_REDIRECTS 10
#define LIMIT_HTTP_REPLY_BYTES (64 * MIB)  /* one that is kept in memory, such as a listing */
#define LIMIT_CREDENTIALS_BYTES (64 * KIB) /* from a credential_process */

/* Clusters */
#define LIMIT_WORLD_SIZE (1 * MIB)
#define LIMIT_THREADS 1024         /* in one worker */
#define LIMIT_LOCAL_WORKERS 1024   /* that one command starts */
#define LIMIT_JOBSERVER_SLOTS 4096 /* what the smallest pipe holds */
#define LIMIT_EVENT_BYTES 4096     /* one line of an event log */
#define LIMIT_EVENT_WORKERS 16384  /* in one report on such logs */

/* Connections */
#define LIMIT_TOKEN_BYTES 4096
#define LIMIT_PEM_BYTES (4 * MIB)
#define LIMIT_GREETING_BYTES (4 * KIB)      /* from a peer that has not authenticated */
#define LIMIT_GREETING_MS 5000              /* and for how long */
#define LIMIT_CONNECTIONS 131072            /* to one server, if it has the descriptors */
#define LIMIT_UNAUTHENTICATED 4096          /* more of them, that have not authenticated */
#define LIMIT_HTTP_CONNECTIONS 256          /* to the dispatcher's pages */
#define LIMIT_HTTP_REQUEST_BYTES (32 * KIB) /* of its headers, and of its body */
#define LIMIT_MESSAGE_BYTES (1 * GIB)       /* a job's list of files is one message */
#define LIMIT_PARCEL_BYTES (16 * GIB)       /* the tensors that follow one message */
#define LIMIT_PARCEL_PARTS (1 * MIB)
