#pragma once

#include <filesystem>
#include <vector>

#include "layerwise/io/detect.hpp"
#include "layerwise/io/read.hpp"
#include "layerwise/io/set_reader.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

inline void check_labels_unambiguous(const Destination& file, const Path& path) {
  if (!file.label_error.empty()) throw_file_error({path.native(), ": ", file.label_error});
}

template <Real T>
Matrix<T> made_dense(BasicData<T> data, const Path& path) {
  if (data.is_sparse() && !fits_memory<T>(data.rows(), data.cols())) {
    throw_file_error({path.native(), ": its ", data.rows(), " x ", data.cols(),
                      " sparse matrix would not fit in memory if dense; use read_sparse"});
  }
  return std::move(data).take_dense();
}

}  // namespace detail::io

template <Real T>
BasicData<T> read_matrix(const std::filesystem::path& path, const ReadOptions& options) {
  detail::io::TableBuilder<T> builder;
  detail::io::read_into(builder, path, options);
  return std::move(builder).features();
}

template <Real T>
Matrix<T> read_dense(const std::filesystem::path& path, const ReadOptions& options) {
  return detail::io::made_dense(read_matrix<T>(path, options), path);
}

template <Real T>
BasicSparseMatrix<T> read_sparse(const std::filesystem::path& path, const ReadOptions& options) {
  const auto data = read_matrix<T>(path, options);
  return data.is_sparse() ? data.sparse() : to_sparse(data.dense());
}

template <Real T>
BasicTable<T> read_table(const std::filesystem::path& path, const ReadOptions& options) {
  detail::io::TableBuilder<T> builder;
  builder.wants_labels = true;
  detail::io::read_into(builder, path, options);
  detail::io::check_labels_unambiguous(builder, path);
  BasicTable<T> table;
  table.labels = filled_vector(std::ssize(builder.labels), 0);
  std::copy(builder.labels.begin(), builder.labels.end(), table.labels.begin());
  table.class_names = std::move(builder.class_names);
  table.column_names = std::move(builder.column_names);
  table.image = builder.layout.image;
  table.features = std::move(builder).features();
  return table;
}

namespace detail::io {

inline NamedLabels labels_in(const Path& path, const ReadOptions& options, bool may_lack_columns,
                             const Contents* opened = nullptr) {
  TableBuilder<double> builder;
  builder.wants_labels = true;
  builder.wants_features = false;
  builder.may_lack_columns = may_lack_columns;
  read_into(builder, path, options, opened);
  check_labels_unambiguous(builder, path);
  auto ids = std::move(builder.labels);
  auto names = std::move(builder.class_names);
  std::vector<std::size_t> shape{ids.size()};
  if (ids.empty()) {
    const char* advice = builder.is_table ? ", or the column that the option `label` names" : "";
    const auto numbers = made_dense(std::move(builder).features(), path);
    const Index cols = block_of(numbers).cols;
    const double min_value = cols == 1 ? -1 : 0;
    const double max_value = cols == 1 ? std::numeric_limits<int>::max() : 1;
    for (const double value : numbers.storage()) {
      if (value != std::floor(value) || value < min_value || value > max_value) {
        throw_file_error({path.native(), ": row ", ids.size() / cols, ", column ",
                          ids.size() % cols, " holds ", text(value),
                          "; labels are one column of class ids from 0 (or -1 for ",
                          "none), or one 0/1 column per class", advice});
      }
      ids.push_back(static_cast<int>(value));
    }
    shape.assign(numbers.shape().begin(), numbers.shape().end() - (cols == 1 ? 1 : 0));
  }
  auto labels = xt::xarray<int>::from_shape(shape);
  std::copy(ids.begin(), ids.end(), labels.data());
  return {std::move(labels), std::move(names)};
}

LAYERWISE_ONCE NamedLabels labels_for(const Path& features, Index rows, const Path& path,
                                      const ReadOptions& options, const Contents* opened) {
  const auto read_with = [&](const ReadOptions& chosen) {
    auto found = labels_in(path, chosen, true, opened);
    const auto count = static_cast<Index>(found.labels.shape()[0]);
    if (count == rows) return found;
    throw_file_error(
        {path.native(), ": has ", count, " labels for the ", rows, " rows of ", features.native(),
         std::abs(count - rows) == 1 ? "; if a first row was misjudged, set the option `header`"
                                     : ""});
  };
  std::error_code absent;
  if (std::filesystem::equivalent(features, path, absent)) return read_with(options);
  ReadOptions plain{.missing_labels = options.missing_labels};
  if (options.label && std::holds_alternative<std::string>(*options.label)) {
    plain.label = options.label;
  }
  try {
    return read_with(plain);
  } catch (const FileError&) {
    if (opened == nullptr && !std::filesystem::is_regular_file(path, absent)) throw;
    return read_with(options);
  }
}

}  // namespace detail::io

LAYERWISE_ONCE xt::xarray<int> read_labels(const std::filesystem::path& path,
                                           const ReadOptions& options) {
  return detail::io::labels_in(path, options, false).labels;
}

LAYERWISE_ONCE xt::xarray<int> read_labels_for(const std::filesystem::path& features, Index rows,
                                               const std::filesystem::path& path,
                                               const ReadOptions& options) {
  return detail::io::labels_for(features, rows, path, options, nullptr).labels;
}

template <Real T>
std::vector<BasicData<T>> read_matrices(const std::vector<std::filesystem::path>& paths,
                                        const ReadOptions& options) {
  detail::io::SetReader reader(options);
  std::vector<BasicData<T>> sets;
  sets.reserve(paths.size());
  for (const auto& path : paths) sets.push_back(reader.read<T>(path));
  reader.finish();
  for (auto& set : sets) {
    if (set.cols() < reader.width()) set = detail::io::widened(set.sparse(), reader.width());
  }
  return sets;
}

template <Real T>
BasicSets<T> read_sets(const std::vector<std::filesystem::path>& paths,
                       const ReadOptions& options) {
  namespace io = detail::io;
  io::SetReader reader(options);
  std::vector<Rows<T>> sets;
  for (const auto& path : paths) {
    const std::size_t first = std::find(paths.begin(), paths.end(), path) - paths.begin();
    if (first < sets.size()) {
      sets.push_back(sets[first]);
    } else if (io::is_worth_mapping(path)) {
      sets.push_back(as_rows<T>(reader.map(path)));
    } else {
      sets.push_back(as_rows<T>(reader.read<T>(path)));
    }
    io::check_max_width(path, sets.back().cols());
  }
  auto columns = reader.finish();
  for (std::size_t s = 0; s < sets.size(); ++s) {
    if (sets[s].cols() < reader.width()) {
      sets[s] = Rows<T>(io::widened(sets[s].sparse(), reader.width()));
    }
    check_rows(sets[s], paths[s].native());
  }
  return {std::move(sets), std::move(columns)};
}

}  // namespace layerwise::inline LAYERWISE_ABI
