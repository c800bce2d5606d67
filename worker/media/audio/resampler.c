#include "worker/media/audio/resampler.h"

#include "common/base/thread.h"
#include "worker/media/portable_math.h"

enum {
    RADIUS = 72,          /* of the filter, in samples of the lower rate */
    STEPS = 512,          /* in its table, for each such sample */
    STRETCHES = 16,       /* of the sound, that are filtered side by side */
    LEAST_STRETCH = 4096, /* inputs; neighbouring stretches overlap by a filter's width */
    TOGETHER = 8,         /* neighbouring outputs, which share each input that is loaded */
    MOST_KEPT_WEIGHTS = 1 << 22,
    MOST_SHARED = 16,              /* pairs of rates */
    MOST_SHARED_WEIGHTS = 1 << 18, /* of each: enough for the usual rates */
};

#define CUTOFF 0.955
#define KAISER_BETA 10.2

/* One sample of each stretch. The stretches are whole periods apart, so that all take the same weights. */
struct stretch_samples {
    _Alignas(64) float of[STRETCHES];
};

/* One side of the filter, ending in zeros. */
static float curve[RADIUS * STEPS + 2];

static double bessel_i0(double x)
{
    double sum = 1;
    for (int k = 28; k > 0; k--)
        sum = 1 + sum * (x * x / (4 * k * k));
    return sum;
}

static void draw_curve(void)
{
    double peak = bessel_i0(KAISER_BETA);
    curve[0] = (float)CUTOFF;
    for (int i = 1; i < RADIUS * STEPS; i++) {
        double x = (double)i / STEPS, window = bessel_i0(KAISER_BETA * sqrt(1 - x * x / (RADIUS * RADIUS)));
        curve[i] = (float)(portable_sinpi(CUTOFF * x) / (M_PI * x) * window / peak);
    }
}

/* `phase` is how far the output lies past an input, in `outputs`-ths of the gap to the next. */
static void fill_row(const struct resampler *resampler, int64_t phase, float *row)
{
    double scale = fmin((double)resampler->outputs / (double)resampler->inputs, 1);
    int64_t before = resampler->taps / 2 - 1;
    double centre = (double)before + (double)phase / (double)resampler->outputs;
    for (int64_t tap = 0; tap < resampler->taps; tap++) {
        double place = MIN(fabs((double)tap - centre) * (scale * STEPS), RADIUS * STEPS);
        int at = (int)place;
        row[tap] = (float)(scale * (curve[at] + (place - at) * (curve[at + 1] - curve[at])));
    }
}

static float *row_at(const struct resampler *resampler, int64_t number)
{
    return resampler->rows + resampler->gap + number * (resampler->taps + resampler->gap);
}

static void make_rows(struct resampler *resampler)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_curve);
    int64_t num_rows = resampler->has_every_row ? resampler->outputs : TOGETHER;
    resampler->rows =
        xcalloc((size_t)(num_rows * (resampler->gap + resampler->taps) + resampler->gap), sizeof(float));
    for (int64_t phase = 0; resampler->has_every_row && phase < num_rows; phase++)
        fill_row(resampler, phase, row_at(resampler, phase));
}

/* A dataset has few rates, and making the rows costs more than filtering a short sound does. */
static void share_rows(struct resampler *resampler)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct resampler shared[MOST_SHARED];
    LOCK(&lock);
    for (struct resampler *known = shared; known < shared + MOST_SHARED; known++) {
        if (!known->rows) {
            *known = *resampler;
            known->is_shared = true;
            make_rows(known);
        }
        if (known->inputs == resampler->inputs && known->outputs == resampler->outputs) {
            *resampler = *known;
            return;
        }
    }
}

struct resampler resampler_create(int64_t from_rate, int64_t to_rate)
{
    int64_t divisor = to_rate;
    for (int64_t other = from_rate, rest; other; divisor = other, other = rest)
        rest = divisor % other;
    struct resampler resampler = {.inputs = from_rate / divisor, .outputs = to_rate / divisor, .taps = 1};
    if (from_rate == to_rate)
        return resampler;

    resampler.taps = 2 * howmany(RADIUS * MAX(from_rate, to_rate), to_rate);
    resampler.gap = howmany((TOGETHER - 1) * from_rate, to_rate);
    resampler.has_every_row = resampler.outputs * resampler.taps <= MOST_KEPT_WEIGHTS;
    if (resampler.outputs * resampler.taps <= MOST_SHARED_WEIGHTS)
        share_rows(&resampler);
    if (!resampler.is_shared)
        make_rows(&resampler);
    return resampler;
}

void resampler_free(struct resampler *resampler)
{
    if (!resampler->is_shared)
        free(resampler->rows);
}

int64_t resampler_length(const struct resampler *resampler, int64_t length)
{
    return howmany(length * resampler->outputs, resampler->inputs);
}

int64_t resampler_first_input(const struct resampler *resampler, int64_t output)
{
    return output * resampler->inputs / resampler->outputs - (resampler->taps - 1) / 2;
}

int64_t resampler_best_count(const struct resampler *resampler)
{
    return STRETCHES * resampler->outputs * howmany(MAX(LEAST_STRETCH, resampler->taps), resampler->inputs);
}

typedef void filter_function(const float *const rows[TOGETHER], const struct stretch_samples *inputs,
                             int64_t count, struct stretch_samples outputs[TOGETHER]);

/* Each sum adds its products in their order, whatever the width of the vectors. */
/* clang-format off */
#define DEFINE_FILTER(name, width, attributes)                                                    \
    attributes static void name(const float *const rows[TOGETHER],                                \
                                const struct stretch_samples *inputs, int64_t count,              \
                                struct stretch_samples outputs[TOGETHER])                         \
    {                                                                                             \
        typedef float vector __attribute__((vector_size((width) * sizeof(float))));               \
        for (int lane = 0; lane < STRETCHES; lane += (width)) {                                   \
            vector sums[TOGETHER] = {0};                                                          \
            for (int64_t tap = 0; tap < count; tap++) {                                           \
                _Pragma("GCC unroll 8")                                                           \
                for (int i = 0; i < TOGETHER; i++)                                                \
                    sums[i] += *(const vector *)&inputs[tap].of[lane] * rows[i][tap];             \
            }                                                                                     \
            _Pragma("GCC unroll 8")                                                               \
            for (int i = 0; i < TOGETHER; i++)                                                    \
                *(vector *)&outputs[i].of[lane] = sums[i];                                        \
        }                                                                                         \
    }
/* clang-format on */

DEFINE_FILTER(filter_portable, 4, )
#ifdef __x86_64__
DEFINE_FILTER(filter_avx2, 8, __attribute__((target("avx2"))))
DEFINE_FILTER(filter_avx512, 16, __attribute__((target("avx512f"))))
#endif

static filter_function *fastest_filter(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return filter_avx512;
    if (__builtin_cpu_supports("avx2"))
        return filter_avx2;
#endif
    return filter_portable;
}

/* Makes TOGETHER outputs of each stretch, from number `first` on. `inputs` begin with the first one's first,
 * so the others' rows begin among the zeros before them. */
static void filter(const struct resampler *resampler, int64_t first, const struct stretch_samples *inputs,
                   struct stretch_samples *outputs)
{
    const float *rows[TOGETHER];
    int64_t phase = first * resampler->inputs % resampler->outputs, delay = 0;
    int64_t whole_step = resampler->inputs / resampler->outputs;
    int64_t phase_step = resampler->inputs % resampler->outputs;
    for (int i = 0; i < TOGETHER; i++) {
        float *row = row_at(resampler, resampler->has_every_row ? phase : i);
        if (!resampler->has_every_row)
            fill_row(resampler, phase, row);
        rows[i] = row - delay;
        phase += phase_step;
        bool carries = phase >= resampler->outputs;
        phase -= carries ? resampler->outputs : 0;
        delay += whole_step + carries;
    }
    fastest_filter()(rows, inputs, resampler->taps + resampler->gap, outputs);
}

/* Stretches start `distance` apart. Zeros follow the `available` inputs. */
static void interleave(const float *input, int64_t available, int64_t distance, int64_t count,
                       struct stretch_samples *into)
{
    for (int64_t i = 0; i < count; i++) {
        if ((STRETCHES - 1) * distance + i < available) {
#pragma GCC unroll 16
            for (int lane = 0; lane < STRETCHES; lane++)
                into[i].of[lane] = input[lane * distance + i];
        } else {
            for (int lane = 0; lane < STRETCHES; lane++)
                into[i].of[lane] = lane * distance + i < available ? input[lane * distance + i] : 0;
        }
    }
}

void resampler_run(const struct resampler *resampler, const float *input, int64_t first, int64_t count,
                   float *into, size_t stride)
{
    if (!resampler->rows) {
        for (int64_t i = 0; i < count; i++)
            into[(size_t)i * stride] = input[i];
        return;
    }
    int64_t periods = howmany(count, STRETCHES * resampler->outputs);
    int64_t length = MIN(periods * resampler->outputs, count);
    int64_t origin = resampler_first_input(resampler, first);
    int64_t available = resampler_first_input(resampler, first + count - 1) - origin + resampler->taps;
    int64_t needed =
        resampler_first_input(resampler, first + length - 1) - origin + resampler->taps + resampler->gap;
    AUTO(free_pointer) char *memory = xmalloc((size_t)(needed + 1) * sizeof(struct stretch_samples));
    struct stretch_samples *inputs = (void *)(memory + -(uintptr_t)memory % sizeof *inputs);
    struct stretch_samples outputs[TOGETHER];
    interleave(input, available, periods * resampler->inputs, needed, inputs);

    for (int64_t done = 0; done < length; done += TOGETHER) {
        filter(resampler, first + done, inputs + (resampler_first_input(resampler, first + done) - origin),
               outputs);
        for (int64_t lane = 0, at = done; at < count && lane < STRETCHES; lane++, at += length)
            for (int64_t i = 0; i < MIN(MIN(length - done, count - at), TOGETHER); i++)
                into[(size_t)(at + i) * stride] = outputs[i].of[lane];
    }
}
