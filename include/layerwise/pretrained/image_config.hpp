#pragma once

#include <array>
#include <cmath>

#include "layerwise/io/directories/resizer.hpp"
#include "layerwise/pretrained/model_files.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// How a model's images are resized, cropped and normalised: by transformers'
// preprocessor_config.json, or by the section pretrained_cfg of timm's config.json.
class ImageConfig {
 public:
  io::ImageSize input_size;
  // On upsampled images, a vision transformer is sensitive even to the rounding errors.
  io::ResizeOptions resize{.rounds_samples = true};
  float scale = 1.0F / 255;
  std::array<float, 3> means{0, 0, 0};
  std::array<float, 3> deviations{1, 1, 1};
  std::string model_type;

  explicit ImageConfig(const ModelFiles& files) {
    bool is_timm = false;
    files.visit_optional_json("config.json", [&](const Json& config) {
      model_type = get_or(config, "model_type", get_or<std::string>(config, "architecture", ""));
      is_timm = config.contains("pretrained_cfg");
      if (is_timm) parse_timm(config.at("pretrained_cfg"));
    });
    if (is_timm) return;
    files.visit_json("preprocessor_config.json", [&](auto& config) { parse_transformers(config); });
  }

  // Changes the resolution to `size`, and keeps the cropped fraction.
  void set_input_size(io::ImageSize size) {
    const auto scale_side = [](Index side, Index to, Index from) {
      return divide_up(side * to, from);
    };
    resize.size = {scale_side(resize.size.height, size.height, input_size.height),
                   scale_side(resize.size.width, size.width, input_size.width)};
    resize.shorter_side = std::max(scale_side(resize.shorter_side, size.height, input_size.height),
                                   scale_side(resize.shorter_side, size.width, input_size.width));
    input_size = size;
  }

  static Index check_side(double side) {
    constexpr double max_side = 8192;
    if (side >= 1 && side <= max_side) return Index(side);
    throw_file_error({"has an image side of ", side, " pixels; allowed: 1 to ", max_side});
  }

 private:
  static io::ImageSize parse_size(const Json& size) {
    const auto parse_side = [&](const char* key) {
      return check_side((size.is_number() ? size : size.at(key)).get<double>());
    };
    return {parse_side("height"), parse_side("width")};
  }

  static io::ResizeFilter parse_filter(const std::string& name) {
    if (name == "bilinear") return io::ResizeFilter::triangle;
    if (name == "bicubic") return io::ResizeFilter::bicubic;
    if (name == "lanczos") return io::ResizeFilter::lanczos;
    throw_unsupported("resampling filter", name, "bilinear, bicubic, lanczos");
  }

  void parse_timm(const Json& config) {
    const Json& shape = config.at("input_size");
    input_size = {check_side(shape.at(1).get<double>()), check_side(shape.at(2).get<double>())};
    const double crop_fraction = get_or(config, "crop_pct", 0.875);
    const auto mode = get_or<std::string>(config, "crop_mode", "center");
    if (mode != "center" && mode != "squash")
      throw_unsupported("crop_mode", mode, "center, squash");
    resize.filter = parse_filter(config.at("interpolation").get<std::string>());
    resize.size = {check_side(double(input_size.height) / crop_fraction),
                   check_side(double(input_size.width) / crop_fraction)};
    resize.rounds_crop_offset = true;
    if (mode == "center") resize.shorter_side = std::max(resize.size.height, resize.size.width);
    config.at("mean").get_to(means);
    config.at("std").get_to(deviations);
    check_values();
  }

  void parse_transformers(const Json& config) {
    for (const char* option : {"do_pad", "do_flip_channel_order", "rescale_offset"}) {
      if (get_or(config, option, false)) throw_unsupported("option", option, "false");
    }
    const int filter_id = get_or(config, "resample", 2);  // Pillow's
    constexpr std::array filter_names{"nearest", "lanczos", "bilinear", "bicubic"};
    resize.filter =
        parse_filter(filter_id >= 0 && filter_id < 4 ? filter_names[filter_id] : text(filter_id));
    parse_geometry(config);
    scale = get_or(config, "do_rescale", true) ? get_or(config, "rescale_factor", scale) : 1;
    if (get_or(config, "do_normalize", true)) {
      config.at("image_mean").get_to(means);
      config.at("image_std").get_to(deviations);
    }
    check_values();
  }

  void parse_geometry(const Json& config) {
    constexpr Index min_uncropped_side = 384;  // of ConvNextImageProcessor, which ResNets use
    const auto type = get_or(config, "image_processor_type",
                             get_or<std::string>(config, "feature_extractor_type", ""));
    const bool crops = get_or(config, "do_center_crop", false);
    if (!get_or(config, "do_resize", true)) throw_unsupported("option", "do_resize=false", "true");
    const Json& size = config.at("size");
    const bool has_shorter_side = size.contains("shortest_edge");
    input_size = resize.size = parse_size(has_shorter_side ? size.at("shortest_edge") : size);
    if (type.starts_with("ConvNext")) {
      if (input_size.height >= min_uncropped_side) return;
      resize.shorter_side =
          check_side(double(input_size.height) / get_or(config, "crop_pct", 0.875));
      return;
    }
    if (has_shorter_side && !crops) {
      throw_unsupported("option", "shortest_edge without do_center_crop", "a fixed input size");
    }
    const bool is_clip = type.starts_with("CLIP") || type.starts_with("Bit");
    if (has_shorter_side || (size.is_number() && is_clip)) resize.shorter_side = input_size.height;
    if (crops) input_size = parse_size(config.at("crop_size"));
  }

  void check_values() const {
    const Index side = resize.shorter_side;
    const auto resized = side > 0 ? io::ImageSize{side, side} : resize.size;
    if (input_size.height > resized.height || input_size.width > resized.width) {
      throw_file_error({"crops ", input_size.width, " x ", input_size.height, " pixels from ",
                        resized.width, " x ", resized.height, "; padding is not supported"});
    }
    if (std::ranges::min(deviations) <= 0) throw_file_error({"has a standard deviation of 0"});
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
