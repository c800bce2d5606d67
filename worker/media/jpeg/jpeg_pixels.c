#include "worker/media/jpeg/jpeg_pixels.h"

#include "worker/media/jpeg/jpeg_kernels.h"

/* A component's samples, from the left edge of the first MCU on. */
struct sample_rows {
    const UINT16 *quantizers;
    size_t side;       /* of the square that a block gives */
    size_t wide, tall; /* the pixels that a sample covers */
    bool is_smooth;    /* they are blended with their neighbours, and not just repeated */
    size_t height;     /* of the whole image */
    size_t width;      /* of the whole image, until it is cut to the MCUs */
    struct plane ring; /* two rows of MCUs, since upsampling looks up and down */
    uint16_t *sums;    /* for `widen` */
    uint8_t *upsampled;
};

struct jpeg_pixels {
    const struct jpeg_kernels *kernels;
    J_COLOR_SPACE colours;
    int num_components;
    struct sample_rows components[MAX_COMPS_IN_SCAN];
    struct box box, mcus;
    size_t mcu_height, mcu_width; /* in pixels */
    size_t next_row;
    struct plane to;
    struct band_sink *sink; /* if `to` is its band */
};

static size_t block_side(j_decompress_ptr info)
{
    return DCTSIZE * info->scale_num / info->scale_denom;
}

static size_t mcu_side(j_decompress_ptr info, int most_sampling)
{
    return block_side(info) * (size_t)(info->num_components == 1 ? 1 : most_sampling);
}

static struct sample_rows measure(const struct jpeg_pixels *pixels, j_decompress_ptr info,
                                  const jpeg_component_info *stored)
{
    size_t across = (size_t)stored->MCU_width, down = (size_t)stored->MCU_height;
    struct sample_rows rows = {.quantizers = stored->quant_table->quantval, .side = block_side(info)};
    /* In a reduced image, chroma is reduced less, as far as that saves upsampling it. */
    while (rows.side < DCTSIZE && pixels->mcu_width % (2 * rows.side * across) == 0 &&
           pixels->mcu_height % (2 * rows.side * down) == 0)
        rows.side *= 2;
    rows.wide = pixels->mcu_width / (rows.side * across);
    rows.tall = pixels->mcu_height / (rows.side * down);
    rows.height = howmany(info->output_height, rows.tall);
    rows.width = howmany(info->output_width, rows.wide);
    rows.is_smooth =
        block_side(info) > 1 && MAX(rows.wide, rows.tall) == 2 && (rows.wide == 1 || rows.width > 2);
    return rows;
}

static size_t margin_for(int most_sampling)
{
    return most_sampling > 1 ? 2 * (size_t)most_sampling : 0;
}

/* Upsampling looks a little beyond the box. These margins are wider than it needs, but they are permanent:
 * the MCUs that are read decide whether a damaged file is noticed, and so which samples an epoch skips. */
static struct box find_mcus(const struct jpeg_pixels *pixels, j_decompress_ptr info, bool is_progressive)
{
    size_t across = margin_for(info->max_h_samp_factor);
    size_t down = is_progressive ? margin_for(info->max_v_samp_factor) : 0;
    for (int i = 0; i < pixels->num_components; i++)
        if (pixels->components[i].is_smooth && pixels->components[i].tall == 2)
            down = MAX(down, (size_t)info->max_v_samp_factor);
    struct box box = pixels->box, mcus = {.top = (box.top - MIN(box.top, down)) / pixels->mcu_height,
                                          .left = (box.left - MIN(box.left, across)) / pixels->mcu_width};
    mcus.height =
        howmany(MIN(box.top + box.height + down, info->output_height), pixels->mcu_height) - mcus.top;
    mcus.width =
        howmany(MIN(box.left + box.width + across, info->output_width), pixels->mcu_width) - mcus.left;
    return mcus;
}

static void make_room(const struct jpeg_pixels *pixels, struct sample_rows *rows, struct arena *arena)
{
    size_t mcu_samples = pixels->mcu_width / rows->wide, width = pixels->mcus.width * mcu_samples;
    rows->width = MIN(rows->width - pixels->mcus.left * mcu_samples, width);
    size_t room = roundup(width, GROUP_BLOCKS * rows->side) + JPEG_ROW_SLACK;
    struct plane ring = plane_new(arena, 2 * pixels->mcu_height / rows->tall, JPEG_ROW_SLACK + room, 1);
    rows->ring =
        plane_part(&ring, (struct box){.left = JPEG_ROW_SLACK, .height = ring.height, .width = room});
    rows->sums = arena_alloc(arena, (width + JPEG_ROW_SLACK) * sizeof *rows->sums);
    rows->upsampled = plane_new(arena, 1, width * rows->wide + JPEG_ROW_SLACK, 1).data;
}

struct jpeg_pixels *jpeg_pixels_begin(j_decompress_ptr info, bool is_progressive,
                                      const struct decode_request *request, const struct plane *to)
{
    unsigned bits = vector_widest();
    struct jpeg_pixels *pixels = arena_alloc(request->scratch, sizeof *pixels);
    *pixels = (struct jpeg_pixels){
        .kernels = VECTOR_VERSION(jpeg_kernels, bits),
        .colours = info->jpeg_color_space,
        .num_components = info->num_components,
        .box = request->box,
        .mcu_height = mcu_side(info, info->max_v_samp_factor),
        .mcu_width = mcu_side(info, info->max_h_samp_factor),
        .next_row = request->box.top,
        .to = *to,
        .sink = request->sink && to->data == request->sink->band.data ? request->sink : NULL};
    for (int i = 0; i < pixels->num_components; i++)
        pixels->components[i] = measure(pixels, info, &info->comp_info[i]);
    pixels->mcus = find_mcus(pixels, info, is_progressive);
    for (int i = 0; i < pixels->num_components; i++)
        make_room(pixels, &pixels->components[i], request->scratch);
    return pixels;
}

struct box jpeg_pixels_mcus(const struct jpeg_pixels *pixels)
{
    return pixels->mcus;
}

static uint8_t *ring_row(const struct sample_rows *rows, size_t y)
{
    return plane_row(&rows->ring, y % rows->ring.height);
}

/* Transforms one of the rows of MCUs in `blocks`, which is `mcu_row` of the image. */
static void add_samples(const struct jpeg_kernels *kernels, const struct sample_rows *rows,
                        const struct component_blocks *blocks, size_t row, size_t mcu_row)
{
    for (size_t i = 0; i < blocks->down; i++) {
        struct plane to = rows->ring;
        to.data = ring_row(rows, (mcu_row * blocks->down + i) * rows->side);
        to.height = rows->side;
        kernels->transform(jpeg_block_at(blocks, row * blocks->down + i, 0), blocks->groups, rows->quantizers,
                           &to);
        for (size_t y = 0; rows->is_smooth && y < to.height; y++) { /* an edge is its own neighbour */
            uint8_t *samples = plane_row(&to, y);
            samples[-1] = samples[0];
            samples[rows->width] = samples[rows->width - 1];
        }
    }
}

/* A sample for each pixel of row `y`. Biases alternate, so that rounding favours no direction. */
static const uint8_t *upsample(const struct jpeg_kernels *kernels, const struct sample_rows *rows, size_t y)
{
    const uint8_t *near = ring_row(rows, y / rows->tall), *far = near;
    uint8_t *to = rows->upsampled;
    size_t width = rows->width, wide = rows->wide;
    if (!rows->is_smooth) {
        if (wide == 1)
            return near;
        for (size_t i = 0; i < wide; i++)
            for (size_t x = 0; x < width; x++)
                to[x * wide + i] = near[x];
        return to;
    }
    if (rows->tall == 2)
        far = ring_row(rows, y % 2 ? MIN(y / 2 + 1, rows->height - 1) : MAX(y / 2, 1) - 1);
    if (wide == 2)
        kernels->widen(near, far, width, rows->tall == 2 ? (uint16_t[]){8, 7} : (uint16_t[]){4, 8},
                       rows->sums, to);
    else
        for (size_t x = 0; x < width; x++)
            to[x] = (uint8_t)((3 * near[x] + far[x] + 1 + (int)(y % 2)) >> 2);
    return to;
}

/* They are stored inverted, as Adobe's programs write them and Pillow assumes. YCCK's first three give red,
 * green and blue, which inverts those back. Spreading from the end leaves room to do it in place. */
static void spread_inks(uint8_t *row, const uint8_t *blacks, size_t width, bool is_ycc)
{
    for (size_t x = width; x-- > 0;) {
        row[4 * x + 3] = (uint8_t)~blacks[x];
        for (size_t i = 3; i-- > 0;)
            row[4 * x + i] = is_ycc ? row[3 * x + i] : (uint8_t)~row[3 * x + i];
    }
}

static void write_row(const struct jpeg_pixels *pixels, size_t y)
{
    size_t indent = pixels->box.left - pixels->mcus.left * pixels->mcu_width;
    const uint8_t *samples[MAX_COMPS_IN_SCAN];
    for (int i = 0; i < MAX_COMPS_IN_SCAN; i++) /* grey stands for all three colours */
        samples[i] = i == 0 || i < pixels->num_components
                         ? upsample(pixels->kernels, &pixels->components[i], y) + indent
                         : samples[0];
    size_t in_band = (y - pixels->box.top) % pixels->to.height;
    uint8_t *row = plane_row(&pixels->to, in_band);
    bool is_ycc = pixels->colours == JCS_YCbCr || pixels->colours == JCS_YCCK;
    if (pixels->to.pixel_size == 1)
        memcpy(row, samples[0], pixels->box.width);
    else if (pixels->sink)
        pixels->kernels->to_planes(samples, is_ycc, pixels->box.width, row);
    else
        pixels->kernels->to_rgb(samples, is_ycc, pixels->box.width, row);
    if (pixels->to.pixel_size == 4)
        spread_inks(row, samples[3], pixels->box.width, is_ycc);
    if (pixels->sink && (in_band + 1 == pixels->to.height || y + 1 == pixels->box.top + pixels->box.height))
        pixels->sink->take(pixels->sink);
}

void jpeg_pixels_add(struct jpeg_pixels *pixels, const struct jpeg_blocks *blocks)
{
    for (size_t row = 0; row < blocks->mcus.height; row++) {
        size_t mcu_row = blocks->mcus.top + row, end = pixels->box.top + pixels->box.height;
        for (int i = 0; i < pixels->num_components; i++)
            add_samples(pixels->kernels, &pixels->components[i], &blocks->components[i], row, mcu_row);
        /* The last row of pixels may need the next MCUs' first samples. */
        if (mcu_row + 1 < pixels->mcus.top + pixels->mcus.height)
            end = MIN(end, (mcu_row + 1) * pixels->mcu_height - 1);
        for (; pixels->next_row < end; pixels->next_row++)
            write_row(pixels, pixels->next_row);
    }
}
