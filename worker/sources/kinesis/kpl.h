/* The Kinesis Producer Library's aggregates: a magic number, a protocol buffer of records, and its MD5. */
#pragma once

#include "worker/sources/kinesis/kinesis.h"

/* Appends the records that an aggregate holds, which point into it. Anything else, a damaged aggregate too,
 * is appended as the one record that it is, since any bytes may happen to begin like one. */
void kpl_unpack(const struct kinesis_record *outer, kinesis_record_vec *records);

/* The part of that after the checksum. False, appending nothing, if the message is malformed. */
MUST_USE bool kpl_parse(struct blob message, const char *sequence, kinesis_record_vec *records);
