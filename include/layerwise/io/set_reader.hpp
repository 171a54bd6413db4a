#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "layerwise/io/arrays/mapped_matrix.hpp"
#include "layerwise/io/detect.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// Reads several files, and checks that their columns are consistent.
class SetReader {
 public:
  explicit SetReader(ReadOptions options)
      : options_(std::move(options)), names_were_given_(!options_.column_names.empty()) {}

  template <Real T>
  BasicData<T> read(const Path& path) {
    TableBuilder<T> builder;
    return read(builder, path, nullptr);
  }

  template <Real T>
  BasicData<T> read(TableBuilder<T>& builder, const Path& path, const Contents* opened) {
    read_file_into(builder, path, opened);
    auto data = std::move(builder).features();
    options_.exact = options_.exact || data.exact();
    return data;
  }

  MappedMatrix map(const Path& path) {
    MappedMatrix matrix(path, options_);
    add(path, matrix.cols(), matrix.layout(), matrix.needs_double());
    return matrix;
  }

  /// Registers a file that was read by other means.
  void add(const Path& path, Index cols, const ImageLayout& layout, bool exact) {
    files_.push_back({path, cols, true, layout});
    options_.exact = options_.exact || exact;
  }

  bool exact() const { return options_.exact; }
  Index width() const { return widest().cols; }

  [[gnu::cold]] Columns finish() const {
    for (const auto& [name, paths] : lacking_) {
      if (names_were_given_ || std::ssize(paths) < tables_) continue;
      throw_file_error({paths[0].native(), ": has no column named ", excerpt(name)});
    }
    const File* image_file = nullptr;
    for (const File& file : files_) {
      if (file.width_is_known && file.cols != width()) {
        throw_file_error({file.path.native(), ": has ", file.cols, " columns, but ",
                          widest().path.native(), " has ", width()});
      }
      if (!file.layout.image) continue;
      if (image_file != nullptr && file.layout.image != image_file->layout.image) {
        throw_file_error({file.path.native(), ": holds images of ", *file.layout.image, ", but ",
                          image_file->path.native(), " holds ", *image_file->layout.image});
      }
      if (image_file == nullptr || file.layout.moves_channels()) image_file = &file;
    }
    if (image_file == nullptr) return {options_.column_names, {}, options_.exact};
    for (const File& file : files_) {
      if (file.layout.image || !image_file->layout.moves_channels()) continue;
      throw_file_error(
          {file.path.native(), ": its rows are flat, so they do not show where their channels ",
           "are, as those of ", image_file->path.native(), " do; set the option `image` to ",
           *image_file->layout.image, ", and say where they are with `channels_last`"});
    }
    return {options_.column_names, image_file->layout.image, options_.exact};
  }

 private:
  struct File {
    Path path;
    Index cols = 0;
    bool width_is_known = true;
    ImageLayout layout;
  };

  [[gnu::cold]] void read_file_into(Destination& out, const Path& path, const Contents* opened) {
    // A source often lacks the label column that the target has.
    out.may_lack_columns = true;
    try {
      read_into(out, path, options_, opened);
    } catch (const FileError& error) {
      if (out.lacked.empty()) throw;
      throw_file_error({error.what(), " (it has no column named ", excerpt(out.lacked[0]), ")"});
    }
    tables_ += Index(out.is_table);
    for (const auto& name : out.lacked) lacking_[name].push_back(path);
    if (options_.column_names.empty()) options_.column_names = out.column_names;
    files_.push_back({path, out.cols, out.width_is_known, out.layout});
  }

  const File& widest() const {
    return *std::max_element(files_.begin(), files_.end(),
                             [](const File& a, const File& b) { return a.cols < b.cols; });
  }

  ReadOptions options_;
  bool names_were_given_;
  std::vector<File> files_;
  Index tables_ = 0;
  std::map<std::string, std::vector<Path>> lacking_;
};

/// Throws FileError if `cols` exceeds `max_width`.
inline void check_max_width(const Path& path, Index cols) {
  if (cols <= max_width) return;
  throw_file_error({path.native(), ": has ", cols, " columns; allowed: at most ", max_width});
}

template <Real T>
BasicSparseMatrix<T> widened(const BasicSparseMatrix<T>& x, Index cols) {
  SparseBuilder<T> wider;
  for (Index r = 0; r < x.rows(); ++r) wider.add_row(x.row(r));
  return std::move(wider).finish(cols);
}

/// Whether a sample has 64-bit integers that `double` cannot represent, such as nanosecond
/// timestamps.
inline bool has_huge_integers(const StoredArray& array) {
  if (array.type.kind != 'i' || array.type.size != 8) return false;
  const auto shown = DoublePrecisionColumns::sample_of(array.rows);
  auto sample = empty_matrix<double>(std::ssize(shown), array.cols);
  read_rows(array, Selection(shown), block_of(sample));
  return std::any_of(sample.data(), sample.data() + sample.size(),
                     [](double x) { return std::abs(x) >= 0x1p53; });
}

inline bool is_worth_mapping(const Path& path) {
  constexpr std::size_t min_size = 1U << 28U;
  std::error_code absent;
  if (path.extension() != ".npy" || !std::filesystem::is_regular_file(path, absent)) return false;
  return add_path_context(path, [&] {
    const auto file = map_file(InputFile(path));
    return file.bytes.starts_with(npy_magic) &&
           (file.bytes.size() > min_size || has_huge_integers(parse_npy(file.bytes)));
  });
}

}  // namespace detail::io

}  // namespace layerwise::inline LAYERWISE_ABI
