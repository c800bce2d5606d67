/* What each operation of vectors.h means, on one lane, for any CPU. */
#pragma once

#include <sys/param.h>

/* Inlined into unrolled kernels, these loops would take long to compile. */
#define PLAIN static __attribute__((noinline, unused))

/* Elements of `a` and `b` in turn, from their low half (0) or their high half (1). */
PLAIN vector_u8 vector_zip_8(int half, vector_u8 a, vector_u8 b)
{
    vector_u8 zipped = {0};
    for (int i = 0; i < 16; i++)
        zipped[i] = (i % 2 ? b : a)[8 * half + i / 2];
    return zipped;
}

PLAIN vector_u16 vector_zip_16(int half, vector_u16 a, vector_u16 b)
{
    vector_u16 zipped = {0};
    for (int i = 0; i < 8; i++)
        zipped[i] = (i % 2 ? b : a)[4 * half + i / 2];
    return zipped;
}

/* The signed numbers of `a` and then of `b`, clamped to signed words. */
PLAIN vector_u16 vector_pack_32(vector_i32 a, vector_i32 b)
{
    vector_u16 packed = {0};
    for (int i = 0; i < 8; i++)
        packed[i] = (uint16_t)MIN(MAX((i < 4 ? a : b)[i % 4], INT16_MIN), INT16_MAX);
    return packed;
}

/* Likewise signed words, clamped to unsigned bytes. */
PLAIN vector_u8 vector_pack_16(vector_u16 a, vector_u16 b)
{
    vector_u8 packed = {0};
    for (int i = 0; i < 16; i++)
        packed[i] = (uint8_t)MIN(MAX((int16_t)(i < 8 ? a : b)[i % 8], 0), UINT8_MAX);
    return packed;
}

/* The high words of the unsigned products. */
PLAIN vector_u16 vector_multiply_high(vector_u16 a, vector_u16 b)
{
    for (int i = 0; i < 8; i++)
        a[i] = (uint16_t)((uint32_t)a[i] * b[i] >> 16);
    return a;
}

/* The signed words times `factor` / 65,536, rounded down. */
PLAIN vector_u16 vector_scale(vector_u16 words, int16_t factor)
{
    for (int i = 0; i < 8; i++)
        words[i] = (uint16_t)((int16_t)words[i] * factor >> 16);
    return words;
}

/* The signed products, added in pairs. */
PLAIN vector_u32 vector_dot_pairs(vector_u16 a, vector_u16 b)
{
    vector_u32 sums = {0};
    for (int i = 0; i < 8; i++)
        sums[i / 2] += (uint32_t)((int16_t)a[i] * (int16_t)b[i]);
    return sums;
}

/* Each lane from `stride` bytes after the one before. */
PLAIN vector_u8 vector_load_lanes(const void *from, size_t stride)
{
    return vector_load(from);
}

/* Half a vector of bytes, as words. */
PLAIN vector_u16 vector_load_widened(const uint8_t *from)
{
    vector_u16 words = {0};
    for (int i = 0; i < 8; i++)
        words[i] = from[i];
    return words;
}

/* Signed words, clamped to half a vector of unsigned bytes. */
PLAIN void vector_store_narrowed(uint8_t *to, vector_u16 words)
{
    vector_u8 packed = vector_pack_16(words, words);
    memcpy(to, &packed, sizeof packed / 2);
}

/* A byte of each in turn. */
PLAIN void vector_store_triples(uint8_t *to, vector_u8 a, vector_u8 b, vector_u8 c)
{
    for (int i = 0; i < 16; i++, to += 3)
        memcpy(to, (uint8_t[]){a[i], b[i], c[i]}, 3);
}
