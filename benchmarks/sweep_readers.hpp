#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <fstream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "layerwise/io/read.hpp"
#include "layerwise/io/write.hpp"
#include "sweep.hpp"

namespace sweep {

using Path = std::filesystem::path;
using NamedArrays = std::vector<std::pair<std::string, std::string>>;

template <class Number>
std::string npy_bytes(const char* type, std::span<const Number> numbers, const std::string& shape) {
  auto header = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (", shape, "), }");
  header.resize(117, ' ');
  return std::string("\x93NUMPY\1\0\x76\0", 10) + header + '\n' +
         std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
}

template <class Number>
std::string npy_bytes(const char* type, std::span<const Number> numbers) {
  return npy_bytes(type, numbers, text(numbers.size(), ','));
}

/// The arrays that NumPy's savez or SciPy's save_npz writes.
inline NamedArrays arrays_of(const Data& x) {
  if (!x.is_sparse()) {
    const std::span numbers(x.dense().data(), x.dense().size());
    return {{"x.npy", npy_bytes("<f4", numbers, text(x.rows(), ", ", x.cols()))}};
  }
  std::vector<Index> offsets(x.rows() + 1);
  for (Index r = 0; r <= x.rows(); ++r) offsets[r] = x.sparse().offset(r);
  return {{"indices.npy", npy_bytes("<i4", x.sparse().columns())},
          {"indptr.npy", npy_bytes<Index>("<i8", offsets)},
          {"format.npy", npy_bytes<char>("|S3", std::string_view("csr"), "")},
          {"shape.npy", npy_bytes<Index>("<i8", x.shape())},
          {"data.npy", npy_bytes("<f4", x.sparse().values())}};
}

inline void write_npz(const Path& path, const Data& x, const char* options) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(zip.get());
  archive_write_set_options(zip.get(), options);
  archive_write_open_filename(zip.get(), path.c_str());
  for (const auto& [name, bytes] : arrays_of(x)) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(bytes));
    archive_write_header(zip.get(), entry);
    archive_write_data(zip.get(), bytes.data(), bytes.size());
    archive_entry_free(entry);
  }
}

inline void write_matrix_market(const Path& path, const Data& x) {
  std::ofstream out(path);
  out << "%%MatrixMarket matrix " << (x.is_sparse() ? "coordinate" : "array") << " real general\n"
      << x.rows() << ' ' << x.cols() << ' '
      << (x.is_sparse() ? text(x.sparse().non_zeros(), '\n') : "\n");
  for (Index r = 0; x.is_sparse() && r < x.rows(); ++r) {
    const auto row = x.sparse().row(r);
    for (Index i = 0; i < row.size; ++i) {
      out << r + 1 << ' ' << row.columns[i] + 1 << ' ' << row.values[i] / 7 << '\n';
    }
  }
  for (Index c = 0; !x.is_sparse() && c < x.cols(); ++c) {
    for (Index r = 0; r < x.rows(); ++r) out << x.dense()(r, c) << '\n';
  }
}

inline void write_as(const std::string& format, const Path& path, const Data& x) {
  if (format == "npz") return write_npz(path, x, "compression=store");
  if (format == "deflated.npz") return write_npz(path, x, "compression-level=1");
  if (format == "mtx") return write_matrix_market(path, x);
  if (format == "double.npy") return write_matrix(path, as_rows<double>(x));
  write_matrix(path, x);
}

inline void time_readers(Sweep& sweep, Shape shape) {
  using Formats = std::vector<std::string>;
  const auto formats = shape.is_sparse()
                           ? Formats{"npz", "deflated.npz", "mtx", "svm"}
                           : Formats{"npy", "double.npy", "npz", "deflated.npz", "mtx", "csv"};
  for (const auto& format : formats) {
    const auto name = text("read/", shape.name(), '/', format);
    if (!sweep.wants(name)) continue;
    const auto path = sweep.file("matrix." + format);
    write_as(format, path, sweep.data(shape));
    sweep.time(name, shape.stored_cells(), [&] { read_matrix(path); });
  }
}

}  // namespace sweep
