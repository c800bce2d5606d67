#include "worker/media/jpeg/jpeg_huffman.h"

#include <pthread.h>

void huffman_build_code(struct huffman_code *code, const JHUFF_TBL *table)
{
    memset(code->short_codes, 0, sizeof code->short_codes);
    memcpy(code->values, table->huffval, sizeof code->values);
    int32_t next = 0, index = 0;
    for (int length = 1; length <= HUFFMAN_MAX_BITS; length++) {
        next *= 2;
        code->offsets[length] = index - next;
        for (int i = 0; i < table->bits[length]; i++, next++, index++) {
            int spare = HUFFMAN_SHORT_BITS - length;
            for (int rest = 0; spare >= 0 && rest < 1 << spare; rest++)
                code->short_codes[next << spare | rest] =
                    (struct huffman_symbol){(uint8_t)length, table->huffval[index]};
        }
        code->ends[length] = (uint32_t)next << (HUFFMAN_MAX_BITS - length);
    }
}

/* One symbol with the first of its magnitude bits, which is the sign: all that a step's index must hold of
 * its last symbol. */
struct ending {
    unsigned prefix, prefix_bits;
    unsigned bits, advance; /* with all its magnitude bits */
    int least;              /* the number that it gives if the rest of them are zeros */
};

struct endings {
    struct ending items[2 * 256]; /* shortest code first */
    size_t count;
};

static void list_endings(struct endings *endings, const struct huffman_code *code, const JHUFF_TBL *table)
{
    endings->count = 0;
    for (unsigned length = 1, index = 0; length <= HUFFMAN_INDEX_BITS; length++) {
        for (unsigned end = index + table->bits[length]; index < end; index++) {
            struct huffman_symbol symbol = {(uint8_t)length, table->huffval[index]};
            unsigned size = huffman_magnitude_bits(symbol), sign_bits = size > 0;
            unsigned prefix = (index - (unsigned)code->offsets[length]) << sign_bits;
            for (unsigned sign = 0; sign <= sign_bits; sign++)
                endings->items[endings->count++] =
                    (struct ending){prefix + sign, length + sign_bits, length + size, huffman_advance(symbol),
                                    sign ? 1 << (size - 1) : 1 - (1 << size)};
        }
    }
}

/* A whole symbol that a step starts with. */
struct leading_symbol {
    unsigned prefix, bits, advance;
    int number;
};

/* Enters a step for each ending that fits after the lead. */
static void add_steps(struct huffman_steps *steps, struct leading_symbol lead, const struct endings *endings)
{
    for (const struct ending *last = endings->items; last < endings->items + endings->count; last++) {
        int spare = HUFFMAN_INDEX_BITS - (int)(lead.bits + last->prefix_bits);
        unsigned bits = lead.bits + last->bits;
        if (spare < -1)
            return;
        if (spare < 0 || bits > HUFFMAN_MAX_STEP_BITS)
            continue;
        unsigned prefix = lead.prefix << last->prefix_bits | last->prefix;
        int offset = last->least - (int)(prefix << (last->bits - last->prefix_bits));
        struct huffman_values values = {(uint8_t)MAX(lead.advance, 1), (int8_t)lead.number, (int16_t)offset};
        uint8_t advance = (uint8_t)(lead.advance + last->advance);
        for (size_t index = prefix << spare, end = index + (1U << spare); index < end; index++) {
            steps->bits[index] = (uint8_t)bits;
            steps->advances[index] = advance;
            steps->values[index] = values;
        }
    }
}

static void build_steps(struct huffman_steps *steps, const JHUFF_TBL *table)
{
    huffman_build_code(&steps->code, table);
    /* As in libjpeg, what runs past the zigzag's end lands on the last coefficient. */
    jpeg_blocks_list_places(steps->places);
    memset(steps->places + DCTSIZE2, steps->places[DCTSIZE2 - 1], sizeof steps->places - DCTSIZE2);
    struct endings endings;
    list_endings(&endings, &steps->code, table);

    /* Where no step fits, a lead that overshoots the block makes the reader decode one symbol by `code`. */
    memset(steps->bits, HUFFMAN_INDEX_BITS, sizeof steps->bits);
    memset(steps->advances, HUFFMAN_END_OF_BLOCK, sizeof steps->advances);
    memset(steps->values, HUFFMAN_END_OF_BLOCK, sizeof steps->values);

    add_steps(steps, (struct leading_symbol){0}, &endings);
    for (const struct ending *first = endings.items; first < endings.items + endings.count; first++) {
        unsigned rest_bits = first->bits - first->prefix_bits;
        if (first->bits >= HUFFMAN_INDEX_BITS || first->advance == HUFFMAN_END_OF_BLOCK ||
            rest_bits >= 7) /* a lead's number is one byte */
            continue;
        for (unsigned rest = 0; rest < 1U << rest_bits; rest++)
            add_steps(steps,
                      (struct leading_symbol){first->prefix << rest_bits | rest, first->bits, first->advance,
                                              first->least + (int)rest},
                      &endings);
    }
}

/* Encoders use the standard's two AC tables unless they are told to optimize. Building their steps would take
 * a small photo 4% of its time. */
static struct {
    JHUFF_TBL table;
    struct huffman_steps steps;
} standard[2];

static void build_standard(void)
{
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&(struct jpeg_error_mgr){0})};
    jpeg_create_compress(&encoder);
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    for (size_t i = 0; i < COUNT_OF(standard); i++) {
        standard[i].table = *encoder.ac_huff_tbl_ptrs[i];
        build_steps(&standard[i].steps, &standard[i].table);
    }
    jpeg_destroy_compress(&encoder);
}

const struct huffman_steps *huffman_steps_for(const JHUFF_TBL *table, struct arena *arena)
{
    enum { STANDARD_SYMBOLS = 162 };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_standard);
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (memcmp(table->bits + 1, standard[i].table.bits + 1, HUFFMAN_MAX_BITS) == 0 &&
            memcmp(table->huffval, standard[i].table.huffval, STANDARD_SYMBOLS) == 0)
            return &standard[i].steps;
    struct huffman_steps *steps = arena_alloc(arena, sizeof *steps);
    build_steps(steps, table);
    return steps;
}
