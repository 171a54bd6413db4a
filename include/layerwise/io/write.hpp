#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "layerwise/core/input.hpp"
#include "layerwise/io/arrays/npy.hpp"
#include "layerwise/io/atomic_file.hpp"
#include "layerwise/io/input_file.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// Writes the bytes that `format` produces for each block of rows. Blocks are formatted in
/// parallel.
inline void write_blocks(AtomicFile& file, Index rows, Index row_size,
                         FunctionRef<void(Range, std::string&)> format) {
  const Index block = std::max<Index>(1, (Index{1} << 19) / std::max<Index>(row_size, 1));
  const int threads =
      team_size(pass_cost * static_cast<double>(rows * row_size), divide_up(rows, block));
  std::vector<std::string> parts(threads);
  for_each_chunk({0, rows}, block * threads, [&](Range round) {
    run_team(threads, [&](const Worker& worker) {
      const Range local_range = worker.share(round.size());
      if (local_range.size() == 0) return;
      format({round.begin + local_range.begin, round.begin + local_range.end},
             parts[worker.rank()]);
    });
    for (auto& part : parts) {
      file.write(part);
      part.clear();
    }
  });
}

template <Real T>
void write_npy(AtomicFile& file, const Rows<T>& x) {
  file.write(npy_header(sizeof(T), x.rows(), x.cols()));
  const Index round =
      x.block_rows() * std::max<Index>(available_threads(), (Index{1} << 12) / x.widest());
  Buffer<T> numbers;
  for_each_chunk({0, x.rows()}, round, [&](Range rows) {
    const Index count = rows.size() * x.cols();
    const Block<T> block{numbers.resize(1, count).data, rows.size(), x.cols(), x.cols()};
    read_in_parallel(x, rows, block);
    file.write({reinterpret_cast<const char*>(block.data), count * sizeof(T)});
  });
}

/// `lead` writes each row's prefix.
template <Real T>
void write_delimited(AtomicFile& file, const Rows<T>& x, char delimiter,
                     FunctionRef<void(Index, std::string&)> lead) {
  write_blocks(file, x.rows(), x.widest(), [&](Range rows, std::string& out) {
    Buffer<T> scratch;
    const auto block = x.block(rows, scratch);
    for (Index r = 0; r < block.rows; ++r) {
      lead(rows.begin + r, out);
      for (Index c = 0; c < block.cols; ++c) {
        if (c > 0) out += delimiter;
        append_number(out, block(r, c));
      }
      out += '\n';
    }
  });
}

template <Real T>
void write_svmlight(AtomicFile& file, const Rows<T>& x, std::span<const int> labels) {
  const Index row_size =
      x.is_sparse() ? x.sparse().non_zeros() / std::max<Index>(x.rows(), 1) : x.widest();
  write_blocks(file, x.rows(), row_size, [&](Range rows, std::string& out) {
    Index written = 0;
    const auto entry = [&](Index column, T value) {
      written = column + 1;
      append_number(out += ' ', written);
      append_number(out += ':', value);
    };
    Buffer<T> scratch;
    const auto dense = x.is_sparse() ? Block<const T>{} : x.block(rows, scratch);
    for (Index r = rows.begin; r < rows.end; ++r) {
      append_number(out, Index{labels.empty() ? 0 : labels[r]});
      const auto sparse = x.is_sparse() ? x.sparse().row(r) : SparseRow<T>{};
      for (Index i = 0; i < sparse.size; ++i) entry(sparse.columns[i], sparse.values[i]);
      for (Index c = 0; c < dense.cols; ++c) {
        if (dense(r - rows.begin, c) != 0) entry(c, dense(r - rows.begin, c));
      }
      // The format has no header, so a zero in the last column keeps the width.
      if (r == 0 && written < x.cols()) entry(x.cols() - 1, 0);
      if (labels.empty() || labels[r] == -1) out += unlabelled_mark;
      out += '\n';
    }
  });
}

inline std::string writable_extension(const Path& path) {
  std::string extension = extension_of(path, false);
  for (const auto* known : {".npy", ".csv", ".tsv", ".txt", ".prepro"}) {
    if (extension == known) return extension;
  }
  if (is_svmlight_extension(extension)) return extension;
  throw_file_error({path.native(), ": cannot be written as ", excerpt(extension),
                    "; allowed: .npy, .csv, .tsv, .txt, .prepro, .svm, .svmlight, .libsvm"});
}

template <Real T>
void write_rows(const Path& path, const Rows<T>& x) {
  const auto extension = writable_extension(path);
  const bool spaced = extension == ".txt" || extension == ".prepro";
  const bool delimited = spaced || extension == ".csv" || extension == ".tsv";
  AtomicFile file(path);
  if (delimited) {
    const char separator = extension == ".csv" ? ',' : '\t';
    write_delimited(file, x, spaced ? ' ' : separator, [](Index /*row*/, std::string& /*out*/) {});
  } else if (extension == ".npy") {
    write_npy(file, x);
  } else {
    write_svmlight(file, x, {});
  }
  file.commit();
}

/// Calls `write` with the rows of `x`, as `float` unless that would lose digits.
template <Input X, class Write>
void with_exact_rows(const X& x, Write&& write) {
  if constexpr (requires { x.needs_double(); }) {
    x.needs_double() ? write(as_rows<double>(x)) : write(as_rows<float>(x));
  } else if constexpr (std::same_as<X, Data>) {
    x.exact() ? write(as_rows<double>(x)) : write(as_rows<float>(x));
  } else if constexpr (requires { typename X::value_type; }) {
    using Number = X::value_type;
    constexpr bool narrow = std::same_as<Number, float> || sizeof(Number) <= 2;
    write(as_rows<std::conditional_t<narrow, float, double>>(x));
  } else {
    write(as_rows<float>(x));
  }
}

}  // namespace detail::io

/// Throws FileError unless `write_matrix` knows the extension. Call it before a long job.
inline void check_matrix_extension(const std::filesystem::path& path) {
  detail::io::writable_extension(path);
}

/// Writes `x` to `path` atomically and losslessly, in the format of its extension. Throws FileError
/// on failure.
///
/// A .npy file holds float32, or float64 where that keeps more digits. Text has the shortest digits
/// that round-trip, and no header. An svmlight file counts columns from 1, and gives each row the
/// label 0 and the comment "# unlabelled".
template <Input X>
void write_matrix(const std::filesystem::path& path, const X& x) {
  detail::io::with_exact_rows(x, [&](const auto& rows) { detail::io::write_rows(path, rows); });
}

/// Writes `x` in svmlight format with 1-based columns. `labels` has one class id per row, or -1.
/// Throws InvalidInput for invalid labels.
template <Input X, class Labels>
  requires std::integral<typename Labels::value_type>
void write_svmlight(const std::filesystem::path& path, const X& x, const Labels& labels) {
  std::vector<int> ids;
  for (const auto label : labels) {
    if (const auto id = static_cast<double>(label);
        id < -1 || id > std::numeric_limits<int>::max()) {
      throw InvalidInput("the label of row ", ids.size(), " is ", +label,
                         "; allowed: a class id from 0, or -1 for none");
    }
    ids.push_back(static_cast<int>(label));
  }
  detail::io::with_exact_rows(x, [&](const auto& rows) {
    if (std::ssize(ids) != rows.rows()) {
      throw InvalidInput("there are ", ids.size(), " labels for ", rows.rows(), " rows");
    }
    AtomicFile file(path);
    detail::io::write_svmlight(file, rows, ids);
    file.commit();
  });
}

}  // namespace layerwise::inline LAYERWISE_ABI
