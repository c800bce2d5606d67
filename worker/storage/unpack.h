/* Recognising compressed files by their content, and unpacking them. */
#pragma once

#include "worker/storage/file.h"

/* `of_tfrecords`: the content must be TFRecords, so a file that does not start with one is not plain. */
MUST_USE feedline_status unpack_recognise(feedline_file *stored, bool of_tfrecords, enum packing *packing,
                                          feedline_error *error);

typedef feedline_status unpack_sink(void *context, const void *data, size_t size, feedline_error *error);

/* Gives all of the content to `sink`. Data that is cut off or damaged is FEEDLINE_FAILED. */
MUST_USE feedline_status unpack(feedline_file *stored, enum packing packing, unpack_sink *sink, void *context,
                                feedline_error *error);
