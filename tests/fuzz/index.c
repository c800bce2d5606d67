/* An input is a byte that picks a source and a file, then what a peer gives as that file's index. The worker
 * stores that as it would in its cache, loads it, and reads records by it. */
#include "tests/fuzz/engine.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 0)
        run_source(data[0], FILES_FOLDER, &(struct blob){data + 1, size - 1});
    return 0;
}
