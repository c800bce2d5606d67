/* Telling URLs from paths. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define S3_SCHEME "s3://"

static inline bool url_is_s3(const char *path)
{
    return strncmp(path, S3_SCHEME, strlen(S3_SCHEME)) == 0;
}

static inline bool url_is_http(const char *path)
{
    return strncmp(path, "http://", strlen("http://")) == 0 ||
           strncmp(path, "https://", strlen("https://")) == 0;
}

static inline bool url_is_remote(const char *path)
{
    return url_is_s3(path) || url_is_http(path);
}
