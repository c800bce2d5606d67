#include "client/batch/received_block.h"

/* With thousands of columns, what describes them outweighs their data. */
enum { PART_OVERHEAD_BYTES = sizeof(feedline_part) + 64 };

feedline_status received_block_unpack(feedline_parcel *parcel, struct received_block **received,
                                      feedline_error *error)
{
    struct received_block *unpacked = NEW(struct received_block);
    unpacked->parcel = parcel;
    atomic_init(&unpacked->references, 1);
    if (block_decode(parcel, &unpacked->arena, &unpacked->expanded, &unpacked->block, &unpacked->outcome,
                     error) != FEEDLINE_OK) {
        received_block_release(unpacked);
        return error->status = FEEDLINE_FAILED;
    }
    unpacked->bytes = block_size(&unpacked->block) + parcel->header_size + arena_size(&unpacked->arena) +
                      parcel->num_parts * PART_OVERHEAD_BYTES;
    *received = unpacked;
    return FEEDLINE_OK;
}

void received_block_release(struct received_block *received)
{
    if (!received || atomic_fetch_sub_explicit(&received->references, 1, memory_order_acq_rel) > 1)
        return;
    received->parcel->release(received->parcel);
    buffer_release(received->expanded);
    arena_free(&received->arena);
    free(received);
}

uint64_t spans_count_rows(const span_vec *spans)
{
    uint64_t rows = 0;
    VEC_EACH (span, spans)
        rows += span->count;
    return rows;
}

void spans_clear(span_vec *spans)
{
    VEC_EACH (span, spans)
        received_block_release(span->received);
    spans->count = 0;
}
