#include <inttypes.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/flags/file.h"

feedline_status flags_read_file(const char *path, uint64_t limit, char **text, feedline_error *error)
{
    AUTO(io_close_stream) FILE *file = fopen(path, "re");
    AUTO(vec_cleanup) VEC(char) bytes = {0};
    struct stat status;
    uint64_t stated =
        file && fstat(fileno(file), &status) == 0 ? (uint64_t)status.st_size : 0; /* 0 for a pipe */
    char chunk[BUFSIZ];
    for (size_t size; file && (size = fread(chunk, 1, sizeof chunk, file));) {
        if (MAX(stated, bytes.count + size) > limit)
            return FAIL(error, FEEDLINE_INVALID, "%s is over the limit of %" PRIu64 " bytes", path, limit);
        if (memchr(chunk, '\0', size))
            return FAIL(error, FEEDLINE_INVALID, "%s has a zero byte: it must be text, saved as UTF-8", path);
        VEC_APPEND(&bytes, chunk, size);
    }
    if (!file || ferror(file))
        return FAIL(error, FEEDLINE_INVALID, "cannot read %s: %m", path);
    VEC_PUSH(&bytes, '\0');
    *text = xstrdup(text_skip_byte_order_mark(bytes.items));
    return FEEDLINE_OK;
}
