#include <criterion/criterion.h>
#include <math.h>

#include "worker/ops/image/random_box.h"

TestSuite(random_box, .timeout = 120);

static const struct interval usual_scale = {0.08, 1}, usual_ratio = {3.0 / 4, 4.0 / 3};

static void assert_box(struct box box, struct box expected)
{
    cr_assert(memcmp(&box, &expected, sizeof box) == 0, "it is {%zu, %zu, %zu, %zu}", box.top, box.left,
              box.height, box.width);
}

Test(random_box, draws_the_same_boxes_in_every_release)
{
    uint64_t digest = 0;
    for (uint64_t seed = 0; seed < 10000; seed++) {
        struct box box =
            random_box(&(struct random){seed}, 1 + seed % 997, 1 + seed % 1009, usual_scale, usual_ratio);
        digest = random_derive(digest, box.top << 48 | box.left << 32 | box.height << 16 | box.width);
    }
    cr_assert_eq(digest, 0x75A5862DA132E74FU, "the digest is %#llx", (unsigned long long)digest);
}

Test(random_box, has_a_uniform_area_and_a_log_uniform_ratio)
{
    enum { DRAWS = 40000, BINS = 8, SIDE = 100000 };
    int areas[BINS] = {0}, ratios[BINS] = {0};
    struct random random = {1};
    for (int i = 0; i < DRAWS; i++) {
        /* Every draw fits, so none is thrown away. */
        struct box box =
            random_box(&random, SIDE, SIDE, (struct interval){0.1, 0.2}, (struct interval){0.25, 4});
        double area = (double)(box.height * box.width) / SIDE / SIDE;
        areas[MIN((int)((area - 0.1) / 0.1 * BINS), BINS - 1)]++;
        ratios[MIN((int)((log2((double)box.width / (double)box.height) + 2) / 4 * BINS), BINS - 1)]++;
    }
    for (int bin = 0; bin < BINS; bin++) {
        cr_assert_float_eq(areas[bin], (double)DRAWS / BINS, 250);
        cr_assert_float_eq(ratios[bin], (double)DRAWS / BINS, 250);
    }
}

Test(random_box, falls_back_to_the_middle)
{
    struct random random = {1};
    struct interval too_large = {2, 3};
    assert_box(random_box(&random, 30, 1000, too_large, usual_ratio), (struct box){0, 480, 30, 40});
    assert_box(random_box(&random, 1000, 30, too_large, usual_ratio), (struct box){480, 0, 40, 30});
    assert_box(random_box(&random, 90, 100, too_large, usual_ratio), (struct box){0, 0, 90, 100});
}

Test(random_box, is_never_empty_or_outside_the_image)
{
    const struct interval scales[] = {usual_scale, {0, 0}, {0, 1e300}};
    const struct interval ratios[] = {usual_ratio, {1e-300, 1e300}, {1e-320, 1e-320}, {50, 60}};
    struct random random = {2};
    for (size_t i = 0; i < 6000; i++) {
        size_t height = 1 + random_below(&random, 12), width = 1 + random_below(&random, 12);
        struct box box = random_box(&random, height, width, scales[i % 3], ratios[i % 4]);
        cr_assert(box.height && box.width && box.top + box.height <= height && box.left + box.width <= width);
    }
}
