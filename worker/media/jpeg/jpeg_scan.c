#include "worker/media/jpeg/jpeg_scan.h"

#include <jerror.h>

#include "common/base/limits.h"
#include "worker/media/jpeg/jpeg_bits.h"

enum { LAST_COEFFICIENT = DCTSIZE2 - 1 };

/* An index is about a 32nd of its file. A smaller file is stepped through sooner than an index is fetched. */
enum { BYTES_FOR_A_MARK = 384, LEAST_INDEXED_BYTES = 16 * KIB, MOST_INDEXED_BYTES = 256 * MIB };

/* Where the stream stands before an MCU. An index has them for each row, at columns that are evenly spaced.
 */
struct stream_mark {
    uint32_t bit; /* of the unstuffed data; 0 if it is not known yet */
    uint16_t predictions[MAX_COMPS_IN_SCAN];
};

struct mark_grid {
    size_t rows, per_row, spacing; /* `per_row` is 0 if there is no index */
};

/* How one of an MCU's blocks is coded. */
struct block_coding {
    const struct huffman_code *dc;
    const struct huffman_steps *ac;
    size_t component, row, column; /* in the MCU */
};

struct scan_cursor {
    struct bit_reader reader;
    size_t mcu, interval_end;
    const uint8_t *data_end;                 /* of this interval */
    uint16_t predictions[MAX_COMPS_IN_SCAN]; /* each component's last DC coefficient */
};

struct jpeg_scan {
    struct block_coding blocks[D_MAX_BLOCKS_IN_MCU + 1]; /* up to an empty one */
    struct unstuffed data;
    size_t columns;
    struct mark_grid grid;
    struct decode_index *index;
    struct scan_cursor cursor;
    J_MESSAGE_CODE damage; /* noted, not raised, since a call would cost the loops their registers */
};

static INLINE struct huffman_symbol read_symbol(struct jpeg_scan *scan, struct bit_reader *reader,
                                                const struct huffman_code *code, int *number)
{
    struct huffman_symbol symbol = bits_read_symbol(reader, code, number);
    if (__builtin_expect(!symbol.length, 0))
        scan->damage = JWRN_HUFF_BAD_CODE;
    return symbol;
}

static INLINE size_t next_index(const struct bit_reader *reader)
{
    return reader->bits >> (64 - HUFFMAN_INDEX_BITS);
}

/* Stores the next step's coefficients and moves `at` to its last. Returns true, leaving the step's bits in
 * the stream, if that reaches the block's end. */
static INLINE bool take_step(const struct huffman_steps *table, struct bit_reader *reader, size_t *at,
                             JCOEF *block)
{
    size_t index = next_index(reader), bits = table->bits[index];
    if (block)
        block[table->places[*at + table->values[index].lead_advance]] = (JCOEF)table->values[index].lead;
    *at += table->advances[index];
    if (block)
        block[table->places[*at]] =
            (JCOEF)((reader->bits >> (-bits & 63)) + table->values[index].last_offset);
    if (*at >= LAST_COEFFICIENT)
        return true;
    bits_consume(reader, bits);
    return false;
}

static INLINE bool take_three_steps(const struct huffman_steps *table, struct bit_reader *reader, size_t *at,
                                    JCOEF *block)
{
    _Static_assert(3 * HUFFMAN_MAX_STEP_BITS <= 56, "three steps must fit");
    bits_refill(reader);
    if (take_step(table, reader, at, block))
        return true;
    if (take_step(table, reader, at, block))
        return true;
    return take_step(table, reader, at, block);
}

/* Reads a block's AC coefficients; into nothing, if `block` is NULL. */
static INLINE void read_ac(struct jpeg_scan *scan, struct bit_reader *reader,
                           const struct huffman_steps *table, JCOEF *block)
{
    for (size_t at = 0; at < LAST_COEFFICIENT;) {
        while (!take_three_steps(table, reader, &at, block))
            continue;

        size_t index = next_index(reader);
        at -= table->advances[index];
        if (__builtin_expect(at + table->values[index].lead_advance < LAST_COEFFICIENT, 1)) {
            bits_consume(reader, table->bits[index]);
            return;
        }
        /* A full block has no end mark, so the step's second symbol was not this block's; or else the table
         * had no step. */
        int number;
        at += huffman_advance(read_symbol(scan, reader, &table->code, &number));
        if (block) {
            block[table->places[LAST_COEFFICIENT]] = 0;
            block[table->places[at]] = (JCOEF)number;
        }
    }
}

static INLINE void read_dc(struct jpeg_scan *scan, struct bit_reader *reader,
                           const struct block_coding *coding, JCOEF *block)
{
    int difference;
    read_symbol(scan, reader, coding->dc, &difference);
    uint16_t prediction = scan->cursor.predictions[coding->component] += (uint16_t)difference;
    if (block)
        block[0] = (JCOEF)prediction;
}

/* `column` is the MCU's, in the box. */
static INLINE JCOEF *block_for(const struct jpeg_blocks *blocks, const struct block_coding *coding,
                               size_t column)
{
    const struct component_blocks *component = &blocks->components[coding->component];
    JCOEF *block = jpeg_block_at(component, coding->row, column * component->across + coding->column);
    if (!block)
        __builtin_unreachable();
    return block;
}

/* Reads MCUs of one row and interval; into nothing, if `blocks` is NULL. */
static INLINE void read_mcus(struct jpeg_scan *scan, size_t count, const struct jpeg_blocks *blocks)
{
    struct scan_cursor *cursor = &scan->cursor;
    size_t column = blocks ? cursor->mcu % scan->columns - blocks->mcus.left : 0;
    struct bit_reader reader = cursor->reader;
    for (size_t end = column + count; column < end && !scan->damage; column++) {
        for (const struct block_coding *coding = scan->blocks; coding->dc; coding++) {
            JCOEF *block = blocks ? block_for(blocks, coding, column) : NULL;
            read_dc(scan, &reader, coding, block);
            read_ac(scan, &reader, coding->ac, block);
        }
        if (bits_are_past(&reader, cursor->data_end))
            scan->damage = JWRN_HIT_MARKER;
    }
    cursor->reader = reader;
    cursor->mcu += count;
}

static void start_interval(struct jpeg_scan *scan, size_t mcu)
{
    size_t interval = mcu / scan->data.interval_mcus;
    scan->cursor = (struct scan_cursor){.reader.next = scan->data.starts[interval],
                                        .mcu = interval * scan->data.interval_mcus,
                                        .interval_end = (interval + 1) * scan->data.interval_mcus,
                                        .data_end = scan->data.starts[interval + 1]};
}

/* The last at or before the MCU, which is `*past` MCUs beyond it. */
static struct stream_mark *mark_before(const struct jpeg_scan *scan, size_t mcu, size_t *past)
{
    size_t row = mcu / scan->columns, column = mcu % scan->columns;
    *past = column % scan->grid.spacing;
    return (struct stream_mark *)scan->index->bytes + row * scan->grid.per_row + column / scan->grid.spacing;
}

/* Moves as near to the MCU as it can without decoding. */
static void jump_towards(struct jpeg_scan *scan, size_t mcu)
{
    struct scan_cursor *cursor = &scan->cursor;
    if (mcu >= cursor->interval_end)
        start_interval(scan, mcu);
    for (size_t past; scan->index && mcu > cursor->mcu; mcu -= past + 1) {
        const struct stream_mark *mark = mark_before(scan, mcu, &past);
        if (mcu - past <= cursor->mcu)
            return;
        if (mark->bit && mark->bit / 8 <= (size_t)(cursor->data_end - scan->data.starts[0])) {
            cursor->reader = bits_at(scan->data.starts[0], mark->bit);
            cursor->mcu = mcu - past;
            memcpy(cursor->predictions, mark->predictions, sizeof cursor->predictions);
            return;
        }
    }
}

/* Notes the cursor's place if that has a mark, and returns how many MCUs there are up to the next. */
static size_t note_place(const struct jpeg_scan *scan)
{
    const struct scan_cursor *cursor = &scan->cursor;
    size_t past, rest_of_row = scan->columns - cursor->mcu % scan->columns;
    if (!scan->index)
        return rest_of_row;
    struct stream_mark *mark = mark_before(scan, cursor->mcu, &past);
    if (!past && !mark->bit && cursor->mcu) {
        mark->bit = (uint32_t)bits_position(&cursor->reader, scan->data.starts[0]);
        memcpy(mark->predictions, cursor->predictions, sizeof mark->predictions);
        scan->index->has_grown = true;
    }
    return MIN(scan->grid.spacing - past, rest_of_row);
}

static INLINE void read_until(struct jpeg_scan *scan, size_t end, const struct jpeg_blocks *blocks)
{
    struct scan_cursor *cursor = &scan->cursor;
    while (cursor->mcu < end && !scan->damage) {
        if (cursor->mcu == cursor->interval_end)
            start_interval(scan, cursor->mcu);
        size_t count = note_place(scan);
        read_mcus(scan, MIN(count, MIN(end, cursor->interval_end) - cursor->mcu), blocks);
    }
}

static INLINE void read_row(struct jpeg_scan *scan, const struct jpeg_blocks *blocks)
{
    if (!blocks)
        __builtin_unreachable();
    size_t first = blocks->mcus.top * scan->columns + blocks->mcus.left;
    jump_towards(scan, first);
    read_until(scan, first, NULL);
    read_until(scan, first + blocks->mcus.width, blocks);
}

#ifdef __x86_64__
/* The same code is a tenth faster with shifts that can take their count from any register. */
static __attribute__((target("bmi,bmi2"))) void read_row_bmi2(struct jpeg_scan *scan,
                                                              const struct jpeg_blocks *blocks)
{
    read_row(scan, blocks);
}
#endif

static void read_row_fastest(struct jpeg_scan *scan, const struct jpeg_blocks *blocks)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return read_row_bmi2(scan, blocks);
#endif
    read_row(scan, blocks);
}

void jpeg_scan_read(struct jpeg_scan *scan, j_decompress_ptr info, const struct jpeg_blocks *blocks)
{
    read_row_fastest(scan, blocks);
    if (scan->damage)
        ERREXIT(info, scan->damage);
}

static void build_tables(struct jpeg_scan *scan, j_decompress_ptr info, struct arena *arena)
{
    struct huffman_code *dc[NUM_HUFF_TBLS] = {0};
    const struct huffman_steps *ac[NUM_HUFF_TBLS] = {0};
    struct block_coding *coding = scan->blocks;
    for (int i = 0; i < info->comps_in_scan; i++) {
        const jpeg_component_info *component = info->cur_comp_info[i];
        int d = component->dc_tbl_no, a = component->ac_tbl_no;
        if (!dc[d])
            huffman_build_code(dc[d] = arena_alloc(arena, sizeof **dc), info->dc_huff_tbl_ptrs[d]);
        if (!ac[a])
            ac[a] = huffman_steps_for(info->ac_huff_tbl_ptrs[a], arena);
        for (int block = 0; block < component->MCU_blocks; block++)
            *coding++ = (struct block_coding){.dc = dc[d],
                                              .ac = ac[a],
                                              .component = (size_t)component->component_index,
                                              .row = (size_t)(block / component->MCU_width),
                                              .column = (size_t)(block % component->MCU_width)};
    }
}

static bool is_one_huffman_scan(j_decompress_ptr info)
{
    return !info->arith_code && !jpeg_has_multiple_scans(info);
}

static struct mark_grid plan_marks(j_decompress_ptr info)
{
    size_t size = info->src->bytes_in_buffer;
    bool is_grey = info->num_components == 1;
    size_t rows = howmany(info->image_height, (size_t)(is_grey ? 1 : info->max_v_samp_factor) * DCTSIZE);
    size_t columns = howmany(info->image_width, (size_t)(is_grey ? 1 : info->max_h_samp_factor) * DCTSIZE);
    if (!is_one_huffman_scan(info) || size < MAX(LEAST_INDEXED_BYTES, rows * BYTES_FOR_A_MARK / 4) ||
        size > MOST_INDEXED_BYTES)
        return (struct mark_grid){0};
    size_t spacing = howmany(columns, howmany(size, rows * BYTES_FOR_A_MARK));
    return (struct mark_grid){.rows = rows, .per_row = howmany(columns, spacing), .spacing = spacing};
}

size_t jpeg_scan_index_size(j_decompress_ptr info)
{
    struct mark_grid grid = plan_marks(info);
    return grid.rows * grid.per_row * sizeof(struct stream_mark);
}

struct jpeg_scan *jpeg_scan_open(j_decompress_ptr info, struct decode_index *index, struct arena *arena)
{
    const uint8_t *data = info->src->next_input_byte;
    size_t size = info->src->bytes_in_buffer, num_mcus = (size_t)info->MCUs_per_row * info->MCU_rows_in_scan;
    if (!is_one_huffman_scan(info))
        return NULL;

    struct jpeg_scan *scan = arena_zeroed(arena, 1, sizeof *scan);
    const uint8_t *marker = jpeg_unstuff(data, data + size, num_mcus, info->restart_interval,
                                         arena_alloc(arena, size + JPEG_SLACK_BYTES), &scan->data, arena);
    if (!marker || marker[1] != JPEG_EOI)
        return NULL;
    scan->columns = info->MCUs_per_row;
    scan->grid = plan_marks(info);
    scan->index = scan->grid.per_row ? index : NULL;
    build_tables(scan, info, arena);
    return scan;
}
