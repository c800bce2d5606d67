#include "worker/ops/image/random_box.h"

#include <math.h>

enum { ATTEMPTS = 10, EXPONENT_BITS = 24 };

/* least * (most / least) ^ u, for a uniform u. Each bit of u stands for one more square root, and sqrt,
 * unlike exp and log, gives the same bits in every libm. */
static double draw_log_uniform(struct random *random, struct interval interval)
{
    uint64_t bits = random_next(random);
    double value = interval.least, root = sqrt(interval.most) / sqrt(interval.least);
    for (int i = 0; i < EXPONENT_BITS; i++, bits <<= 1) {
        const double factors[] = {1, root};
        value *= factors[bits >> 63];
        root = sqrt(root);
    }
    return value;
}

static struct box central_box(size_t height, size_t width, struct interval ratio)
{
    struct box box = {.height = height, .width = width};
    double actual = (double)width / (double)height;
    if (actual < ratio.least)
        box.height = (size_t)fmax(rint((double)width / ratio.least), 1);
    else if (actual > ratio.most)
        box.width = (size_t)fmax(rint((double)height * ratio.most), 1);
    box.top = (height - box.height) / 2;
    box.left = (width - box.width) / 2;
    return box;
}

struct box random_box(struct random *random, size_t height, size_t width, struct interval scale,
                      struct interval ratio)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area =
            (double)(height * width) * (scale.least + (scale.most - scale.least) * random_unit(random));
        double aspect = draw_log_uniform(random, ratio);
        double rows = rint(sqrt(area / aspect)), columns = rint(sqrt(area * aspect));
        if (rows >= 1 && rows <= (double)height && columns >= 1 && columns <= (double)width) {
            struct box box = {.height = (size_t)rows, .width = (size_t)columns};
            box.top = random_below(random, height - box.height + 1);
            box.left = random_below(random, width - box.width + 1);
            return box;
        }
    }
    return central_box(height, width, ratio);
}
