#include "common/transfer/mapping.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/data/pages.h"

#ifndef MADV_POPULATE_READ /* the wheel is built with headers from before Linux 5.14 */
#define MADV_POPULATE_READ 22
#endif

/* Twice a client's default buffer, and well within the worker's share of descriptors. */
#define MOST_MAPPED_BYTES (512 * MIB)
#define MOST_MAPPINGS 192
#define FEWEST_MAPPINGS 4 /* however large: else the largest blocks would never be used again */

/* A process gets 65,530 mappings by default, and a caller may keep every element. */
#define MOST_MAPPED_PARTS 16384

/* ---- The worker's side ---- */

static void end_mapping(struct mapping_table *table, size_t at, bool reusable)
{
    struct open_mapping mapping = table->mappings.items[at];
    VEC_REMOVE(&table->mappings, at, 1);
    table->bytes -= mapping.bytes;
    (reusable ? mapping.parcel->release : mapping.parcel->abandon)(mapping.parcel);
}

void mapping_table_add(struct mapping_table *table, uint64_t id, feedline_parcel *parcel)
{
    if (parcel->is_single_use) {
        parcel->abandon(parcel);
        return;
    }
    struct open_mapping mapping = {.id = id, .parcel = parcel};
    for (size_t i = 0; i < parcel->num_parts; i++)
        mapping.bytes += parcel->parts[i].size;
    VEC_PUSH(&table->mappings, mapping);
    table->bytes += mapping.bytes;
    while (table->mappings.count > (table->bytes > MOST_MAPPED_BYTES ? FEWEST_MAPPINGS : MOST_MAPPINGS))
        end_mapping(table, 0, false);
}

void mapping_table_end(struct mapping_table *table, uint64_t id, bool reusable)
{
    for (size_t at = 0; at < table->mappings.count; at++)
        if (table->mappings.items[at].id == id) {
            end_mapping(table, at, reusable);
            return;
        }
}

void mapping_table_abandon_all(struct mapping_table *table)
{
    while (table->mappings.count > 0)
        end_mapping(table, table->mappings.count - 1, false);
    VEC_FREE(&table->mappings);
}

/* ---- The client's side ---- */

struct mapped_parcel {
    feedline_parcel parcel;
    feedline_parcel *copies; /* the header, and the parts that are not mapped */
    struct unmap_notice notice;
    pid_t process;
    unsigned forks;
    feedline_part parts[];
};

static atomic_uint forks;
static atomic_size_t num_mapped_parts;

static void count_fork(void)
{
    forks++;
}

/* On both sides of a fork, so that no order of events between threads can hide one. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(count_fork, count_fork, NULL);
}

static size_t offset_in_page(uint64_t at)
{
    return at % (size_t)getpagesize();
}

static void *map_part(const feedline_part *part)
{
    if (!part_is_worth_mapping(part) || num_mapped_parts >= MOST_MAPPED_PARTS)
        return NULL;
    size_t lead = offset_in_page(part->fd_offset), size = lead + part->size;
    uint8_t *start = pages_map(part->fd, part->fd_offset - lead, size, MAP_PRIVATE);
    if (!start)
        return NULL;
    /* MAP_POPULATE would copy every page. This just points at them, and spares the caller's thread the
     * faults. */
    madvise(start, size, MADV_POPULATE_READ);
    num_mapped_parts++;
    return start + lead;
}

static void unmap_part(const feedline_part *part)
{
    size_t lead = offset_in_page((uintptr_t)part->data);
    munmap((uint8_t *)part->data - lead, lead + part->size);
    num_mapped_parts--;
}

static feedline_status copy_part(const feedline_part *part, uint8_t *into, feedline_error *error)
{
    if (part->data)
        memcpy(into, part->data, part->size);
    else if (io_read_at(part->fd, part->fd_offset, part->size, into) != (ssize_t)part->size)
        return FAIL(error, FEEDLINE_UNAVAILABLE, "cannot read the worker's shared memory: %m");
    return FEEDLINE_OK;
}

static bool is_mapped(const struct mapped_parcel *mapped, size_t at)
{
    return mapped->parts[at].data && (!mapped->copies || mapped->copies->parts[at].size == 0) &&
           mapped->parts[at].size > 0;
}

static void release(feedline_parcel *parcel)
{
    struct mapped_parcel *mapped = CONTAINER_OF(parcel, struct mapped_parcel, parcel);
    for (size_t i = 0; i < parcel->num_parts; i++)
        if (is_mapped(mapped, i))
            unmap_part(&mapped->parts[i]);
    /* A child that was forked meanwhile has the mappings too, for as long as it likes. */
    struct unmap_notice notice = mapped->notice;
    if (mapped->process == getpid())
        notice.run(notice.context, notice.id, mapped->forks == forks);
    parcel_cleanup(&mapped->copies);
    free(mapped);
}

/* Touching a mapping beyond the end of its file would be fatal. */
static feedline_status check_extent(const feedline_part *part, feedline_error *error)
{
    struct stat file;
    if (part_is_worth_mapping(part) && (fstat(part->fd, &file) != 0 || part->size > (uint64_t)file.st_size ||
                                        part->fd_offset > (uint64_t)file.st_size - part->size))
        return FAIL(error, FEEDLINE_UNAVAILABLE, "the worker's shared memory is smaller than it declares");
    return FEEDLINE_OK;
}

static feedline_status fill(struct mapped_parcel *mapped, const feedline_parcel *original,
                            feedline_error *error)
{
    AUTO(free_pointer) feedline_part *to_copy = xcalloc(original->num_parts, sizeof *to_copy);
    for (size_t i = 0; i < original->num_parts; i++) {
        TRY(check_extent(&original->parts[i], error));
        mapped->parts[i] =
            (feedline_part){.data = map_part(&original->parts[i]), .size = original->parts[i].size, .fd = -1};
        to_copy[i].size = mapped->parts[i].data ? 0 : original->parts[i].size;
    }
    TRY(parcel_create(to_copy, original->num_parts, &mapped->copies, error));
    for (size_t i = 0; i < original->num_parts; i++)
        if (!mapped->parts[i].data) {
            mapped->parts[i].data = mapped->copies->parts[i].data;
            TRY(copy_part(&original->parts[i], mapped->parts[i].data, error));
        }
    parcel_set_header(mapped->copies, original->header, original->header_size);
    mapped->parcel.header = mapped->copies->header;
    mapped->parcel.header_size = original->header_size;
    return FEEDLINE_OK;
}

feedline_status mapping_create(const feedline_parcel *original, struct unmap_notice notice,
                               feedline_parcel **parcel, feedline_error *error)
{
    struct mapped_parcel *mapped = xcalloc(1, sizeof *mapped + original->num_parts * sizeof *original->parts);
    mapped->parcel =
        (feedline_parcel){.parts = mapped->parts, .num_parts = original->num_parts, .release = release};
    mapped->notice = notice;
    mapped->process = getpid();
    mapped->forks = forks;
    feedline_status status = fill(mapped, original, error);
    if (status != FEEDLINE_OK)
        release(&mapped->parcel);
    *parcel = status == FEEDLINE_OK ? &mapped->parcel : NULL;
    return status;
}
