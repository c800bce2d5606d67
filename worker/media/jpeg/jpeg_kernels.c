#include "worker/media/jpeg/jpeg_kernels.h"

#include "worker/media/vectors/vectors.h"

/* Each lane holds a row of another block. */
enum { VECTOR_BLOCKS = VECTOR_BYTES / LANE_BYTES, VECTOR_WORDS = VECTOR_BYTES / 2 };

/* The cosines have 13 bits after the point, and the first pass keeps 2 for the second. Two passes give eight
 * times the samples. */
enum { COSINE_BITS = 13, KEPT_BITS = 2, GAIN_BITS = 3, CENTRE = 128 };

#define WEIGH(a, a_weight, b, b_weight) vector_weigh(half, a, a_weight, b, b_weight)

/* Each sample and its mirror image share the part that the even coefficients give, and have opposite parts
 * from the odd ones. These three find both, for half of the columns. */
struct dct_parts {
    vector_u32 even[DCTSIZE / 2], odd[DCTSIZE / 2];
};

/* The factorization of Loeffler, Ligtenberg and Moschytz, with its multiplications paired. */
VECTOR_INLINE struct dct_parts eight_points(int half, const vector_u16 *in, uint32_t rounding)
{
    vector_u32 sum = WEIGH(in[0] + in[4], 1 << COSINE_BITS, in[0] - in[4], 0) + rounding;
    vector_u32 difference = WEIGH(in[0] + in[4], 0, in[0] - in[4], 1 << COSINE_BITS) + rounding;
    vector_u32 outer = WEIGH(in[2], 10703, in[6], 4433), inner = WEIGH(in[2], 4433, in[6], -10704);
    vector_u32 first = WEIGH(in[3] + in[7], 9633, in[1] + in[5], 6437);
    vector_u32 second = WEIGH(in[3] + in[7], -6436, in[1] + in[5], 9633);
    return (struct dct_parts){
        .even = {sum + outer, difference + inner, difference - inner, sum - outer},
        .odd = {first + WEIGH(in[1], 4926, in[7], -7373), second + WEIGH(in[3], 4177, in[5], -20995),
                first + WEIGH(in[3], -20995, in[5], -4176), second + WEIGH(in[1], -7373, in[7], -4927)}};
}

/* The means of those eight points in pairs, doubled. */
VECTOR_INLINE struct dct_parts four_points(int half, const vector_u16 *in, uint32_t rounding)
{
    vector_u32 mean = WEIGH(in[0], 2 << COSINE_BITS, in[0], 0) + rounding,
               curve = WEIGH(in[2], 15137, in[6], -6270);
    return (struct dct_parts){.even = {mean + curve, mean - curve},
                              .odd = {WEIGH(in[1], 20995, in[3], 7373) + WEIGH(in[5], -4926, in[7], -4176),
                                      WEIGH(in[1], 8697, in[3], -17799) + WEIGH(in[5], 11893, in[7], -1730)}};
}

/* And again. The mean has 32 bits, with its upper words in `in[2]`, which two points have no other use for.
 */
VECTOR_INLINE struct dct_parts two_points(int half, const vector_u16 *in, uint32_t rounding)
{
    return (struct dct_parts){
        .even = {((vector_u32)vector_zip_16(half, in[0], in[2]) << (COSINE_BITS + 2)) + rounding},
        .odd = {WEIGH(in[1], 29692, in[3], -10426) + WEIGH(in[5], 6967, in[7], -5906)}};
}

/* Transforms the columns into `side` points, and makes rows of them. */
VECTOR_INLINE void transform_columns(vector_u16 rows[DCTSIZE], int side, bool is_first)
{
    unsigned shift = is_first ? COSINE_BITS - KEPT_BITS : COSINE_BITS + KEPT_BITS + GAIN_BITS;
    shift += side == 8 ? 0 : side == 4 ? 1 : 2;
    vector_u32 points[DCTSIZE][2] = {0};
    UNROLLED
    for (int half = 0; half < 2; half++) {
        uint32_t rounding = 1U << (shift - 1);
        struct dct_parts parts = side == 8   ? eight_points(half, rows, rounding)
                                 : side == 4 ? four_points(half, rows, rounding)
                                             : two_points(half, rows, rounding);
        UNROLLED
        for (int i = 0; i < side / 2; i++) {
            points[i][half] = parts.even[i] + parts.odd[i];
            points[side - 1 - i][half] = parts.even[i] - parts.odd[i];
        }
    }
    UNROLLED
    for (int i = 0; i < DCTSIZE; i++)
        rows[i] = vector_shift_and_pack(points[i], shift);
    UNROLLED
    for (int round = 0; round < 3; round++) {
        vector_u16 zipped[DCTSIZE];
        UNROLLED
        for (int i = 0; i < DCTSIZE; i++)
            zipped[i] = vector_zip_16(i % 2, rows[i / 2], rows[i / 2 + DCTSIZE / 2]);
        UNROLLED
        for (int i = 0; i < DCTSIZE; i++)
            rows[i] = zipped[i];
    }
    if (side == 2 && is_first) { /* libjpeg-turbo does not clamp these means */
        vector_u32 top = points[0][0] >> shift, bottom = points[1][0] >> shift;
        rows[0] = vector_zip_16(0, (vector_u16)top, (vector_u16)bottom);
        rows[2] = vector_zip_16(0, (vector_u16)(top >> 16), (vector_u16)(bottom >> 16));
    }
}

/* Only a damaged file overflows, and it too gets the pixels of libjpeg-turbo on x86-64. There a block with
 * nothing below its first row takes a short cut, which wraps round where the full transform would clamp. */
VECTOR_INLINE vector_u16 wrap_if_flat(vector_u16 first_row, vector_u16 others)
{
    UNROLLED
    for (int round = 0; round < 3; round++) /* each word is then 0 only if all of its lane was */
        others = vector_pack_32((vector_i32)others, (vector_i32)others);
    vector_u16 wrapped = (vector_u16)((vector_i16)(first_row << KEPT_BITS) >> KEPT_BITS);
    return first_row ^ ((first_row ^ wrapped) & (vector_u16)(others == 0));
}

VECTOR_INLINE void transform_blocks(JCOEF *blocks, const vector_u16 *quantizers, int side, uint8_t *to,
                                    size_t stride)
{
    vector_u16 rows[DCTSIZE], below_first = {0};
    UNROLLED
    for (size_t i = 0; i < DCTSIZE; i++) {
        vector_u16 row = (vector_u16)vector_load(blocks + i * GROUP_WIDTH);
        vector_store(blocks + i * GROUP_WIDTH, (vector_u8){0});
        rows[i] = row * quantizers[i];
        if (i > 0 && (side == DCTSIZE || i != 4))
            below_first |= row;
    }
    if (side == 1) { /* the mean, which libjpeg cuts to 10 bits */
        rows[0] = (vector_u16)((vector_i16)((rows[0] + 4) << 3) >> (3 + GAIN_BITS));
    } else {
        if (side > 2)
            rows[0] = wrap_if_flat(rows[0], below_first);
        else
            rows[2] = (vector_u16)((vector_i16)rows[0] >> 15);
        transform_columns(rows, side, true);
        transform_columns(rows, side, false);
    }
    UNROLLED
    for (int y = 0; y < side; y++, to += stride) {
        uint8_t spread[VECTOR_BLOCKS][DCTSIZE];
        vector_store_narrowed(side == DCTSIZE ? to : (uint8_t *)spread, rows[y] + CENTRE);
        for (size_t i = 0; side < DCTSIZE && i < VECTOR_BLOCKS; i++)
            memcpy(to + i * (size_t)side, spread[i], (size_t)side);
    }
}

VECTOR_INLINE void transform_row(JCOEF *groups, size_t num_groups, const vector_u16 *quantizers, int side,
                                 struct plane to)
{
    const struct component_blocks row = {.coefficients = groups};
    for (size_t i = 0; i < num_groups * GROUP_BLOCKS; i += VECTOR_BLOCKS)
        transform_blocks(jpeg_block_at(&row, 0, i), quantizers, side, to.data + i * (size_t)side, to.stride);
}

static void transform(JCOEF *groups, size_t num_groups, const UINT16 quantizers[DCTSIZE2],
                      const struct plane *to)
{
    vector_u16 rows[DCTSIZE];
    for (size_t i = 0; i < DCTSIZE; i++)
        rows[i] = (vector_u16)vector_load_lanes(quantizers + i * DCTSIZE, 0);
    if (to->height == 8)
        transform_row(groups, num_groups, rows, 8, *to);
    else if (to->height == 4)
        transform_row(groups, num_groups, rows, 4, *to);
    else if (to->height == 2)
        transform_row(groups, num_groups, rows, 2, *to);
    else
        transform_row(groups, num_groups, rows, 1, *to);
}

static void widen(const uint8_t *near, const uint8_t *far, size_t count, const uint16_t biases[2],
                  uint16_t *sums, uint8_t *to)
{
    for (size_t x = 0; x < count + 2; x += VECTOR_WORDS)
        vector_store(sums + x,
                     (vector_u8)(vector_load_widened(near + x - 1) * 3 + vector_load_widened(far + x - 1)));
    uint16_t left_bias = biases[0], right_bias = biases[1];
    for (size_t x = 0; x < count; x += VECTOR_WORDS) {
        vector_u16 own = (vector_u16)vector_load(sums + x + 1) * 3;
        vector_u16 left = (own + (vector_u16)vector_load(sums + x) + left_bias) >> 4;
        vector_u16 right = (own + (vector_u16)vector_load(sums + x + 2) + right_bias) << 4;
        vector_store(to + 2 * x, (vector_u8)(left | (right & 0xFF00)));
    }
}

/* JFIF's 1.402 and 1.772 have 14 bits after the point here, and its -0.34414 and -0.71414 have 15. For every
 * colour they round as libjpeg's 16 do. Samples are in the high bytes of words, and sums keep 6 bits. */
VECTOR_INLINE void convert_ycc(vector_u8 samples[3])
{
    vector_u8 zero = {0};
    vector_u16 red[2], green[2], blue[2];
    UNROLLED
    for (int half = 0; half < 2; half++) {
        vector_u16 y = (vector_u16)vector_zip_8(half, zero + 128, samples[0]) >> 2; /* and a half */
        vector_u16 cb = (vector_u16)vector_zip_8(half, zero, samples[1] - CENTRE);
        vector_u16 cr = (vector_u16)vector_zip_8(half, zero, samples[2] - CENTRE);
        vector_u32 both[] = {vector_weigh(0, cb, -11277, cr, -23401),
                             vector_weigh(1, cb, -11277, cr, -23401)};
        red[half] = (vector_u16)((vector_i16)(y + vector_scale(cr, 22970)) >> 6);
        green[half] = (vector_u16)((vector_i16)(y + vector_shift_and_pack(both, 17)) >> 6);
        blue[half] = (vector_u16)((vector_i16)(y + vector_scale(cb, 29033)) >> 6);
    }
    samples[0] = vector_pack_16(red[0], red[1]);
    samples[1] = vector_pack_16(green[0], green[1]);
    samples[2] = vector_pack_16(blue[0], blue[1]);
}

VECTOR_INLINE void convert_row(const uint8_t *const rows[3], bool is_ycc, size_t count, bool is_planar,
                               uint8_t *to)
{
    const uint8_t *first = rows[0], *second = rows[1], *third = rows[2];
    for (size_t next = 0, last = MAX(count, VECTOR_BYTES) - VECTOR_BYTES; next < count;
         next += VECTOR_BYTES) {
        size_t x = MIN(next, last);
        vector_u8 samples[] = {vector_load(first + x), vector_load(second + x), vector_load(third + x)};
        if (is_ycc)
            convert_ycc(samples);
        if (is_planar) {
            vector_store(to + x, samples[0]);
            vector_store(to + count + x, samples[1]);
            vector_store(to + 2 * count + x, samples[2]);
        } else {
            vector_store_triples(to + 3 * x, samples[0], samples[1], samples[2]);
        }
    }
}

static void to_rgb(const uint8_t *const rows[3], bool is_ycc, size_t count, uint8_t *to)
{
    uint8_t short_row[3 * VECTOR_BYTES], *row = count < VECTOR_BYTES ? short_row : to;
    convert_row(rows, is_ycc, count, false, row);
    if (row != to)
        memcpy(to, row, 3 * count);
}

static void to_planes(const uint8_t *const rows[3], bool is_ycc, size_t count, uint8_t *to)
{
    convert_row(rows, is_ycc, count, true, to);
}

const struct jpeg_kernels THIS_VERSION(jpeg_kernels) = {
    .transform = transform, .widen = widen, .to_rgb = to_rgb, .to_planes = to_planes};
