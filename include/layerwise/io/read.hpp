#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/core/input.hpp"
#include "layerwise/io/options.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A feature matrix with its file's labels and metadata.
template <Real T>
struct BasicTable {
  BasicData<T> features;
  Vector<int> labels = filled_vector(0, 0);  // one class id per row, or empty
  std::vector<std::string> class_names;      // by id; empty where the file holds the ids themselves
  std::vector<std::string> column_names;     // of the features; empty without a header
  std::optional<ImageShape> image;           // if the array's shape, or an option, gives one
};

using Table = BasicTable<float>;

/// The rows of several files, and the description of their common columns.
template <Real T>
struct BasicSets {
  std::vector<Rows<T>> rows;
  Columns columns;
};

/// Reads a matrix with one example per row, in any supported format, dense or sparse as stored.
/// Every reader throws FileError for an unreadable or malformed file, and InvalidOption for invalid
/// `options`.
///
/// An array of over two dimensions is flattened along all but the first, and a one-dimensional
/// array is one column. In a sparse matrix, zeros are dropped and duplicate entries are summed in
/// `double`; svmlight forbids duplicates. A sparse matrix has at most 2,147,483,647 rows and as
/// many columns. In a format that does not store empty rows, a file may claim at most 4,194,304
/// more rows than it has entries.
///
/// If most values of a dense column are within one part in 4,096 of each other, and `float` would
/// round them, the result also keeps that column in `double`, and takes three times the memory.
/// Integers beyond 2^53 are rounded to `double`, except in an int64 .npy file that `read_sets` or
/// `map_matrix` reads.
template <Real T = float>
BasicData<T> read_matrix(const std::filesystem::path& path, const ReadOptions& options = {});

/// As `read_matrix`, converted to dense.
template <Real T = float>
Matrix<T> read_dense(const std::filesystem::path& path, const ReadOptions& options = {});

/// As `read_matrix`, converted to sparse.
template <Real T = float>
BasicSparseMatrix<T> read_sparse(const std::filesystem::path& path,
                                 const ReadOptions& options = {});

/// Reads features with their labels and column names. In delimited text the labels are the column
/// `options.label`, or else the only non-numeric column, if there is one.
///
/// Integer labels from 0 are their own ids, and `class_names` is then empty. Other numbers, or only
/// -1 and 1, get ids in ascending order. Words get ids in bytewise order. An unlabelled row gets
/// -1.
///
/// In svmlight, a row that ends in "# unlabelled" has no label, and -1 is a class unless there are
/// ids above 1. Beside -1 and +1, 0 may be a class or SVMlight's unlabelled marker, so
/// `options.missing_labels` must say which.
template <Real T = float>
BasicTable<T> read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads class ids of shape (rows), or a 0/1 matrix of shape (rows, classes). From a file that also
/// holds features, it reads the labels that `read_table` would.
///
/// `options.label` may also name an array of a .npz file. A file of only numeric labels is read
/// unchanged. In a file of only words, the first row is a header if its words never recur.
LAYERWISE_ONCE xt::xarray<int> read_labels(const std::filesystem::path& path,
                                           const ReadOptions& options = {});

/// Reads from `path` the labels of the `rows` rows that were read from `features` with `options`.
/// If `path` is another file, `options` apply only when it cannot be read without them.
LAYERWISE_ONCE xt::xarray<int> read_labels_for(const std::filesystem::path& features, Index rows,
                                               const std::filesystem::path& path,
                                               const ReadOptions& options = {});

namespace detail::io {

struct Contents;

struct NamedLabels {
  xt::xarray<int> labels;
  std::vector<std::string> class_names;
};

LAYERWISE_ONCE NamedLabels labels_for(const Path& features, Index rows, const Path& path,
                                      const ReadOptions& options, const Contents* opened);

}  // namespace detail::io

/// Reads files with the same columns, such as a source and a target. Named columns are reordered to
/// match the first header. A sparse file that does not state its width gets that of the others.
template <Real T = float>
std::vector<BasicData<T>> read_matrices(const std::vector<std::filesystem::path>& paths,
                                        const ReadOptions& options = {});

/// As `read_matrices`, for model input: a large .npy file is memory-mapped, a repeated path is read
/// once, and empty, non-finite or too wide rows throw.
template <Real T = float>
BasicSets<T> read_sets(const std::vector<std::filesystem::path>& paths,
                       const ReadOptions& options = {});

}  // namespace layerwise::inline LAYERWISE_ABI

#ifndef LAYERWISE_COMPILED
#include "layerwise/io/read.ipp"
#endif
