/* Allocation, growable vectors and arenas. None of it fails: like the kernel's overcommit, running out
 * ends the process. So check every size that input chooses against common/base/limits.h first. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/error.h"

enum { CACHE_LINE_BYTES = 64 };

/* Fills `size` bytes with copies of the item. */
static inline void bytes_fill(void *into, size_t size, const void *item, size_t item_size)
{
    if (size)
        memcpy(into, item, item_size);
    for (size_t filled = item_size; filled < size; filled *= 2)
        memcpy((uint8_t *)into + filled, into, MIN(filled, size - filled));
}

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))
ALLOCATES void *xmalloc(size_t size);
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xrealloc(void *memory, size_t size);
ALLOCATES void *xmemdup(const void *data, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES PRINTF(1, 2) char *xformat(const char *format, ...);
ALLOCATES PRINTF(1, 0) char *xformat_list(const char *format, va_list arguments);

/* A zeroed `type` on the heap. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* For AUTO, on any pointer from malloc. */
static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

/* A vector is ready when zeroed. The macros take its address. */
#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

ALLOCATES void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))
#define VEC_RESERVE(vec, needed)                                                                       \
    ((needed) > (vec)->capacity || !(vec)->items                                                       \
         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, VEC_ITEM_SIZE(vec))) \
         : (void)0)
#define VEC_PUSH(vec, ...) (VEC_RESERVE(vec, (vec)->count + 1), (vec)->items[(vec)->count++] = (__VA_ARGS__))
#define VEC_APPEND(vec, from, number)                                        \
    (VEC_RESERVE(vec, (vec)->count + (number)),                              \
     memcpy((vec)->items + (vec)->count, from, (number)*VEC_ITEM_SIZE(vec)), \
     (void)((vec)->count += (number)))
#define VEC_INSERT(vec, at, ...)                                                                          \
    (VEC_RESERVE(vec, (vec)->count + 1),                                                                  \
     memmove((vec)->items + (at) + 1, (vec)->items + (at), ((vec)->count++ - (at)) * VEC_ITEM_SIZE(vec)), \
     (vec)->items[at] = (__VA_ARGS__))
#define VEC_REMOVE(vec, at, number)                                                         \
    ((number) > 0 ? (void)memmove((vec)->items + (at), (vec)->items + (at) + (number),      \
                                  (((vec)->count -= (number)) - (at)) * VEC_ITEM_SIZE(vec)) \
                  : (void)0)
#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
#define VEC_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

/* For qsort. */
static inline int compare_u64(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* For AUTO, on any vector. */
#define vec_cleanup free_pointer

#define ARENA_HUGE_BYTES ((size_t)64 << 20)

/* Many allocations that end together. Ready when zeroed. */
struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
    struct arena_chunk *huge; /* each has one allocation of many megabytes, and the newest comes first */
};

ALLOCATES void *arena_alloc_chunk(struct arena *arena, size_t size);
/* In a chunk of exactly that size, so that ASan sees an overrun. */
ALLOCATES void *arena_alloc_alone(struct arena *arena, size_t size);

/* Not zeroed, and aligned to 16 bytes. */
ALLOCATES static inline void *arena_alloc(struct arena *arena, size_t size)
{
#ifdef FUZZING
    return arena_alloc_alone(arena, size);
#endif
    size = (size + 15) & ~(size_t)15;
    if (size >= arena->room)
        return arena_alloc_chunk(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

ALLOCATES void *arena_zeroed(struct arena *arena, size_t count, size_t size);
ALLOCATES void *arena_copy(struct arena *arena, const void *data, size_t size);
ALLOCATES char *arena_text(struct arena *arena, const char *text);
ALLOCATES char *arena_text_n(struct arena *arena, const char *text, size_t length);
ALLOCATES PRINTF(2, 3) char *arena_format(struct arena *arena, const char *format, ...);

/* Ends those huge allocations, of the ones made since `arena->huge` was `earlier`, that are not in use. */
typedef bool arena_is_in_use(const void *context, const char *start, size_t size);
void arena_free_unused(struct arena *arena, const struct arena_chunk *earlier, arena_is_in_use *is_in_use,
                       const void *context);

/* The huge allocation that has this byte, and its size; or NULL. */
const char *arena_find_huge(const struct arena *arena, const void *byte, size_t *size);

/* The memory that it holds. */
size_t arena_size(const struct arena *arena);
/* Ends every allocation but keeps the memory, unless it was huge, so that a steady workload stops calling
 * malloc. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
