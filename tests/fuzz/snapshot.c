/* Reads the input as a manifest and as a chunk. A fuzzer cannot guess checksums, so they are made to agree.
 * The corpus is also a whole snapshot of version 1, which tests/pipelines reads. */
#include "tests/fuzz/fuzz.h"
#include "worker/snapshot/chunk_file.h"
#include "worker/snapshot/saved_fields.h"

static void read_manifest(const char *text, size_t size)
{
    feedline_error error;
    json_auto_t *as_given = NULL, *manifest = NULL, *content = json_loadb(text, size, 0, NULL);
    bool was_sound = manifest_load(text, size, &as_given, &error) == FEEDLINE_OK;
    AUTO(free_pointer) char *sealed = manifest_dump(content, false);
    if (manifest_load(sealed, strlen(sealed), &manifest, &error) != FEEDLINE_OK) {
        REQUIRE(!was_sound);
        return;
    }
    AUTO(arena_free) struct arena arena = {0};
    AUTO(vec_cleanup) struct field_set fields = {0};
    feedline_setup setup = {.arena = &arena, .fields = &fields};
    if (saved_fields_declare(json_object_get(manifest, "schema"), &setup))
        VEC_EACH (field, &fields.declared)
            REQUIRE(field->type.rank < FEEDLINE_MAX_RANK && (unsigned)field->type.dtype < NUM_DTYPES);
}

/* The entry that a manifest would have for it, if its checksums are under their usual key. */
static struct chunk_entry entry_for(const uint8_t *bytes, size_t size)
{
    struct chunk_entry entry = {1, size};
    uint64_t length = size < sizeof length ? UINT64_MAX : *(const uint64_t *)bytes;
    if (length > size - sizeof length || size < sizeof length)
        return entry;
    size_t start = sizeof length + length;
    json_auto_t *header = json_loadb((const char *)bytes + sizeof length, length, 0, NULL);
    json_int_t begin, end;
    if (json_unpack(header, "{s{s[II]}}", "__checksums__", "data_offsets", &begin, &end) == 0 && begin >= 0 &&
        begin < end && end - begin >= 4 && (uint64_t)end <= size - start) {
        entry.samples = (uint64_t)(end - begin) / sizeof(uint32_t);
        entry.checksum = chunk_checksum(bytes, start, bytes + start + begin, entry.samples);
    }
    return entry;
}

static void read_chunk(const uint8_t *bytes, size_t size)
{
    feedline_error error;
    struct chunk_entry entry = entry_for(bytes, size);
    AUTO(chunk_file_free) struct chunk_file chunk = {0};
    if (chunk_file_parse(bytes, entry, &chunk, &error) != FEEDLINE_OK)
        return;
    for (uint64_t row = 0; row < entry.samples; row++) {
        bool is_sound = chunk_file_row_is_sound(&chunk, bytes, row);
        VEC_EACH (stored, &chunk.columns) {
            struct column column = chunk_file_column(stored, bytes);
            bool is_inside = !column.layout || column_row_is_sound(&column, row);
            REQUIRE(is_inside || !is_sound);
            feedline_tensor tensor;
            if (is_inside && column_has_row(&column, row)) {
                column_row(&column, row, &tensor);
                /* Only its checksum vouches that a string is still UTF-8. */
                tensor.dtype = tensor.dtype == FEEDLINE_STRING ? FEEDLINE_BYTES : tensor.dtype;
                require_sound_tensor(&tensor);
            }
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(free_pointer) uint8_t *aligned = xmemdup(data, size);
    read_manifest((const char *)aligned, size);
    read_chunk(aligned, size);
    return 0;
}
