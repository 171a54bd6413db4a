#pragma once

#include <webp/demux.h>

#include <memory>
#include <string_view>

#include "layerwise/io/directories/image.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads a WebP file's header into an Image, and its first frame on request.
class WebpDecoder {
 public:
  WebpDecoder(std::string_view bytes, Image& image)
      : data_{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, image_(&image) {
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> demuxer(WebPDemux(&data_),
                                                                       WebPDemuxDelete);
    if (!demuxer) throw_decoding_error();
    image.set_header(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT),
                     WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH), 3);
    WebPChunkIterator exif{};
    if (WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &exif) == 0) return;
    image.orientation = parse_exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }

  void decode(ImageSize /*target*/) {
    // The animation decoder also reads still images. Its default output is RGBA.
    const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
        WebPAnimDecoderNew(&data_, nullptr), WebPAnimDecoderDelete);
    std::uint8_t* frame = nullptr;
    int timestamp = 0;
    if (WebPAnimDecoderGetNext(decoder.get(), &frame, &timestamp) == 0) throw_decoding_error();
    std::copy_n(frame, 4 * image_->size.height * image_->size.width, image_->allocate_samples(4));
    composite_alpha(*image_);
  }

 private:
  [[noreturn]] static void throw_decoding_error() {
    throw_file_error({"cannot be decoded as WebP: its data is truncated or corrupt"});
  }

  WebPData data_;
  Image* image_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
