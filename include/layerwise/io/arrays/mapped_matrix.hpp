#pragma once

#include <array>
#include <filesystem>

#include "layerwise/core/input.hpp"
#include "layerwise/io/arrays/idx.hpp"
#include "layerwise/io/arrays/image_layout.hpp"
#include "layerwise/io/arrays/npy.hpp"
#include "layerwise/io/input_file.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A memory-mapped matrix in the file's own number type. Layers read it by blocks, so it may be
/// larger than memory. The file must not be modified while it is mapped.
class MappedMatrix {
 public:
  explicit MappedMatrix(const std::filesystem::path& path, const ReadOptions& options = {}) {
    using namespace detail::io;
    add_path_context(path, [&] {
      const auto contents = map_file(InputFile(path));
      if (is_gzip(contents.bytes))
        throw_file_error({"is gzipped, so it cannot be mapped; unzip it first"});
      if (!is_idx(contents.bytes) && !contents.bytes.starts_with(npy_magic)) {
        throw_file_error({"cannot be mapped; allowed: .npy and IDX files"});
      }
      array_ = is_idx(contents.bytes) ? parse_idx(contents.bytes) : parse_npy(contents.bytes);
      converter<float>(array_.type);
      check_width(cols(), options);
      layout_ = image_layout(array_.shape, cols(), options);
      array_.chosen = layout_.order();
      mapping_ = contents.owner;
    });
  }

  Index rows() const { return array_.rows; }
  Index cols() const { return array_.cols; }
  std::array<Index, 2> shape() const { return {rows(), cols()}; }

  /// Returns the image shape, if the array's shape or an option gives one.
  const std::optional<ImageShape>& image() const { return layout_.image; }
  const detail::io::ImageLayout& layout() const { return layout_; }

  /// Whether `float` may lose digits of the stored numbers.
  bool needs_double() const { return array_.type.is_wide(); }

  /// The rows keep the mapping alive.
  template <Real T>
  Rows<T> as_rows() const {
    if (is_directly_usable_as<std::int64_t>('i')) {
      const auto* integers = reinterpret_cast<const std::int64_t*>(array_.data);
      return detail::strided_rows<T>(integers, rows(), cols(), array_.column_major ? 1 : cols(),
                                     array_.column_major ? rows() : 1, mapping_);
    }
    if constexpr (std::same_as<T, float>) {
      if (needs_double()) return layerwise::as_rows<float>(as_rows<double>());
    }
    if (is_directly_usable_as<T>('f') && !array_.column_major) {
      const auto* numbers = reinterpret_cast<const T*>(array_.data);
      return Rows<T>(Block<const T>{numbers, rows(), cols(), cols()}, mapping_);
    }
    return {rows(), cols(), [self = *this](Selection selection, Block<T> out) {
              detail::io::read_rows(self.array_, selection, out);
            }};
  }

 private:
  template <class Number>
  bool is_directly_usable_as(char kind) const {
    return array_.type.kind == kind && array_.type.size == sizeof(Number) &&
           !array_.type.big_endian && array_.chosen.empty() &&
           (!array_.column_major || array_.shape.size() <= 2) &&
           std::bit_cast<std::uintptr_t>(array_.data) % sizeof(Number) == 0;
  }

  detail::io::StoredArray array_;
  detail::io::ImageLayout layout_;
  std::shared_ptr<const void> mapping_;
};

/// Memory-maps an uncompressed .npy or IDX file. Throws FileError for any other.
inline MappedMatrix map_matrix(const std::filesystem::path& path, const ReadOptions& options = {}) {
  return MappedMatrix(path, options);
}

}  // namespace layerwise::inline LAYERWISE_ABI
