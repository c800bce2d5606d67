#include "worker/storage/s3.h"

#include <expat.h>

#include "common/text.h"
#include "common/thread.h"
#include "worker/storage/url.h"

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
#define BUCKET_NAME HOST_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

/* S3 demands the body's SHA-256 in a header, which libcurl 7 leaves out. This is that of no bytes. */
#define EMPTY_BODY_HEADER \
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

struct bucket {
    const char *name, *region;
};

struct s3 {
    struct aws *aws;
    pthread_mutex_t mutex;
    struct arena arena;
    VEC(struct bucket) elsewhere; /* those that are not in the worker's region */
};

struct s3 *s3_create(struct aws *aws)
{
    struct s3 *s3 = NEW(struct s3);
    *s3 = (struct s3){aws, PTHREAD_MUTEX_INITIALIZER};
    return s3;
}

void s3_destroy(struct s3 *s3)
{
    arena_free(&s3->arena);
    VEC_FREE(&s3->elsewhere);
    free(s3);
}

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

char *s3_address(const char *endpoint, const char *region, const char *bucket, const char *key)
{
    AUTO(free_pointer) char *path = http_encode(key, "/");
    const char *slash = *key ? "/" : "";
    if (endpoint) {
        size_t length = strlen(endpoint);
        return xformat("%.*s/%s%s%s", (int)length - (endpoint[length - 1] == '/'), endpoint, bucket, slash,
                       path);
    }
    /* AWS's certificate does not cover a bucket with dots in its name. */
    if (is_made_of(bucket, HOST_LABEL))
        return xformat("https://%s.s3.%s.%s/%s", bucket, region, aws_domain(region), path);
    return xformat("https://s3.%s.%s/%s%s%s", region, aws_domain(region), bucket, slash, path);
}

/* Learns it first, if `told` is not NULL. */
static const char *region_of(struct s3 *s3, const char *name, const char *told)
{
    LOCK(&s3->mutex);
    VEC_EACH (bucket, &s3->elsewhere) {
        if (!text_equal(bucket->name, name))
            continue;
        if (told && !text_equal(told, bucket->region))
            bucket->region = arena_text(&s3->arena, told);
        return bucket->region;
    }
    if (!told)
        return aws_region(s3->aws);
    VEC_PUSH(&s3->elsewhere, (struct bucket){arena_text(&s3->arena, name), arena_text(&s3->arena, told)});
    return VEC_LAST(&s3->elsewhere).region;
}

feedline_status s3_send(struct s3 *s3, const struct http_request *request, const char *query,
                        struct http_response *response, feedline_error *error)
{
    AUTO(free_pointer) char *bucket = xstrdup(request->url + strlen(S3_SCHEME));
    char *key = bucket;
    strsep(&key, "/");
    if (!is_made_of(bucket, BUCKET_NAME) || bucket[0] == '.')
        return FAIL(error, FEEDLINE_INVALID, "\"%s\" cannot be a bucket's name", bucket);
    if (text_is_empty(key) && !query)
        return FAIL(error, FEEDLINE_NOT_FOUND, "it is a bucket, not a file; for the files in it, add /*");

    AUTO(vec_cleanup) VEC(const char *) headers = {0};
    for (const char *const *header = request->headers; header && *header; header++)
        VEC_PUSH(&headers, *header);
    VEC_PUSH(&headers, EMPTY_BODY_HEADER);
    VEC_PUSH(&headers, NULL);

    const char *region = region_of(s3, bucket, NULL);
    for (bool first = true;; first = false) {
        AUTO(free_pointer)
        char *address = s3_address(aws_endpoint(s3->aws, "S3"), region, bucket, key ? key : "");
        AUTO(free_pointer) char *url = xformat("%s%s%s", address, query ? "?" : "", query ? query : "");
        struct http_request own = *request;
        own.url = url;
        own.headers = headers.items;
        TRY(aws_send(s3->aws, "s3", region, &own, response, error));

        const char *told = http_header(response, "x-amz-bucket-region");
        if (!first || http_succeeded(response) || !told || !is_made_of(told, HOST_LABEL) ||
            text_equal(told, region))
            return FEEDLINE_OK;
        region = region_of(s3, bucket, told);
    }
}

/* ---- XML ---- */

/* Is told of each element as it ends, with its text. The root's depth is 1. */
typedef void element_visit(void *context, int depth, const char *name, char *text);

struct xml_reader {
    element_visit *visit;
    void *context;
    int depth;
    VEC(char) text;
};

static void on_start(void *context, const char *name, const char **attributes)
{
    struct xml_reader *reader = context;
    reader->depth++;
    reader->text.count = 0;
}

static void on_text(void *context, const char *text, int length)
{
    VEC_APPEND(&((struct xml_reader *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    struct xml_reader *reader = context;
    VEC_PUSH(&reader->text, '\0');
    reader->visit(reader->context, reader->depth--, name, reader->text.items);
    reader->text.count = 0;
}

static bool read_xml(const char *xml, size_t size, element_visit *visit, void *context)
{
    struct xml_reader reader = {visit, context};
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool well_formed = XML_Parse(parser, xml, (int)size, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(parser);
    VEC_FREE(&reader.text);
    return well_formed;
}

static void visit_complaint(void *context, int depth, const char *name, char *text)
{
    char **complaint = context;
    if (depth != 2 || !*text || !(text_equal(name, "Code") || text_equal(name, "Message")))
        return;
    AUTO(free_pointer) char *before = *complaint;
    *complaint = xformat("%s%s%.500s", before ? before : "", before ? ": " : "", text);
}

char *s3_complaint(const struct http_response *response)
{
    char *complaint = NULL;
    read_xml(response->body.items, response->body.count, visit_complaint, (void *)&complaint);
    return complaint;
}

struct page_reader {
    struct s3_page *page;
    struct file_info object;
    bool is_listing, is_truncated, is_encoded, has_size, lacks_parts;
};

static void visit_object(struct page_reader *reader, const char *name, const char *text)
{
    struct arena *arena = &reader->page->arena;
    if (text_equal(name, "Key")) {
        reader->object.path = arena_text(arena, text);
    } else if (text_equal(name, "ETag") && *text) {
        reader->object.version = arena_format(arena, *text == '"' ? "%s" : "\"%s\"", text);
    } else if (text_equal(name, "Size")) {
        reader->object.size = strtoull(text, NULL, 10);
        reader->has_size = is_made_of(text, "0123456789");
    }
}

static void visit_page(void *context, int depth, const char *name, char *text)
{
    struct page_reader *reader = context;
    if (depth == 1) {
        reader->is_listing = text_equal(name, "ListBucketResult");
    } else if (depth == 3) {
        visit_object(reader, name, text);
    } else if (text_equal(name, "Contents")) {
        reader->lacks_parts |= !reader->object.path || !reader->has_size;
        VEC_PUSH(&reader->page->objects, reader->object);
        reader->object = (struct file_info){0};
        reader->has_size = false;
    } else if (text_equal(name, "IsTruncated")) {
        reader->is_truncated = text_equal(text, "true");
    } else if (text_equal(name, "EncodingType")) {
        reader->is_encoded = text_equal(text, "url");
    } else if (text_equal(name, "NextContinuationToken") && *text) {
        reader->page->next_token = arena_text(&reader->page->arena, text);
    }
}

feedline_status s3_parse_page(const char *xml, size_t size, struct s3_page *page, feedline_error *error)
{
    struct page_reader reader = {page};
    if (!read_xml(xml, size, visit_page, &reader) || !reader.is_listing || reader.lacks_parts)
        return FAIL(error, FEEDLINE_IO, "the store's reply is not a listing");
    if (reader.is_truncated && !page->next_token)
        return FAIL(error, FEEDLINE_IO, "the store's listing is incomplete, and does not say how to go on");
    if (!reader.is_truncated)
        page->next_token = NULL;
    /* Some stores ignore the request to encode keys, and then do not say that they have. */
    if (reader.is_encoded)
        VEC_EACH (object, &page->objects)
            http_decode((char *)object->path);
    return FEEDLINE_OK;
}

void s3_page_free(struct s3_page *page)
{
    arena_free(&page->arena);
    VEC_FREE(&page->objects);
    *page = (struct s3_page){0};
}
