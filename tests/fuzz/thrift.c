/* The input is a Parquet footer. Each part that is found is also tried as a struct and as a list. */
#include "worker/formats/parquet/thrift.h"
#include "tests/fuzz/fuzz.h"

static void explore(const uint8_t *data, size_t size, size_t at, bool is_list, int depth)
{
    AUTO(vec_cleanup) thrift_part_vec parts = {0};
    if (!(is_list ? thrift_find_items : thrift_find_fields)(data, size, at, &parts))
        return;
    VEC_EACH (part, &parts) {
        REQUIRE(at < part->start || (is_list && at == part->start));
        REQUIRE(part->start <= part->end && part->end <= size);
        at = part->end;
        if (depth)
            explore(data, part->end, part->start, !is_list, depth - 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    explore(data, size, 0, false, 3);
    return 0;
}
