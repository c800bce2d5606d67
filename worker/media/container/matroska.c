#include "worker/media/container/matroska.h"

#include "worker/media/byte_order.h"

enum {
    ID_SEGMENT = 0x18538067,
    ID_TRACKS = 0x1654AE6B,
    ID_CLUSTER = 0x1F43B675,
    ID_TRACK_ENTRY = 0xAE,
    ID_VIDEO = 0xE0,
    ID_PROJECTION = 0x7670,
    ID_POSE_YAW = 0x7673,
    ID_POSE_ROLL = 0x7675,
};

struct ebml_element {
    uint64_t id;         /* 0 if what stands there is no element */
    uint64_t start, end; /* of its content, which is taken as empty if its size is unknown */
};

/* A number whose leading zeros tell its length. That marker is left in. Bytes past the end are read as 255.
 */
static uint64_t read_number(struct media_file *file, uint64_t *at, int *length)
{
    uint8_t bytes[8];
    memset(bytes, 0xFF, sizeof bytes);
    media_file_read_at(file, *at, sizeof bytes, bytes);
    *length = bytes[0] ? __builtin_clz(bytes[0]) - 23 : 0;
    *at += (uint64_t)*length;
    return big_endian(bytes, (size_t)*length);
}

static struct ebml_element element_at(struct media_file *file, uint64_t at)
{
    int length;
    uint64_t id = read_number(file, &at, &length), size = read_number(file, &at, &length);
    uint64_t unknown = ((uint64_t)1 << 7 * length) - 1;
    size &= unknown;
    return (struct ebml_element){
        .id = length ? id : 0, .start = at, .end = at + (size == unknown ? 0 : size)};
}

/* A live recording leaves the sizes of its segment and clusters unknown, and then their contents are walked.
 */
uint64_t matroska_size(struct media_file *file)
{
    uint64_t at = 0;
    while (at < file->size) {
        struct ebml_element element = element_at(file, at);
        if (!element.id)
            break;
        at = element.end;
        if (element.id == ID_SEGMENT && element.end > element.start)
            break;
    }
    return at;
}

static double read_float(struct media_file *file, const struct ebml_element *element)
{
    uint8_t bytes[sizeof(double)] = {0};
    media_file_read_at(file, element->start, sizeof bytes, bytes);
    union {
        uint64_t bits;
        double value;
    } wide = {.bits = big_endian(bytes, sizeof wide)};
    union {
        uint32_t bits;
        float value;
    } narrow = {.bits = (uint32_t)big_endian(bytes, sizeof narrow)};
    uint64_t size = element->end - element->start;
    return size == sizeof wide ? wide.value : size == sizeof narrow ? narrow.value : 0;
}

struct matroska_pose matroska_pose(struct media_file *file, size_t track)
{
    struct matroska_pose pose = {0};
    size_t videos = 0;
    for (uint64_t at = 0; at < file->size;) {
        struct ebml_element element = element_at(file, at);
        if (!element.id || element.id == ID_CLUSTER)
            break;
        if (element.id == ID_POSE_YAW)
            pose.yaw = read_float(file, &element);
        if (element.id == ID_POSE_ROLL)
            pose.roll = read_float(file, &element);
        bool enters = element.id == ID_SEGMENT || element.id == ID_TRACKS || element.id == ID_TRACK_ENTRY ||
                      element.id == ID_PROJECTION || (element.id == ID_VIDEO && videos++ == track);
        at = enters ? element.start : element.end;
    }
    return pose;
}
