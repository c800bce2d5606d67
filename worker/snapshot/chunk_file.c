#include "worker/snapshot/chunk_file.h"

#include <isa-l/crc.h>
#include <xxhash.h>

#include "common/base/limits.h"

static uint32_t crc32c(uint32_t crc, const void *data, uint64_t size)
{
    for (uint64_t done = 0; done < size; done += GIB)
        crc = ~crc32_iscsi((uint8_t *)data + done, (int)MIN(size - done, GIB), ~crc);
    return crc;
}

struct chunk_span chunk_row_span(const struct column *column, uint64_t row)
{
    if (!column->layout)
        return (struct chunk_span){.offset = row * column->row_size, .size = column->row_size};
    const uint64_t *layout = column_layout(column, row);
    return column_has_row(column, row)
               ? (struct chunk_span){.offset = layout[LAYOUT_OFFSET], .size = roundup(layout[LAYOUT_SIZE], 8)}
               : (struct chunk_span){0};
}

uint32_t chunk_row_checksum(const struct column *column, uint64_t row, uint32_t checksum)
{
    if (column->layout)
        checksum = crc32c(checksum, column_layout(column, row), layout_width(column) * sizeof(uint64_t));
    struct chunk_span span = chunk_row_span(column, row);
    return span.size ? crc32c(checksum, column->data + span.offset, span.size) : checksum;
}

uint64_t chunk_checksum(const void *header, size_t size, const void *row_checksums, uint64_t rows)
{
    return XXH3_64bits_withSeed(row_checksums, rows * sizeof(uint32_t), XXH3_64bits(header, size));
}

struct header {
    json_t *tensors;
    uint64_t start; /* of the tensors' bytes */
    struct chunk_entry entry;
};

struct stored_tensor {
    uint64_t at, size;
    int32_t rank;
    int64_t shape[FEEDLINE_MAX_RANK];
};

static bool find_tensor(const struct header *header, const char *key, size_t item_size,
                        struct stored_tensor *found)
{
    json_t *shape;
    json_int_t begin, end;
    if (!key ||
        json_unpack(header->tensors, "{s{sos[II]}}", key, "shape", &shape, "data_offsets", &begin, &end))
        return false;
    if (begin < 0 || begin > end || (uint64_t)end > header->entry.bytes - header->start ||
        json_array_size(shape) == 0 || json_array_size(shape) > FEEDLINE_MAX_RANK)
        return false;
    *found = (struct stored_tensor){.at = header->start + (uint64_t)begin,
                                    .size = (uint64_t)(end - begin),
                                    .rank = (int32_t)json_array_size(shape)};
    for (int32_t i = 0; i < found->rank; i++)
        found->shape[i] = json_integer_value(json_array_get(shape, (size_t)i));
    return found->at % item_size == 0 && found->size % item_size == 0 &&
           shape_items(found->rank, found->shape) == found->size / item_size;
}

static bool find_rows(const struct header *header, const char *key, size_t item_size,
                      struct stored_tensor *found)
{
    return find_tensor(header, key, item_size, found) && (uint64_t)found->shape[0] == header->entry.samples;
}

static bool find_uniform(const struct header *header, const json_t *described, struct stored_column *stored)
{
    struct column *column = &stored->column;
    struct stored_tensor data;
    if (dtype_is_text(column->dtype) ||
        !find_rows(header, json_text_at(described, "data"), dtype_size(column->dtype), &data))
        return false;
    stored->data_at = data.at;
    column->size = data.size;
    column->row_size = data.size / header->entry.samples;
    column->rank = data.rank - 1;
    memcpy(column->shape, data.shape + 1, (size_t)column->rank * sizeof *column->shape);
    return true;
}

static bool find_varied(const struct header *header, const json_t *described, struct stored_column *stored)
{
    struct column *column = &stored->column;
    struct stored_tensor data, layout;
    if (!find_tensor(header, json_text_at(described, "data"), MAX(dtype_size(column->dtype), 1), &data) ||
        !find_rows(header, json_text_at(described, "layout"), sizeof(uint64_t), &layout) || data.at % 8 ||
        data.size % 8 || layout.rank != 2 || layout.shape[1] < LAYOUT_SHAPE ||
        layout.shape[1] >= LAYOUT_SHAPE + FEEDLINE_MAX_RANK)
        return false;
    stored->data_at = data.at;
    stored->layout_at = layout.at;
    column->size = data.size;
    column->rank = (int32_t)layout.shape[1] - LAYOUT_SHAPE;
    return true;
}

/* Chunks need not have them. The fields are then in the order of the columns. */
static bool read_traits(const json_t *described, struct chunk_file *chunk, trait_run_list *runs)
{
    const json_t *stored = json_object_get(described, "traits");
    runs->count = MAX(json_array_size(stored), 1);
    runs->items = arena_zeroed(&chunk->arena, runs->count, sizeof *runs->items);
    runs->items[0] = (struct trait_run){.place = chunk->columns.count, .kind = ""};
    for (size_t i = 0; i < json_array_size(stored); i++) {
        json_int_t first, place;
        const char *kind;
        if (json_unpack(json_array_get(stored, i), "[IIs]", &first, &place, &kind))
            return false;
        runs->items[i] = (struct trait_run){
            .first = (uint64_t)first, .place = (uint64_t)place, .kind = arena_text(&chunk->arena, kind)};
    }
    return trait_runs_are_sound(runs);
}

static bool add_column(const struct header *header, const json_t *described, struct chunk_file *chunk)
{
    const char *name = json_text_at(described, "name");
    feedline_dtype dtype = dtype_named(json_text_at(described, "dtype"));
    if (!name || !dtype)
        return false;
    struct stored_column stored = {.column = {.name = arena_text(&chunk->arena, name), .dtype = dtype}};
    if (!(json_object_get(described, "layout") ? find_varied : find_uniform)(header, described, &stored) ||
        !read_traits(described, chunk, &stored.column.traits))
        return false;
    VEC_PUSH(&chunk->columns, stored);
    return true;
}

feedline_status chunk_file_parse(const uint8_t *bytes, struct chunk_entry entry, struct chunk_file *chunk,
                                 feedline_error *error)
{
    uint64_t length = entry.bytes < sizeof length ? UINT64_MAX : *(const uint64_t *)bytes;
    if (length > LIMIT_CHUNK_HEADER_BYTES || length + sizeof length > entry.bytes)
        return FAIL(error, FEEDLINE_FAILED, "it is damaged: it has no safetensors header");
    json_auto_t *tensors = json_loadb((const char *)bytes + sizeof length, length, 0, NULL);
    const char *text = json_text_at(json_object_get(tensors, "__metadata__"), CHUNK_METADATA);
    json_auto_t *metadata = json_loads(text ?: "", 0, NULL);

    struct header header = {.tensors = tensors, .start = sizeof length + length, .entry = entry};
    struct stored_tensor checksums;
    if (!find_rows(&header, json_text_at(metadata, "checksums"), sizeof(uint32_t), &checksums) ||
        checksums.rank != 1 ||
        chunk_checksum(bytes, header.start, bytes + checksums.at, entry.samples) != entry.checksum)
        return FAIL(error, FEEDLINE_FAILED,
                    "it is damaged, or from another snapshot: its checksum is not the manifest's");
    chunk->checksums_at = checksums.at;

    const json_t *columns = json_object_get(metadata, "columns");
    bool sound = json_integer_at(metadata, "version") == CHUNK_VERSION && json_is_array(columns) &&
                 json_array_size(columns) <= LIMIT_FIELDS;
    for (size_t i = 0; sound && i < json_array_size(columns); i++)
        sound = add_column(&header, json_array_get(columns, i), chunk);
    return sound ? FEEDLINE_OK : FAIL(error, FEEDLINE_FAILED, "its header is malformed");
}

void chunk_file_free(struct chunk_file *chunk)
{
    arena_free(&chunk->arena);
    VEC_FREE(&chunk->columns);
}

/* A call for each number would cost far more than its checksum, so neighbouring ones are put together first.
 */
bool chunk_file_row_is_sound(const struct chunk_file *chunk, const uint8_t *bytes, uint64_t row)
{
    uint8_t numbers[512];
    size_t held = 0;
    uint32_t checksum = 0;
    VEC_EACH (stored, &chunk->columns) {
        size_t size = stored->layout_at ? 0 : stored->column.row_size;
        if (size == sizeof(uint64_t) && held + size <= sizeof numbers) {
            memcpy(numbers + held, bytes + stored->data_at + row * size, sizeof(uint64_t));
        } else if (size == sizeof(uint32_t) && held + size <= sizeof numbers) {
            memcpy(numbers + held, bytes + stored->data_at + row * size, sizeof(uint32_t));
        } else {
            struct column column = chunk_file_column(stored, bytes);
            if (column.layout && !column_row_is_sound(&column, row))
                return false;
            checksum = chunk_row_checksum(&column, row, crc32c(checksum, numbers, held));
            held = size = 0;
        }
        held += size;
    }
    return crc32c(checksum, numbers, held) == ((const uint32_t *)(bytes + chunk->checksums_at))[row];
}
