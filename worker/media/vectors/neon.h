/* The operations of plain.h, on arm64. */
#pragma once

#include <arm_neon.h>

VECTOR_INLINE vector_u8 vector_zip_8(int half, vector_u8 a, vector_u8 b)
{
    return half ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
}

VECTOR_INLINE vector_u16 vector_zip_16(int half, vector_u16 a, vector_u16 b)
{
    return half ? vzip2q_u16(a, b) : vzip1q_u16(a, b);
}

VECTOR_INLINE vector_u16 vector_pack_32(vector_i32 a, vector_i32 b)
{
    return (vector_u16)vqmovn_high_s32(vqmovn_s32(a), b);
}

VECTOR_INLINE vector_u8 vector_pack_16(vector_u16 a, vector_u16 b)
{
    return vqmovun_high_s16(vqmovun_s16((int16x8_t)a), (int16x8_t)b);
}

VECTOR_INLINE vector_u16 vector_multiply_high(vector_u16 a, vector_u16 b)
{
    return vuzp2q_u16((uint16x8_t)vmull_u16(vget_low_u16(a), vget_low_u16(b)),
                      (uint16x8_t)vmull_high_u16(a, b));
}

VECTOR_INLINE vector_u16 vector_scale(vector_u16 words, int16_t factor)
{
    return (vector_u16)(vqdmulhq_n_s16((int16x8_t)words, factor) >> 1);
}

VECTOR_INLINE vector_u32 vector_dot_pairs(vector_u16 a, vector_u16 b)
{
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (vector_u32)vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

VECTOR_INLINE vector_u8 vector_load_lanes(const void *from, size_t stride)
{
    return vector_load(from);
}

VECTOR_INLINE vector_u16 vector_load_widened(const uint8_t *from)
{
    return vmovl_u8(vld1_u8(from));
}

VECTOR_INLINE void vector_store_narrowed(uint8_t *to, vector_u16 words)
{
    vst1_u8(to, vqmovun_s16((int16x8_t)words));
}

VECTOR_INLINE void vector_store_triples(uint8_t *to, vector_u8 a, vector_u8 b, vector_u8 c)
{
    vst3q_u8(to, ((uint8x16x3_t){{a, b, c}}));
}
