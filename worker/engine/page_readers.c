#include "worker/engine/page_readers.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/data/pages.h"

#define PIECE_BYTES (4 * MIB)

/* The whole pages of one allocation. */
struct counted_pages {
    const char *allocation;
    uintptr_t first, end; /* in pages */
    uint32_t *readers;
};

/* Renders a large field, and lets go of its pages piece by piece as it is copied. */
struct large_field {
    struct deferred deferred;
    struct page_readers *readers;
};

/* The allocation that the bytes are in, and which of its pages they touch; or NULL. */
static struct counted_pages *pages_of(struct page_readers *readers, const void *start, size_t size,
                                      uintptr_t *first, uintptr_t *end)
{
    size_t whole, page = (size_t)getpagesize();
    const char *allocation = size ? arena_find_huge(readers->arena, start, &whole) : NULL;
    if (!allocation)
        return NULL;
    struct counted_pages *pages = NULL;
    VEC_EACH (known, &readers->allocations)
        pages = known->allocation == allocation ? known : pages;
    if (!pages) {
        VEC_PUSH(&readers->allocations,
                 (struct counted_pages){.allocation = allocation,
                                        .first = howmany((uintptr_t)allocation, page),
                                        .end = ((uintptr_t)allocation + whole) / page,
                                        .readers = xcalloc(whole / page, sizeof *pages->readers)});
        pages = &VEC_LAST(&readers->allocations);
    }
    *first = MAX((uintptr_t)start / page, pages->first);
    *end = MIN(howmany((uintptr_t)start + size, page), pages->end);
    return pages;
}

static void add_reader(void *context, const void *start, size_t size)
{
    uintptr_t at, end;
    for (const struct counted_pages *pages = pages_of(context, start, size, &at, &end); pages && at < end;
         at++)
        pages->readers[at - pages->first]++;
}

static void remove_reader(void *context, const void *start, size_t size)
{
    uintptr_t at, end, page = (uintptr_t)getpagesize();
    for (const struct counted_pages *pages = pages_of(context, start, size, &at, &end); pages && at < end;
         at++) {
        uintptr_t from = at;
        while (at < end && --pages->readers[at - pages->first] == 0)
            at++;
        if (at > from)
            pages_discard(pages->allocation + (from * page - (uintptr_t)pages->allocation),
                          (at - from) * page, MAP_PRIVATE);
    }
}

static feedline_status render_large(struct deferred *self, feedline_sample *sample,
                                    const feedline_tensor *tensor, void *into, feedline_error *error)
{
    struct page_readers *readers = CONTAINER_OF(self, struct large_field, deferred)->readers;
    const char *data = tensor->data;
    for (size_t at = 0; at < tensor->size; at += PIECE_BYTES) {
        size_t size = MIN(tensor->size - at, PIECE_BYTES);
        memcpy((char *)into + at, data + at, size);
        remove_reader(readers, data + at, size);
    }
    return FEEDLINE_OK;
}

static void count_in_pieces(struct page_readers *readers, feedline_sample *sample, struct field *field)
{
    for (size_t at = 0; at < field->tensor.size; at += PIECE_BYTES)
        add_reader(readers, (const char *)field->tensor.data + at, MIN(field->tensor.size - at, PIECE_BYTES));
    struct large_field large = {.deferred = {.render = render_large, .stage = STAGE_OUTPUT},
                                .readers = readers};
    field->deferred = arena_copy(sample->arena, &large, sizeof large);
}

bool page_readers_count(struct page_readers *readers, const struct arena *arena,
                        feedline_sample *const *samples, size_t count)
{
    page_readers_free(readers);
    readers->arena = arena;
    for (size_t i = 0; i < count; i++)
        if (sample_is_opaque(samples[i]))
            return false;
    for (size_t i = 0; i < count; i++) {
        for (struct field *field = samples[i]->fields; field < samples[i]->fields + samples[i]->count;
             field++)
            if (field->tensor.size > PIECE_BYTES)
                count_in_pieces(readers, samples[i], field);
        sample_visit_memory(samples[i], add_reader, readers);
    }
    return readers->allocations.count;
}

void page_readers_leave(struct page_readers *readers, const feedline_sample *sample)
{
    sample_visit_memory(sample, remove_reader, readers);
}

void page_readers_free(struct page_readers *readers)
{
    VEC_EACH (pages, &readers->allocations)
        free(pages->readers);
    VEC_FREE(&readers->allocations);
}
