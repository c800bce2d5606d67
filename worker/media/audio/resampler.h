/* Changes a sound's rate with a windowed sinc. It keeps 91% of the band that both rates can hold, and damps
 * by 100 dB all that would alias. Each output depends only on the inputs around it, with the same bits on
 * every CPU, so a part of a sound is exactly that part of the whole. One thread at a time may use a
 * resampler.
 *
 * Output 0 is at the time of input 0. */
#pragma once

#include "common/base/memory.h"

struct resampler {
    int64_t inputs, outputs; /* in the shortest period that has a whole number of both */
    int64_t taps;
    float *rows; /* of `taps` weights, with `gap` zeros on either side */
    int64_t gap;
    bool has_every_row; /* one for each output of a period; or else they are made as they are needed */
    bool is_shared;     /* the rows last as long as the process */
};

/* With equal rates it copies. */
struct resampler resampler_create(int64_t from_rate, int64_t to_rate);
void resampler_free(struct resampler *resampler);

/* How many outputs a sound of `length` inputs has. */
int64_t resampler_length(const struct resampler *resampler, int64_t length);

/* The first of the `taps` inputs that make this output. It may be negative. */
int64_t resampler_first_input(const struct resampler *resampler, int64_t output);

/* How many outputs to ask for at a time. */
int64_t resampler_best_count(const struct resampler *resampler);

/* Writes `count` outputs from number `first` on, `stride` apart. `input` begins with the first one's first.
 */
void resampler_run(const struct resampler *resampler, const float *input, int64_t first, int64_t count,
                   float *into, size_t stride);
