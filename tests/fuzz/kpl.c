#include "worker/sources/kinesis/kpl.h"
#include "tests/fuzz/fuzz.h"

static bool lies_within(struct blob part, const uint8_t *data, size_t size)
{
    const uint8_t *start = part.data;
    return start >= data && part.size <= size && start <= data + (size - part.size);
}

static void require_sound_records(const kinesis_record_vec *records, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < records->count; i++) {
        const struct kinesis_record *record = &records->items[i];
        struct blob key = record->partition_key;
        REQUIRE(record->position.records == i + 1 && text_equal(record->position.sequence, "7"));
        REQUIRE(lies_within(record->data, data, size) && lies_within(key, data, size));
        REQUIRE(text_valid_utf8(key.data, key.size) == key.size);
    }
}

/* A fuzzer would not get past the checksum, so the input is also taken as what lies inside it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!data)
        return 0;
    AUTO(vec_cleanup) kinesis_record_vec whole = {0}, inner = {0};
    kpl_unpack(&(struct kinesis_record){{"7", 1}, {data, size}, {data, 0}}, &whole);
    require_sound_records(&whole, data, size);
    REQUIRE(kpl_parse((struct blob){data, size}, "7", &inner) || !inner.count);
    require_sound_records(&inner, data, size);
    return 0;
}
