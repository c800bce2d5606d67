#include "worker/ops/image/jpeg_huffman.h"

enum { NUM_STEPS = 1 << HUFFMAN_INDEX_BITS };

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

static uint64_t bits_of(unsigned index)
{
    return (uint64_t)index << (64 - HUFFMAN_INDEX_BITS);
}

/* The index must hold a step's last code and, for the sign, the first of its magnitude bits. */
static unsigned bits_to_know(struct huffman_symbol symbol)
{
    return symbol.length ? symbol.length + (huffman_magnitude_bits(symbol) > 0) : HUFFMAN_MAX_BITS;
}

/* Fills the entries from `index` on that start with `lead` and end with the symbol after it, or else with
 * `otherwise`. Returns how many there are. */
static unsigned fill(struct huffman_steps *table, unsigned index, unsigned count, struct huffman_step step,
                     struct huffman_values values)
{
    for (unsigned i = index; i < index + count; i++) {
        table->steps[i] = step;
        table->values[i] = values;
    }
    return count;
}

static int16_t last_offset(unsigned index, unsigned step_bits, int last)
{
    return (int16_t)(last - (int)(bits_of(index) >> (64 - step_bits)));
}

/* Fills the entries that share the step at `index`, and returns how many they are. */
static unsigned add_step(struct huffman_steps *table, const struct huffman_code *code, unsigned index)
{
    uint64_t bits = bits_of(index);
    struct huffman_symbol first = huffman_decode(code, bits);
    if (bits_to_know(first) > HUFFMAN_INDEX_BITS)
        return fill(table, index, 1, (struct huffman_step){1, HUFFMAN_UNKNOWN},
                    (struct huffman_values){.lead_advance = 1});

    unsigned used = first.length + huffman_magnitude_bits(first), advance = huffman_advance(first);
    int number = huffman_number(first, bits);
    struct huffman_symbol second = huffman_decode(code, bits << used);
    unsigned known = used + bits_to_know(second);
    if (advance == HUFFMAN_END_OF_BLOCK || known > HUFFMAN_INDEX_BITS || abs(number) > INT8_MAX) {
        unsigned count = advance == HUFFMAN_END_OF_BLOCK ? NUM_STEPS >> used : 1;
        return fill(table, index, count, (struct huffman_step){(uint8_t)used, (uint8_t)advance},
                    (struct huffman_values){1, 0, last_offset(index, used, number)});
    }
    unsigned total = used + second.length + huffman_magnitude_bits(second);
    return fill(table, index, NUM_STEPS >> known,
                (struct huffman_step){(uint8_t)total, (uint8_t)(advance + huffman_advance(second))},
                (struct huffman_values){(uint8_t)advance, (int8_t)number,
                                        last_offset(index, total, huffman_number(second, bits << used))});
}

void huffman_build_steps(struct huffman_steps *steps, const struct huffman_code *code)
{
    for (unsigned index = 0; index < NUM_STEPS;)
        index += add_step(steps, code, index);
}
