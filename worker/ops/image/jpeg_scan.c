#include "worker/ops/image/jpeg_scan.h"

#include <endian.h>
#include <jerror.h>

#include "worker/ops/image/jpeg_huffman.h"

#define INLINE __attribute__((always_inline)) inline

enum {
    LAST_COEFFICIENT = DCTSIZE2 - 1,
    /* The end of the data is checked after each MCU, so there must be room to overrun it by one. */
    SLACK_BYTES = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16,
};

struct bit_reader {
    uint64_t bits; /* the next is the highest */
    unsigned count;
    const uint8_t *next;
};

/* How one of an MCU's blocks is coded. */
struct block_coding {
    const struct huffman_code *dc, *ac;
    const struct huffman_steps *steps;
    int component;
};

struct jpeg_scan {
    struct block_coding blocks[D_MAX_BLOCKS_IN_MCU];
    int num_blocks;
    uint8_t places[LAST_COEFFICIENT + HUFFMAN_UNKNOWN]; /* in a block, by zigzag position */

    const uint8_t **starts; /* of each restart interval's bytes, unstuffed, and the end of the last */
    size_t interval_mcus;

    /* What libjpeg asks for next. */
    size_t asked, column;
    size_t first_column, end_column;

    /* How far the data has been read. */
    struct bit_reader reader;
    size_t reached, interval_end; /* in MCUs */
    const uint8_t *data_end;      /* of this interval */
    unsigned predictions[MAX_COMPS_IN_SCAN];
};

/* Leaves at least 56 bits, enough for two steps or one symbol. */
static INLINE void refill(struct bit_reader *reader)
{
    uint64_t word;
    memcpy(&word, reader->next, sizeof word);
    reader->bits |= be64toh(word) >> reader->count;
    reader->next += (63 - reader->count) / 8;
    reader->count |= 56;
}

static INLINE void consume(struct bit_reader *reader, unsigned count)
{
    reader->bits <<= count;
    reader->count -= count;
}

static INLINE struct huffman_symbol read_symbol(struct bit_reader *reader, const struct huffman_code *code,
                                                int *number, j_decompress_ptr info)
{
    refill(reader);
    struct huffman_symbol symbol = huffman_decode(code, reader->bits);
    if (__builtin_expect(!symbol.length, 0))
        ERREXIT(info, JWRN_HUFF_BAD_CODE);
    *number = huffman_number(symbol, reader->bits);
    consume(reader, symbol.length + huffman_magnitude_bits(symbol));
    return symbol;
}

/* Reads a block's AC coefficients; into nothing, if `block` is NULL. */
static INLINE void read_ac(const struct jpeg_scan *scan, struct bit_reader *reader,
                           const struct block_coding *coding, JCOEF *block, j_decompress_ptr info)
{
    const struct huffman_steps *table = coding->steps;
    for (size_t at = 0; at < LAST_COEFFICIENT;) {
        size_t index;
        for (;;) {
            refill(reader);
#pragma GCC unroll 2
            for (int i = 0; i < 2; i++) {
                index = reader->bits >> (64 - HUFFMAN_INDEX_BITS);
                size_t bits = table->steps[index].bits, next = at + table->steps[index].advance;
                if (block) {
                    const struct huffman_values *values = &table->values[index];
                    block[scan->places[at + values->lead_advance]] = values->lead;
                    block[scan->places[next]] = (JCOEF)((reader->bits >> (-bits & 63)) + values->last_offset);
                }
                if (next >= LAST_COEFFICIENT)
                    goto last;
                consume(reader, bits);
                at = next;
            }
        }
    last:
        if (at + table->values[index].lead_advance < LAST_COEFFICIENT &&
            table->steps[index].advance != HUFFMAN_UNKNOWN) {
            consume(reader, table->steps[index].bits);
            return;
        }
        int number;
        at += huffman_advance(read_symbol(reader, coding->ac, &number, info));
        if (block) {
            block[LAST_COEFFICIENT] = 0;
            block[scan->places[at]] = (JCOEF)number;
        }
    }
}

static INLINE void read_mcus(struct jpeg_scan *scan, size_t count, JBLOCKROW *blocks, j_decompress_ptr info)
{
    struct bit_reader reader = scan->reader;
    for (size_t mcu = 0; mcu < count; mcu++) {
        for (int i = 0; i < scan->num_blocks; i++) {
            const struct block_coding *coding = &scan->blocks[i];
            JCOEF *block = blocks ? *blocks[i] : NULL;
            if (blocks && !block)
                __builtin_unreachable();
            int difference;
            read_symbol(&reader, coding->dc, &difference, info);
            scan->predictions[coding->component] += (unsigned)difference;
            if (block)
                block[0] = (JCOEF)scan->predictions[coding->component];
            read_ac(scan, &reader, coding, block, info);
        }
        if (reader.next - reader.count / 8 > scan->data_end)
            ERREXIT(info, JWRN_HIT_MARKER);
    }
    scan->reader = reader;
    scan->reached += count;
}

static __attribute__((noinline)) void skip_to(struct jpeg_scan *scan, size_t mcu, j_decompress_ptr info)
{
    if (mcu >= scan->interval_end) {
        size_t interval = mcu / scan->interval_mcus;
        scan->reader = (struct bit_reader){.next = scan->starts[interval]};
        scan->data_end = scan->starts[interval + 1];
        scan->reached = interval * scan->interval_mcus;
        scan->interval_end = scan->reached + scan->interval_mcus;
        memset(scan->predictions, 0, sizeof scan->predictions);
    }
    read_mcus(scan, mcu - scan->reached, NULL, info);
}

void jpeg_scan_next(struct jpeg_scan *scan, j_decompress_ptr info, JBLOCKROW *blocks)
{
    size_t mcu = scan->asked++, column = scan->column++;
    if (scan->column == info->MCUs_per_row)
        scan->column = 0;
    if (!blocks || column < scan->first_column || column >= scan->end_column)
        return;
    if (mcu != scan->reached || mcu == scan->interval_end)
        skip_to(scan, mcu, info);
    read_mcus(scan, 1, blocks, info);
}

void jpeg_scan_crop(struct jpeg_scan *scan, j_decompress_ptr info, size_t left, size_t width)
{
    size_t block_width = DCTSIZE * info->scale_num / info->scale_denom;
    size_t mcu_width = block_width * (size_t)(info->comps_in_scan == 1 ? 1 : info->max_h_samp_factor);
    scan->first_column = left / mcu_width;
    scan->end_column = howmany(left + width, mcu_width);
}

/* Copies the scan without its markers and without the zero that follows each 0xFF, so that reading bits
 * takes no branch. False unless the markers are the expected ones. */
static bool unstuff(struct jpeg_scan *scan, const uint8_t *from, const uint8_t *end, size_t num_intervals,
                    uint8_t *to)
{
    scan->starts[0] = to;
    for (size_t ended = 0; ended < num_intervals;) {
        const uint8_t *mark = memchr(from, 0xFF, (size_t)(end - from));
        if (!mark || mark + 1 == end)
            return false;
        to = mempcpy(to, from, (size_t)(mark - from));
        from = mark + 2;
        if (mark[1] == 0)
            *to++ = 0xFF;
        else if (mark[1] == 0xFF) /* a fill byte */
            from--;
        else if (mark[1] == (ended + 1 == num_intervals ? JPEG_EOI : JPEG_RST0 + ended % 8))
            scan->starts[++ended] = to;
        else
            return false;
    }
    memset(to, 0, SLACK_BYTES);
    return true;
}

static void build_tables(struct jpeg_scan *scan, j_decompress_ptr info, struct arena *arena)
{
    struct huffman_code *dc[NUM_HUFF_TBLS] = {0}, *ac[NUM_HUFF_TBLS] = {0};
    struct huffman_steps *steps[NUM_HUFF_TBLS] = {0};
    scan->num_blocks = info->blocks_in_MCU;
    for (int i = 0; i < scan->num_blocks; i++) {
        int component = info->MCU_membership[i];
        int d = info->cur_comp_info[component]->dc_tbl_no, a = info->cur_comp_info[component]->ac_tbl_no;
        if (!dc[d])
            huffman_build_code(dc[d] = arena_alloc(arena, sizeof **dc), info->dc_huff_tbl_ptrs[d]);
        if (!ac[a]) {
            huffman_build_code(ac[a] = arena_alloc(arena, sizeof **ac), info->ac_huff_tbl_ptrs[a]);
            huffman_build_steps(steps[a] = arena_alloc(arena, sizeof **steps), ac[a]);
        }
        scan->blocks[i] = (struct block_coding){dc[d], ac[a], steps[a], component};
    }
}

/* The zigzag walks the antidiagonals, up and down in turn. As in libjpeg, what runs past its end lands on
 * the last coefficient. */
static void build_places(struct jpeg_scan *scan)
{
    memset(scan->places, LAST_COEFFICIENT, sizeof scan->places);
    uint8_t *place = scan->places;
    for (int sum = 0; sum < 2 * DCTSIZE - 1; sum++)
        for (int i = MAX(sum - DCTSIZE + 1, 0); i <= MIN(sum, DCTSIZE - 1); i++)
            *place++ = (uint8_t)(sum % 2 ? i * DCTSIZE + sum - i : (sum - i) * DCTSIZE + i);
}

struct jpeg_scan *jpeg_scan_open(j_decompress_ptr info, struct arena *arena)
{
    const uint8_t *data = info->src->next_input_byte;
    size_t size = info->src->bytes_in_buffer, num_mcus = (size_t)info->MCUs_per_row * info->MCU_rows_in_scan;
    if (info->arith_code)
        return NULL;

    struct jpeg_scan *scan = arena_zeroed(arena, 1, sizeof *scan);
    scan->end_column = info->MCUs_per_row;
    scan->interval_mcus = info->restart_interval ? info->restart_interval : num_mcus;
    size_t num_intervals = howmany(num_mcus, scan->interval_mcus);
    scan->starts = arena_alloc(arena, (num_intervals + 1) * sizeof *scan->starts);
    if (!unstuff(scan, data, data + size, num_intervals, arena_alloc(arena, size + SLACK_BYTES)))
        return NULL;
    build_tables(scan, info, arena);
    build_places(scan);
    return scan;
}
