#include "worker/sources/stranger.h"

#include "common/memory.h"

#define MAGIC(offset, bytes) offset, bytes, sizeof(bytes) - 1
#define UNPACK "unpack it, or compress it with gzip, zstd or xz"

static const struct stranger {
    size_t offset;
    const char *magic;
    size_t magic_size;
    const char *description, *remedy;
} strangers[] = {
    {MAGIC(0, "version https://git-lfs.github.com/spec/"), "a Git LFS pointer", "run `git lfs pull`"},
    {MAGIC(0, "PK\3\4"), "a zip archive, as .xlsx, .npz and .pt files are", "unpack it, or export its data"},
    {MAGIC(0, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"), "an Office document, such as .xls", "export it as CSV"},
    {MAGIC(0, "PAR1\x15"), "a Parquet file", "read it with `feedline.parquet`, in Python"},
    {MAGIC(0, "ARROW1\0\0"), "an Arrow file", "save it as Parquet, and read that in Python"},
    {MAGIC(4, "1AY&SY"), "compressed with bzip2", UNPACK},
    {MAGIC(0, "\x04\x22\x4D\x18"), "compressed with LZ4", UNPACK},
    {MAGIC(0, "7z\xBC\xAF\x27\x1C"), "a 7-Zip archive", UNPACK},
};

feedline_status stranger_refuse(const void *start, size_t size, feedline_error *error)
{
    for (const struct stranger *kind = strangers; kind < strangers + COUNT_OF(strangers); kind++)
        if (size >= kind->offset + kind->magic_size &&
            memcmp((const char *)start + kind->offset, kind->magic, kind->magic_size) == 0)
            return FAIL(error, FEEDLINE_FAILED, "the file is %s\n  %s", kind->description, kind->remedy);
    return FEEDLINE_OK;
}
