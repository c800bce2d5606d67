/* WebP, through libwebp. Of an animation, the first frame is the image. */
#include <webp/decode.h>
#include <webp/demux.h>

#include "worker/media/image/codec.h"

static void close_container(WebPDemuxer **container)
{
    WebPDemuxDelete(*container);
}

static feedline_status open_container(const struct encoded_image *image, WebPDemuxer **container,
                                      feedline_error *error)
{
    WebPDemuxState state;
    *container = WebPDemuxPartial(&(WebPData){.bytes = image->data, .size = image->size}, &state);
    if (state == WEBP_DEMUX_PARSE_ERROR)
        return FAIL(error, FEEDLINE_BAD_RECORD, "damaged WebP: its chunks are not valid");
    if (!*container || state != WEBP_DEMUX_DONE)
        return FAIL(error, FEEDLINE_BAD_RECORD, "WebP data ends early");
    return FEEDLINE_OK;
}

static feedline_status read_header(struct encoded_image *image, feedline_error *error)
{
    AUTO(close_container) WebPDemuxer *container = NULL;
    TRY(open_container(image, &container, error));
    image->height = WebPDemuxGetI(container, WEBP_FF_CANVAS_HEIGHT);
    image->width = WebPDemuxGetI(container, WEBP_FF_CANVAS_WIDTH);
    bool has_alpha = image->unchanged && WebPDemuxGetI(container, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG;
    image->format = pixel_format_of(COLOUR_RGB, has_alpha ? 4 : 3, 8);
    AUTO(WebPDemuxReleaseChunkIterator) WebPChunkIterator exif = {0};
    if (WebPDemuxGetChunk(container, "EXIF", 1, &exif)) {
        image->exif = exif.chunk.bytes;
        image->exif_size = exif.chunk.size;
    }
    return FEEDLINE_OK;
}

static feedline_status decode(const struct encoded_image *image, const struct decode_request *request,
                              struct stored_pixels *pixels, feedline_error *error)
{
    AUTO(close_container) WebPDemuxer *container = NULL;
    TRY(open_container(image, &container, error));
    AUTO(WebPDemuxReleaseIterator) WebPIterator frame = {0};
    if (!WebPDemuxGetFrame(container, 1, &frame))
        return FAIL(error, FEEDLINE_BAD_RECORD, "damaged WebP: it holds no image");

    /* Opening the container checked that the frame lies within the canvas. */
    struct plane canvas = decode_target(image, request, image->height, image->width, image->format.channels);
    struct plane part = plane_part(&canvas, (struct box){.top = (size_t)frame.y_offset,
                                                         .left = (size_t)frame.x_offset,
                                                         .height = (size_t)frame.height,
                                                         .width = (size_t)frame.width});
    if (part.height < canvas.height || part.width < canvas.width)
        memset(canvas.data, 0, canvas.height * canvas.stride);
    if (!(canvas.pixel_size == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto)(
            frame.fragment.bytes, frame.fragment.size, part.data,
            (part.height - 1) * part.stride + plane_row_size(&part), (int)part.stride))
        return FAIL(error, FEEDLINE_BAD_RECORD, "damaged WebP: its pixels do not decode");
    pixels->plane = plane_part(&canvas, request->box);
    return FEEDLINE_OK;
}

const struct codec webp_codec = {
    .name = "WebP", .max_reduction = 1, .read_header = read_header, .decode = decode};
