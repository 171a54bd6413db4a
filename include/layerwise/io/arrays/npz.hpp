#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/arrays/npy.hpp"
#include "layerwise/io/destination.hpp"
#include "layerwise/io/input_file.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// RAII guard that sets this thread's locale to UTF-8. libarchive omits names that the locale
/// cannot encode.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  ~Utf8Locale() { uselocale(saved_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  static locale_t utf8() {
    static auto* const locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t saved_ = uselocale(utf8());
};

/// One pass over the arrays of a .npz file, which is a zip of .npy files.
class NpzCursor {
 public:
  /// libarchive takes a block's length as 32 bits, so it is given the file in smaller blocks.
  explicit NpzCursor(std::string_view bytes, std::size_t block_size = std::size_t{1} << 30U)
      : bytes_(bytes) {
    archive_read_support_format_zip_seekable(zip_.get());
    if (archive_read_open_memory2(zip_.get(), bytes.data(), bytes.size(), block_size) !=
        ARCHIVE_OK) {
      throw_file_error({"is truncated or damaged: it does not end as a zip file does"});
    }
  }

  /// Advances to the next array, and returns its name, or nullopt at the end.
  std::optional<std::string> next() {
    archive_entry* entry = nullptr;
    for (int status = 0; (status = archive_read_next_header(zip_.get(), &entry)) != ARCHIVE_EOF;) {
      if (status < ARCHIVE_WARN) throw_zip_error();
      claimed_size_ = static_cast<std::size_t>(archive_entry_size(entry));
      const char* path = archive_entry_pathname(entry);
      const std::string_view name = path != nullptr ? path : "?.npy";
      if (name.ends_with(".npy")) return std::string(name.substr(0, name.size() - 4));
    }
    return std::nullopt;
  }

  /// Returns the current array's bytes, without a copy if it is uncompressed. Otherwise memory
  /// grows with the decompressed data, not with the size that the zip declares.
  Contents read() {
    auto block = next_block();
    const bool in_place = std::less_equal<>()(bytes_.data(), block.data()) &&
                          std::less<>()(block.data(), bytes_.data() + bytes_.size());
    std::string_view run(block.data(), 0);
    for (; in_place && !block.empty() && block.data() == run.data() + run.size();
         block = next_block()) {
      run = {run.data(), run.size() + block.size()};
    }
    if (block.empty()) return {run, nullptr};
    constexpr std::size_t likely_ratio = 8;
    GrowableBuffer bytes;
    bytes.expect(std::min(claimed_size_, likely_ratio * bytes_.size()));
    bytes.advance(Index(run.copy(bytes.prepare(run.size()), run.size())));
    for (; !block.empty(); block = next_block()) {
      bytes.advance(Index(block.copy(bytes.prepare(block.size()), block.size())));
    }
    return std::move(bytes).finish();
  }

 private:
  // Returns an empty view at the array's end, after verifying its checksum.
  std::string_view next_block() {
    const void* start = nullptr;
    std::size_t size = 0;
    for (la_int64_t offset = 0; size == 0;) {
      const int status = archive_read_data_block(zip_.get(), &start, &size, &offset);
      if (status == ARCHIVE_EOF) return {};
      if (status != ARCHIVE_OK) throw_zip_error();
    }
    return {static_cast<const char*>(start), size};
  }

  [[noreturn]] void throw_zip_error() const {
    const char* reason = archive_error_string(zip_.get());
    throw_file_error(
        {"is a damaged zip file: ", excerpt(reason != nullptr ? reason : "unreadable", 100)});
  }

  Utf8Locale locale_;
  std::string_view bytes_;
  std::size_t claimed_size_ = 0;
  std::unique_ptr<archive, int (*)(archive*)> zip_{archive_read_new(), archive_read_free};
};

struct NpzArray : StoredArray {
  NpzArray(std::string_view zip, std::string_view array_name) : name(array_name) {
    NpzCursor cursor(zip);
    for (auto found = cursor.next(); found != array_name; found = cursor.next()) {
      if (!found) throw_file_error({"has no array named ", excerpt(array_name)});
    }
    contents = cursor.read();
    StoredArray::operator=(parse_npy(contents.bytes));
  }

  std::vector<double> numbers() const {
    auto result = large_vector<double>(rows * cols);
    read_rows<double>(*this, Range{0, rows}, {result.data(), rows, cols, cols});
    return result;
  }

  /// Returns the values as integers. Throws FileError unless all are in [0, max_value].
  template <std::integral Integer>
  std::vector<Integer> integers(Index max_value) const {
    if (type.kind != 'i' && type.kind != 'u')
      throw_file_error({"its '", name, "' does not hold integers"});
    if (cols != 1 && chosen.size() != 1)
      throw_file_error({"its '", name, "' has ", cols, " columns, not 1"});
    auto result = large_vector<Integer>(rows);
    std::array<double, 1024> wide{};
    const auto is_outside = [high = static_cast<double>(max_value)](double value) {
      return Index(value < 0) | Index(value > high);
    };
    for_each_chunk({0, rows}, wide.size(), [&](Range chunk) {
      read_rows<double>(*this, chunk, {wide.data(), chunk.size(), 1, 1});
      Index outside = 0;
#pragma omp simd reduction(+ : outside)
      for (Index i = 0; i < chunk.size(); ++i) outside += is_outside(wide[i]);
      if (outside > 0) {
        throw_file_error({"its '", name, "' holds ",
                          text(*std::find_if(wide.begin(), wide.end(), is_outside)),
                          "; allowed: 0 to ", max_value});
      }
      copy(Block<double>{wide.data(), 1, chunk.size(), 0}, Block<Integer>{&result[chunk.begin]});
    });
    return result;
  }

  std::string_view name;
  Contents contents;
};

/// Returns row `axis` of the array `coords`, which holds the row and column indices of the entries.
inline std::vector<std::int32_t> read_scipy_coords(std::string_view zip, Index axis, Index size) {
  NpzArray coords(zip, "coords");
  if (coords.shape.size() != 2 || coords.rows != 2) {
    throw_file_error({"its 'coords' has ", coords.shape.size(), " dimensions and ", coords.rows,
                      " rows; expected the shape (2, entry count)"});
  }
  // A view of the transpose, with one column chosen.
  std::swap(coords.rows, coords.cols);
  coords.shape = {coords.rows, coords.cols};
  coords.column_major = !coords.column_major;
  coords.chosen = {axis};
  return coords.integers<std::int32_t>(size - 1);
}

inline SparseArrays read_scipy_coo(std::string_view zip, Index rows, Index cols, bool has_coords) {
  const auto read_indices = [&](Index axis, std::string_view name, Index size) {
    return has_coords ? read_scipy_coords(zip, axis, size)
                      : NpzArray(zip, name).integers<std::int32_t>(size - 1);
  };
  Triplets entries{read_indices(0, "row", rows), read_indices(1, "col", cols),
                   NpzArray(zip, "data").numbers()};
  if (entries.rows.size() != entries.values.size() ||
      entries.columns.size() != entries.values.size()) {
    throw_file_error({"its 'row', 'col' and 'data' hold ", entries.rows.size(), ", ",
                      entries.columns.size(), " and ", entries.values.size(),
                      " numbers; they must hold as many"});
  }
  return compress(std::move(entries), rows, cols);
}

inline SparseArrays read_scipy_csr(std::string_view zip, Index rows, Index cols) {
  SparseArrays arrays;
  arrays.cols = cols;
  parallel_ranges(2, 10 * pass_cost * static_cast<double>(zip.size()), [&](Range parts) {
    if (parts.begin == 0)
      arrays.columns = NpzArray(zip, "indices").integers<std::int32_t>(cols - 1);
    if (parts.end == 2) arrays.values = NpzArray(zip, "data").numbers();
  });
  arrays.offsets = NpzArray(zip, "indptr").integers<Index>(std::ssize(arrays.values));
  if (std::ssize(arrays.offsets) != rows + 1 || arrays.offsets[0] != 0 ||
      arrays.columns.size() != arrays.values.size() ||
      !std::is_sorted(arrays.offsets.begin(), arrays.offsets.end())) {
    throw_file_error({"its 'indptr' must be ", rows + 1,
                      " non-decreasing offsets from 0, and its 'indices' as long as its 'data'; ",
                      "their lengths are ", arrays.offsets.size(), ", ", arrays.columns.size(),
                      " and ", arrays.values.size()});
  }
  return arrays;
}

inline SparseArrays transposed(const SparseArrays& arrays) {
  const Index rows = std::ssize(arrays.offsets) - 1;
  Triplets entries;
  for (Index r = 0; r < rows; ++r) {
    for (Index i = arrays.offsets[r]; i < arrays.offsets[r + 1]; ++i) {
      entries.add(arrays.columns[i], r, arrays.values[i]);
    }
  }
  return compress(std::move(entries), arrays.cols, rows);
}

inline SparseArrays read_scipy(std::string_view zip, bool has_coords) {
  const NpzArray stored(zip, "format");
  std::string format(stored.data, stored.rows * stored.cols * stored.type.size);
  std::erase(format, '\0');
  const auto shape = NpzArray(zip, "shape").integers<Index>(max_sparse_size);
  if (shape.size() != 2)
    throw_file_error({"holds a sparse array of ", shape.size(), " dimensions, not 2"});
  if (format == "csr") return read_scipy_csr(zip, shape[0], shape[1]);
  if (format == "csc") return transposed(read_scipy_csr(zip, shape[1], shape[0]));
  if (format == "coo") return read_scipy_coo(zip, shape[0], shape[1], has_coords);
  throw_file_error(
      {"holds a sparse matrix in the format ", excerpt(format), "; allowed: csr, csc, coo"});
}

inline void read_npz(std::string_view zip, const ReadOptions& options, Destination& out) {
  std::vector<std::string> names;
  for (NpzCursor cursor(zip); const auto name = cursor.next();) names.push_back(*name);
  const auto has = [&](std::string_view name) { return std::ranges::contains(names, name); };
  if (has("format") && has("shape") && has("data")) {
    return out.take(read_scipy(zip, has("coords")));
  }
  if (names.empty())
    throw_file_error({"is a zip file without a .npy array; save a spreadsheet as CSV"});
  const auto* label = options.label ? std::get_if<std::string>(&*options.label) : nullptr;
  const auto& array_name =
      !out.wants_features && label != nullptr && has(*label) ? *label : options.array;
  if (array_name.empty() ? names.size() > 1 : !has(array_name)) {
    std::string list;
    for (const auto& name : names) list.append(list.empty() ? "" : ", ").append(name);
    throw_file_error({"holds the arrays ", excerpt(list, 200), "; choose one with the option ",
                      out.wants_features ? "`array`" : "`label`"});
  }
  out.take(NpzArray(zip, array_name.empty() ? names[0] : array_name));
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
