#include "worker/step/listing.h"

#include "common/base/limits.h"
#include "worker/storage/derived.h"
#include "worker/storage/remote/peer_ring.h"

feedline_status listing_add_files(feedline_listing *listing, const char *pattern, feedline_error *error)
{
    TRY(storage_list(listing->storage, pattern, listing->arena, &listing->files, error));
    if (listing->files.count > LIMIT_FILES)
        return FAIL(error, FEEDLINE_INVALID, "%s: a job may have at most %d files", pattern, LIMIT_FILES);
    return FEEDLINE_OK;
}

feedline_status listing_add_patterns(feedline_listing *listing, text_list patterns, feedline_error *error)
{
    VEC_EACH (pattern, &patterns)
        TRY(listing_add_files(listing, *pattern, error));
    return FEEDLINE_OK;
}

void listing_keep_files(feedline_listing *listing, const bool *is_kept)
{
    size_t count = 0;
    for (size_t i = 0; i < listing->files.count; i++)
        if (is_kept[i])
            listing->files.items[count++] = listing->files.items[i];
    listing->files.count = count;
}

void listing_set_memo(feedline_listing *listing, const char *text)
{
    listing->memo = arena_text(listing->arena, text);
}

const char *listing_memo(const feedline_listing *listing)
{
    return listing->memo && *listing->memo ? listing->memo : NULL;
}

void listing_add_shard(feedline_listing *listing, uint64_t count)
{
    VEC_PUSH(&listing->counts, count);
}

void listing_note(const feedline_listing *listing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(free_pointer) char *note = xformat_list(format, arguments);
    va_end(arguments);
    VEC_PUSH(listing->notes, arena_text(listing->arena, note));
}

size_t listing_num_files(const feedline_listing *listing)
{
    return listing->files.count;
}

const char *listing_path(const feedline_listing *listing, size_t file)
{
    return file < listing->files.count ? listing->files.items[file].path : NULL;
}

feedline_status listing_open(const feedline_listing *listing, size_t file, feedline_file **opened,
                             feedline_error *error)
{
    if (file >= listing->files.count)
        return FAIL(error, FEEDLINE_FAILED, "the source asked for file %zu of %zu", file,
                    listing->files.count);
    TRY(file_open(listing->storage, &listing->files.items[file], opened, error));
    if (listing->ring && peer_ring_is_useful(listing->ring, derived_are_cached(listing->storage)))
        file_share(*opened, listing->ring);
    return FEEDLINE_OK;
}
