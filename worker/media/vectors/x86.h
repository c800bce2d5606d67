/* The operations of plain.h, in SSE2, AVX2 or AVX-512. */
#pragma once

#include <immintrin.h>

#if VECTOR_BITS == 512
#define X86(name, a, b) _mm512_##name((__m512i)(a), (__m512i)(b))
#elif VECTOR_BITS == 256
#define X86(name, a, b) _mm256_##name((__m256i)(a), (__m256i)(b))
#else
#define X86(name, a, b) _mm_##name((__m128i)(a), (__m128i)(b))
#endif

VECTOR_INLINE vector_u8 vector_zip_8(int half, vector_u8 a, vector_u8 b)
{
    return (vector_u8)(half ? X86(unpackhi_epi8, a, b) : X86(unpacklo_epi8, a, b));
}

VECTOR_INLINE vector_u16 vector_zip_16(int half, vector_u16 a, vector_u16 b)
{
    return (vector_u16)(half ? X86(unpackhi_epi16, a, b) : X86(unpacklo_epi16, a, b));
}

VECTOR_INLINE vector_u16 vector_pack_32(vector_i32 a, vector_i32 b)
{
    return (vector_u16)X86(packs_epi32, a, b);
}

VECTOR_INLINE vector_u8 vector_pack_16(vector_u16 a, vector_u16 b)
{
    return (vector_u8)X86(packus_epi16, a, b);
}

VECTOR_INLINE vector_u16 vector_multiply_high(vector_u16 a, vector_u16 b)
{
    return (vector_u16)X86(mulhi_epu16, a, b);
}

VECTOR_INLINE vector_u16 vector_scale(vector_u16 words, int16_t factor)
{
    return (vector_u16)X86(mulhi_epi16, words, (vector_i16){0} + factor);
}

VECTOR_INLINE vector_u32 vector_dot_pairs(vector_u16 a, vector_u16 b)
{
    return (vector_u32)X86(madd_epi16, a, b);
}

VECTOR_INLINE __m128i x86_load_lane(const void *from, size_t offset)
{
    return _mm_loadu_si128((const __m128i *)((const uint8_t *)from + offset));
}

#if VECTOR_BITS == 512

VECTOR_INLINE vector_u8 vector_load_lanes(const void *from, size_t stride)
{
    __m512i lanes = _mm512_broadcast_i32x4(x86_load_lane(from, 0));
    UNROLLED
    for (size_t i = 1; i < 4; i++)
        lanes = _mm512_mask_broadcast_i32x4(lanes, (__mmask16)(15 << 4 * i), x86_load_lane(from, i * stride));
    return (vector_u8)lanes;
}

VECTOR_INLINE vector_u16 vector_load_widened(const uint8_t *from)
{
    return (vector_u16)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
}

VECTOR_INLINE void vector_store_narrowed(uint8_t *to, vector_u16 words)
{
    __m512i lows = _mm512_set_epi64(0, 0, 0, 0, 6, 4, 2, 0);
    __m512i packed = _mm512_permutexvar_epi64(lows, (__m512i)vector_pack_16(words, words));
    _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256(packed));
}

#define X86_FOUR(f, i) f(i), f((i) + 1), f((i) + 2), f((i) + 3)
#define X86_LANE(f, i) X86_FOUR(f, i), X86_FOUR(f, (i) + 4), X86_FOUR(f, (i) + 8), X86_FOUR(f, (i) + 12)
#define X86_ALL(f, i) X86_LANE(f, i), X86_LANE(f, (i) + 16), X86_LANE(f, (i) + 32), X86_LANE(f, (i) + 48)
#define X86_SOURCE(i) ((i) / 3 + (i) % 3 * 64)

/* An index's low six bits name the triple. The next tells `b` from `a`, and the highest means `c`. */
VECTOR_INLINE void vector_store_triples(uint8_t *to, vector_u8 a, vector_u8 b, vector_u8 c)
{
    static const vector_u8 sources[] = {
        {X86_ALL(X86_SOURCE, 0)}, {X86_ALL(X86_SOURCE, 64)}, {X86_ALL(X86_SOURCE, 128)}};
    UNROLLED
    for (size_t i = 0; i < 3; i++) {
        __m512i source = (__m512i)sources[i], two = _mm512_permutex2var_epi8((__m512i)a, source, (__m512i)b);
        _mm512_storeu_si512(
            to + 64 * i, _mm512_mask_permutexvar_epi8(two, _mm512_movepi8_mask(source), source, (__m512i)c));
    }
}

#elif VECTOR_BITS == 256

VECTOR_INLINE vector_u8 vector_load_lanes(const void *from, size_t stride)
{
    return (vector_u8)_mm256_set_m128i(x86_load_lane(from, stride), x86_load_lane(from, 0));
}

VECTOR_INLINE vector_u16 vector_load_widened(const uint8_t *from)
{
    return (vector_u16)_mm256_cvtepu8_epi16(x86_load_lane(from, 0));
}

VECTOR_INLINE void vector_store_narrowed(uint8_t *to, vector_u16 words)
{
    __m256i packed = _mm256_permute4x64_epi64((__m256i)vector_pack_16(words, words), 2 << 2);
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128(packed));
}

/* Each lane makes three lanes of triples. A shuffle gives zero where its index has the highest bit. */
VECTOR_INLINE void vector_store_triples(uint8_t *to, vector_u8 a, vector_u8 b, vector_u8 c)
{
    static const uint8_t sources[] = {128, 128, 0,   128, 128, 1,   128, 128, 2,   128, 128, 3,   128,
                                      128, 4,   128, 128, 5,   128, 128, 6,   128, 128, 7,   128, 128,
                                      8,   128, 128, 9,   128, 128, 10,  128, 128, 11,  128, 128, 12,
                                      128, 128, 13,  128, 128, 14,  128, 128, 15,  128, 128};
    UNROLLED
    for (size_t at = 0; at < 48; at += LANE_BYTES) {
        __m256i triples = X86(shuffle_epi8, a, vector_load_lanes(sources + at + 2, 0)) |
                          X86(shuffle_epi8, b, vector_load_lanes(sources + at + 1, 0)) |
                          X86(shuffle_epi8, c, vector_load_lanes(sources + at, 0));
        _mm_storeu_si128((__m128i *)(to + at), _mm256_castsi256_si128(triples));
        _mm_storeu_si128((__m128i *)(to + at + 48), _mm256_extracti128_si256(triples, 1));
    }
}

#else

VECTOR_INLINE vector_u8 vector_load_lanes(const void *from, size_t stride)
{
    return vector_load(from);
}

VECTOR_INLINE vector_u16 vector_load_widened(const uint8_t *from)
{
    return (vector_u16)X86(unpacklo_epi8, _mm_loadl_epi64((const __m128i *)from), _mm_setzero_si128());
}

VECTOR_INLINE void vector_store_narrowed(uint8_t *to, vector_u16 words)
{
    _mm_storel_epi64((__m128i *)to, (__m128i)vector_pack_16(words, words));
}

/* SSE2 cannot shuffle bytes. Taking the even ones and then the odd ones, four times over, undoes the four
 * zips that would part the triples. */
VECTOR_INLINE void vector_store_triples(uint8_t *to, vector_u8 a, vector_u8 b, vector_u8 c)
{
    UNROLLED
    for (int round = 0; round < 4; round++) {
        vector_u16 x = (vector_u16)a, y = (vector_u16)b, z = (vector_u16)c;
        a = vector_pack_16(x & 255, y & 255);
        b = vector_pack_16(z & 255, x >> 8);
        c = vector_pack_16(y >> 8, z >> 8);
    }
    memcpy(to, (vector_u8[]){a, b, c}, 3 * sizeof a);
}

#endif
