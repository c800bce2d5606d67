/* An input is pieces, each after a byte with its length: a `block_header`, and then its parts. In a part,
 * each byte stands for 32 bits, and 255 for all ones. So no run is long enough to fill the memory. */
#include "common/data/block.h"
#include "tests/fuzz/fuzz.h"

static feedline_part widen(const uint8_t *bytes, size_t count, struct arena *arena)
{
    uint32_t *words = arena_alloc(arena, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = bytes[i] == UINT8_MAX ? UINT32_MAX : bytes[i];
    return (feedline_part){.data = words, .size = count * sizeof *words, .fd = -1};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MOST_ROWS = 256 };
    if (size == 0 || data[0] >= size)
        return 0;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(vec_cleanup) VEC(feedline_part) parts = {0};
    for (size_t at = 1 + (size_t)data[0]; at < size; at += 1 + (size_t)data[at])
        VEC_PUSH(&parts, widen(data + at + 1, MIN(data[at], size - at - 1), &arena));
    feedline_parcel parcel = {
        .header = data + 1, .header_size = data[0], .parts = parts.items, .num_parts = parts.count};

    struct block block;
    struct buffer *expanded;
    feedline_error error;
    if (block_decode(&parcel, &arena, &expanded, &block, &(struct split_outcome){0}, &error) == FEEDLINE_OK)
        for (const struct column *column = block.columns; column < block.columns + block.num_columns;
             column++)
            for (uint64_t row = 0; row < MIN(block.rows, MOST_ROWS); row++) {
                feedline_tensor tensor;
                if (!column_has_row(column, row))
                    continue;
                column_row(column, row, &tensor);
                if (tensor.dtype == FEEDLINE_STRING) /* a worker is trusted to send UTF-8 */
                    tensor.dtype = FEEDLINE_BYTES;
                require_sound_tensor(&tensor);
            }
    buffer_release(expanded);
    return 0;
}
