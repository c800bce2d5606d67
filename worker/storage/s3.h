/* What is particular to S3: addresses, regions and its XML. Any thread may call. */
#pragma once

#include "schema/storage.h"
#include "worker/storage/aws.h"

struct s3 *s3_create(struct aws *aws);
void s3_destroy(struct s3 *s3);

/* The HTTP address of a key, which may be empty. `endpoint` is NULL for AWS. The caller frees it. */
char *s3_address(const char *endpoint, const char *region, const char *bucket, const char *key);

/* As `aws_send`, to an s3:// URL and in its bucket's own region. `query` may be NULL. */
MUST_USE feedline_status s3_send(struct s3 *s3, const struct http_request *request, const char *query,
                                 struct http_response *response, feedline_error *error);

/* "Code: Message" from an error's body, or NULL. The caller frees it. */
char *s3_complaint(const struct http_response *response);

/* One page of a ListObjectsV2 reply. */
struct s3_page {
    struct arena arena;
    file_info_list objects; /* each path is a key, and each version an ETag */
    const char *next_token; /* NULL on the last page */
};

MUST_USE feedline_status s3_parse_page(const char *xml, size_t size, struct s3_page *page,
                                       feedline_error *error);
void s3_page_free(struct s3_page *page); /* for AUTO */
