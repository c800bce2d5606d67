/* Lookup tables for a JPEG's Huffman codes.
 *
 * Decoding is a chain in which each lookup waits for the one before, so its speed is the number of symbols
 * that a lookup covers. These tables cover a symbol together with the magnitude bits that follow it, and
 * two symbols wherever both fit in the index. */
#pragma once

#include "worker/media/jpeg/jpeg_blocks.h"

enum {
    HUFFMAN_INDEX_BITS = 11,
    HUFFMAN_NUM_STEPS = 1 << HUFFMAN_INDEX_BITS,
    HUFFMAN_MAX_STEP_BITS = 18,
    HUFFMAN_SHORT_BITS = 8,
    HUFFMAN_MAX_BITS = 16,
    HUFFMAN_END_OF_BLOCK = 64, /* an advance that ends any block */
};

struct huffman_symbol {
    uint8_t length; /* of its code; 0 if there is none */
    uint8_t value;  /* a run of zeros in the high half, and the number of magnitude bits in the low */
};

/* Decodes one symbol at a time. */
struct huffman_code {
    struct huffman_symbol short_codes[1 << HUFFMAN_SHORT_BITS];
    /* By length: where its codes end, padded to 16 bits, and what turns one into an index of `values`. */
    uint32_t ends[HUFFMAN_MAX_BITS + 1];
    int32_t offsets[HUFFMAN_MAX_BITS + 1];
    uint8_t values[256];
};

struct huffman_values {
    uint8_t lead_advance;
    int8_t lead;         /* with no leading symbol, a zero one place on */
    int16_t last_offset; /* added to the step's bits, read as a number, it gives the last coefficient */
};

/* Steps through a block's AC coefficients, by the stream's next bits. A step is a leading symbol, if there
 * is room for one, and a last. The next lookup waits only for `bits`, which is apart to stay in the cache. */
struct huffman_steps {
    uint8_t bits[HUFFMAN_NUM_STEPS];     /* that a step takes from the stream */
    uint8_t advances[HUFFMAN_NUM_STEPS]; /* in the zigzag order, to its last coefficient */
    struct huffman_values values[HUFFMAN_NUM_STEPS];
    uint8_t places[DCTSIZE2 + 2 * HUFFMAN_END_OF_BLOCK]; /* in a block, by zigzag position */
    struct huffman_code code;
};

/* The table must be one that libjpeg would accept. */
void huffman_build_code(struct huffman_code *code, const JHUFF_TBL *table);
const struct huffman_steps *huffman_steps_for(const JHUFF_TBL *table, struct arena *arena);

/* `bits` are the stream's next, highest first. */
static inline struct huffman_symbol huffman_decode(const struct huffman_code *code, uint64_t bits)
{
    struct huffman_symbol symbol = code->short_codes[bits >> (64 - HUFFMAN_SHORT_BITS)];
    if (__builtin_expect(symbol.length, 1))
        return symbol;
    for (int length = HUFFMAN_SHORT_BITS + 1; length <= HUFFMAN_MAX_BITS; length++)
        if (bits >> (64 - HUFFMAN_MAX_BITS) < code->ends[length])
            return (struct huffman_symbol){
                (uint8_t)length, code->values[(int32_t)(bits >> (64 - length)) + code->offsets[length]]};
    return symbol;
}

static inline unsigned huffman_magnitude_bits(struct huffman_symbol symbol)
{
    return symbol.value & 15;
}

/* Of an AC symbol. Without magnitude bits, a run of 15 is sixteen zeros and any other ends the block. */
static inline unsigned huffman_advance(struct huffman_symbol symbol)
{
    unsigned run = symbol.value >> 4;
    return huffman_magnitude_bits(symbol) || run == 15 ? run + 1 : HUFFMAN_END_OF_BLOCK;
}

/* The number that follows the symbol at the start of `bits`. A leading zero bit marks a negative one. */
static inline int huffman_number(struct huffman_symbol symbol, uint64_t bits)
{
    unsigned size = huffman_magnitude_bits(symbol);
    bits <<= symbol.length;
    int negative = (int)(bits >> 63) - 1;
    return (int)(bits >> 1 >> (63 - size)) + (negative & (1 - (1 << size)));
}
