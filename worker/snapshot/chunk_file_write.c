#include "common/base/io.h"
#include "worker/snapshot/chunk_file.h"

static const char *const safetensors_dtypes[NUM_DTYPES] = {NULL,  "BOOL", "I8",  "I16", "I32", "I64",
                                                           "U8",  "U16",  "U32", "U64", "F16", "BF16",
                                                           "F32", "F64",  "U8",  "U8"};

struct chunk_part {
    json_t *described; /* borrowed from the header */
    const void *data;
    size_t size, alignment;
};

struct chunk_layout {
    json_t *header;
    bool has_traits;
    VEC(struct chunk_part) parts;
};

static void layout_free(struct chunk_layout *layout)
{
    json_decref(layout->header);
    VEC_FREE(&layout->parts);
}

/* Returns its key: the name that it wants, with underscores added while that is taken. */
static json_t *add_tensor(struct chunk_layout *layout, const char *wanted, feedline_dtype dtype,
                          json_t *shape, struct chunk_part part)
{
    json_t *key = json_string(wanted);
    while (json_object_get(layout->header, json_string_value(key))) {
        json_auto_t *taken = key;
        key = json_sprintf("%s_", json_string_value(taken));
    }
    part.described = json_pack("{ssso}", "dtype", safetensors_dtypes[dtype], "shape", shape);
    json_object_set_new(layout->header, json_string_value(key), part.described);
    VEC_PUSH(&layout->parts, part);
    return key;
}

static json_t *describe_traits(const struct column *column)
{
    json_t *runs = json_array();
    VEC_EACH (run, &column->traits)
        json_array_append_new(runs, json_pack("[IIo]", (json_int_t)run->first, (json_int_t)run->place,
                                              json_any_text(run->kind)));
    return runs;
}

static json_t *add_column(struct chunk_layout *layout, const struct column *column, uint64_t rows)
{
    size_t item_size = MAX(dtype_size(column->dtype), 1);
    json_t *shape = json_pack("[I]", (json_int_t)(column->layout ? column->size / item_size : rows));
    for (int32_t i = 0; !column->layout && i < column->rank; i++)
        json_array_append_new(shape, json_integer(column->shape[i]));
    struct chunk_part data = {
        .data = column->data, .size = column->size, .alignment = column->layout ? 8 : item_size};
    json_t *described = json_pack("{ssssso}", "name", column->name, "dtype", dtype_name(column->dtype),
                                  "data", add_tensor(layout, column->name, column->dtype, shape, data));
    if (column->layout) {
        AUTO(free_pointer) char *name = xformat("%s.layout", column->name);
        struct chunk_part part = {
            .data = column->layout, .size = rows * layout_width(column) * sizeof(uint64_t), .alignment = 8};
        shape = json_pack("[II]", (json_int_t)rows, (json_int_t)layout_width(column));
        json_object_set_new(described, "layout", add_tensor(layout, name, FEEDLINE_INT64, shape, part));
    }
    if (layout->has_traits)
        json_object_set_new(described, "traits", describe_traits(column));
    return described;
}

static void describe(struct chunk_layout *layout, const struct block *block, const uint32_t *checksums)
{
    json_t *metadata = json_object(), *columns = json_array();
    layout->header = json_pack("{so}", "__metadata__", metadata);
    for (size_t i = 0; i < block->num_columns; i++)
        json_array_append_new(columns, add_column(layout, &block->columns[i], block->rows));
    json_t *key = add_tensor(
        layout, "__checksums__", FEEDLINE_UINT32, json_pack("[I]", (json_int_t)block->rows),
        (struct chunk_part){
            .data = checksums, .size = block->rows * sizeof *checksums, .alignment = sizeof *checksums});
    json_auto_t *ours = json_pack("{sisoso}", "version", CHUNK_VERSION, "columns", columns, "checksums", key);
    AUTO(free_pointer) char *text = json_dumps(ours, JSON_COMPACT);
    json_object_set_new(metadata, CHUNK_METADATA, json_string(text));
}

/* The format allows no gaps, so tensors are aligned by putting the widest first. Returns their size. */
static uint64_t place_parts(const struct chunk_layout *layout)
{
    uint64_t at = 0;
    for (size_t alignment = 8; alignment > 0; alignment /= 2)
        VEC_EACH (part, &layout->parts) {
            if (part->alignment != alignment)
                continue;
            json_object_set_new(part->described, "data_offsets",
                                json_pack("[II]", (json_int_t)at, (json_int_t)at + (json_int_t)part->size));
            at += part->size;
        }
    return at;
}

/* Its length, and its text padded with spaces to a multiple of 8. The caller frees it. */
static char *encode_header(const json_t *header, size_t *size)
{
    AUTO(free_pointer) char *text = json_dumps(header, JSON_COMPACT);
    uint64_t length = roundup(strlen(text), 8);
    *size = sizeof length + length;
    return memcpy(xformat("%*s%-*s", (int)sizeof length, "", (int)length, text), &length, sizeof length);
}

feedline_status chunk_file_write(const struct block *block, int fd, struct chunk_entry *entry,
                                 feedline_error *error)
{
    AUTO(free_pointer) uint32_t *checksums = xcalloc(block->rows, sizeof *checksums);
    for (const struct column *column = block->columns; column < block->columns + block->num_columns;
         column++) {
        if (!text_is_utf8(column->name))
            return FAIL(error, FEEDLINE_FAILED, "the name of field \"%s\" is not UTF-8", column->name);
        for (uint64_t row = 0; row < block->rows; row++)
            checksums[row] = chunk_row_checksum(column, row, checksums[row]);
    }
    /* An entry without a file recognises a snapshot's samples, also where its chunks have no traits. */
    AUTO(layout_free) struct chunk_layout layout = {.has_traits = fd >= 0};
    describe(&layout, block, checksums);
    uint64_t tensors_size = place_parts(&layout);
    size_t start;
    AUTO(free_pointer) char *header = encode_header(layout.header, &start);
    *entry = (struct chunk_entry){.samples = block->rows,
                                  .bytes = start + tensors_size,
                                  .checksum = chunk_checksum(header, start, checksums, block->rows)};
    if (fd < 0)
        return FEEDLINE_OK;

    bool written = io_write_at(fd, 0, start, header);
    VEC_EACH (part, &layout.parts) {
        json_int_t at =
            json_integer_value(json_array_get(json_object_get(part->described, "data_offsets"), 0));
        written = written && io_write_at(fd, start + (uint64_t)at, part->size, part->data);
    }
    return written && fsync(fd) == 0 ? FEEDLINE_OK : FAIL(error, FEEDLINE_IO, "%m");
}
