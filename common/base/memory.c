#include "common/base/memory.h"

#include <stdarg.h>
#include <stdio.h>

struct arena_chunk {
    struct arena_chunk *older;
    size_t size;
    char bytes[];
};

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("feedline: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return or_abort(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xrealloc(void *memory, size_t size)
{
    return or_abort(realloc(memory, MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size)
{
    return size ? memcpy(xmalloc(size), data, size) : xmalloc(0);
}

char *xstrdup(const char *text)
{
    return or_abort(strdup(text));
}

char *xformat_list(const char *format, va_list arguments)
{
    char *text = NULL;
    return or_abort(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xformat_list(format, arguments);
    va_end(arguments);
    return text;
}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = MAX(MAX(needed, 4), *capacity * 2);
    return or_abort(reallocarray(items, *capacity, item_size));
}

static struct arena_chunk *push_chunk(struct arena_chunk **list, size_t size)
{
    struct arena_chunk *chunk = xmalloc(sizeof *chunk + size);
    *chunk = (struct arena_chunk){.older = *list, .size = size};
    return *list = chunk;
}

static void free_chunks(struct arena_chunk **list)
{
    for (struct arena_chunk *chunk; (chunk = *list); free(chunk))
        *list = chunk->older;
}

static size_t size_of_chunks(const struct arena_chunk *chunk)
{
    size_t total = 0;
    for (; chunk; chunk = chunk->older)
        total += chunk->size;
    return total;
}

static void add_chunk(struct arena *arena, size_t size)
{
    arena->next = push_chunk(&arena->chunks, size)->bytes;
    arena->room = size;
}

void *arena_alloc_chunk(struct arena *arena, size_t size)
{
    if (size >= ARENA_HUGE_BYTES)
        return push_chunk(&arena->huge, size)->bytes;
    size_t doubled = arena->chunks ? MIN(arena->chunks->size * 2, (size_t)4 << 20) : 512;
    add_chunk(arena, MAX(size + 16, doubled));
    arena->next += size;
    arena->room -= size;
    return arena->chunks->bytes;
}

void *arena_alloc_alone(struct arena *arena, size_t size)
{
    add_chunk(arena, size);
    arena->room = 0;
    return arena->next;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size)
{
    return memset(arena_alloc(arena, count * size), 0, count * size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_text_n(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(free_pointer) char *text = xformat_list(format, arguments);
    va_end(arguments);
    return arena_text(arena, text);
}

void arena_free_unused(struct arena *arena, const struct arena_chunk *earlier, arena_is_in_use *is_in_use,
                       const void *context)
{
    for (struct arena_chunk **link = &arena->huge, *chunk; (chunk = *link) != earlier;) {
        if (is_in_use(context, chunk->bytes, chunk->size)) {
            link = &chunk->older;
        } else {
            *link = chunk->older;
            free(chunk);
        }
    }
}

const char *arena_find_huge(const struct arena *arena, const void *byte, size_t *size)
{
    for (const struct arena_chunk *chunk = arena->huge; chunk; chunk = chunk->older)
        if ((uintptr_t)byte - (uintptr_t)chunk->bytes < (*size = chunk->size))
            return chunk->bytes;
    return NULL;
}

size_t arena_size(const struct arena *arena)
{
    return size_of_chunks(arena->chunks) + size_of_chunks(arena->huge);
}

void arena_reset(struct arena *arena)
{
    free_chunks(&arena->huge);
    struct arena_chunk *newest = arena->chunks;
    if (!newest)
        return;
    if (!newest->older) {
        arena->next = newest->bytes;
        arena->room = newest->size;
        return;
    }
    size_t total = size_of_chunks(newest);
    free_chunks(&arena->chunks);
    add_chunk(arena, total);
}

void arena_free(struct arena *arena)
{
    free_chunks(&arena->chunks);
    free_chunks(&arena->huge);
    *arena = (struct arena){0};
}
