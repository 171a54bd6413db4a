#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/destination.hpp"
#include "layerwise/io/text/tokens.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

inline bool is_matrix_market(const Text& text) {
  const auto start = lower_case(trimmed(text.all().substr(0, 64)));
  return start.starts_with("%%matrixmarket") || start.starts_with("%matrixmarket");
}

/// Reads the Matrix Market format (.mtx), in coordinate or array form.
class MatrixMarketReader {
 public:
  [[gnu::cold]] explicit MatrixMarketReader(const Text& text) : text_(&text), body_(text.all()) {
    if (!is_matrix_market(text)) throw_file_error({"does not start with %%MatrixMarket"});
    Tokens banner(text, take_line(body_), '\n');
    banner.take();
    choose(banner, "matrix");
    sparse_ = choose(banner, "coordinate, array") == "coordinate";
    has_values_ = choose(banner, sparse_ ? "real, double, integer, unsigned-integer, pattern"
                                         : "real, double, integer, unsigned-integer") != "pattern";
    const auto symmetry = choose(banner, "general, symmetric, skew-symmetric, hermitian");
    if (symmetry != "general") mirror_ = symmetry == "skew-symmetric" ? -1 : 1;

    Tokens sizes(text, take_line(body_), '%');
    while (!sizes.more() && !body_.empty()) sizes = {text, take_line(body_), '%'};
    rows_ = sizes.integer(sizes.take(), "the number of rows", 0, max_sparse_size);
    cols_ = sizes.integer(sizes.take(), "the number of columns", 0, max_sparse_size);
    if (mirror_ != 0 && rows_ != cols_) {
      sizes.throw_file_error({"a ", symmetry, " matrix must be square, not ", rows_, " x ", cols_});
    }
    count_ = mirror_ == 0 ? rows_ * cols_ : rows_ * (rows_ + mirror_) / 2;
    if (sparse_) count_ = sizes.integer(sizes.take(), "the number of entries", 0, Index{1} << 62);
    sizes.finish();
    if (count_ > (std::ssize(body_) + 1) / (sparse_ ? 4 : 2)) {
      sizes.throw_file_error(
          {"the header claims ", count_, " entries, but only ", body_.size(), " bytes follow"});
    }
  }

  [[gnu::cold]] void read(Destination& out) const { sparse_ ? read_sparse(out) : read_dense(out); }

 private:
  static std::string choose(Tokens& banner, std::string_view allowed) {
    auto word = lower_case(banner.take());
    if (!messages::concatenate({" ", allowed, ","})
             .contains(messages::concatenate({" ", word, ","}))) {
      banner.throw_file_error({"the header says ", excerpt(word), "; allowed: ", allowed});
    }
    return word;
  }

  void check_count(const std::vector<double>& values) const {
    if (std::ssize(values) == count_) return;
    text_->throw_error_at(
        body_.substr(body_.size()), 1,
        {"the file ends after ", values.size(), " entries, but its header claims ", count_});
  }

  void read_sparse(Destination& out) const {
    auto entries = parse_triplets(*text_, body_, rows_, cols_, count_, has_values_, out.too_large);
    check_count(entries.values);
    for (Index i = 0; mirror_ != 0 && i < count_; ++i) {
      if (entries.rows[i] == entries.columns[i]) continue;
      entries.add(entries.columns[i], entries.rows[i], mirror_ * entries.values[i]);
    }
    out.take(compress(std::move(entries), rows_, cols_));
  }

  // Reads the values in column-major order; for a symmetric matrix, only the lower triangle.
  void read_dense(Destination& out) const {
    const auto parse = [&](Tokens& tokens, Lines& lines) {
      lines.entries.values.push_back(tokens.take_number(out.too_large));
      tokens.finish();
    };
    auto values = parse_lines(*text_, body_, '%', count_, parse).entries.values;
    check_count(values);
    if (mirror_ != 0) {
      const auto triangle = std::exchange(values, std::vector<double>(rows_ * cols_));
      auto next = triangle.begin();
      for (Index c = 0; c < cols_; ++c) {
        for (Index r = mirror_ < 0 ? c + 1 : c; r < rows_; ++r, ++next) {
          values[r * rows_ + c] = mirror_ * *next;
          values[c * rows_ + r] = *next;
        }
      }
    }
    StoredArray array{.type = {'f', 8}, .shape = {rows_, cols_}, .column_major = true};
    attach(array, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
    out.take(array);
  }

  const Text* text_;
  std::string_view body_;
  bool sparse_ = false;
  bool has_values_ = true;
  int mirror_ = 0;  // sign of the transposed entry; 0 if not symmetric
  Index rows_ = 0;
  Index cols_ = 0;
  Index count_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
