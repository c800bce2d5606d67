/* Stands in for libFuzzer: runs each file in a folder, every prefix of it, and every one-bit change. */
#include <glob.h>
#include <unistd.h>

#include "common/memory.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_INPUT = 4096 };

/* On the heap and of the exact size, so that the sanitizers see any overrun. */
static void run_copy(const uint8_t *bytes, size_t size)
{
    AUTO(free_pointer) uint8_t *copy = xmemdup(bytes, size);
    LLVMFuzzerTestOneInput(copy, size);
}

static void replay(const char *path)
{
    uint8_t bytes[LARGEST_INPUT];
    FILE *file = fopen(path, "rbe");
    REQUIRE(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    REQUIRE(feof(file));
    fclose(file);

    for (size_t length = 0; length <= size; length++)
        run_copy(bytes, length);
    for (size_t bit = 0; bit < size * 8; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        run_copy(bytes, size);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && chdir(argv[1]) == 0);
    glob_t inputs;
    REQUIRE(glob("*", 0, NULL, &inputs) == 0);
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        fprintf(stderr, "%s\n", inputs.gl_pathv[i]);
        replay(inputs.gl_pathv[i]);
    }
    globfree(&inputs);
    return 0;
}
