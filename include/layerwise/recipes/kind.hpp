#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/recipes/embedding_detection.hpp"

namespace layerwise::inline LAYERWISE_ABI {

enum class DataKind { table, counts, image, embedding };

namespace detail {

// The non-zeros of some rows, which cost nothing for a column that has none.
class SampledEntries {
 public:
  struct Entry {
    std::int32_t column;
    float value;
    Index row;
  };

  explicit SampledEntries(const Rows<float>& x) {
    constexpr Index max_rows = 2000;
    constexpr std::size_t enough_entries = 200'000;
    const auto sample = random_rows(x, max_rows, Random());
    // The farthest rows may be of fill values.
    const auto reaches =
        max_deviations_by_row(sample, std::vector<double>(x.is_sparse() ? 0 : x.cols()));
    const double limit = get_outlier_distance(reaches, 0.9);
    Buffer<float> scratch;
    for (const Index r : Random().permutation(sample.rows())) {
      if (rows_ >= 100 && entries_.size() > enough_entries) break;
      if (reaches[r] > limit && limit > 0) continue;
      const auto row = stored_values(sample, r, scratch);
      for (Index i = 0; i < row.size; ++i) {
        if (row.values[i] == 0) continue;
        entries_.push_back(
            {x.is_sparse() ? row.columns[i] : std::int32_t(i), row.values[i], rows_});
      }
      ++rows_;
    }
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return std::pair(a.column, a.value) < std::pair(b.column, b.value);
    });
  }

  Index rows() const { return rows_; }

  // Each has its entries from the least up.
  void for_each_column(FunctionRef<void(std::span<const Entry>)> visit) const {
    for (auto first = entries_.begin(), end = first; first != entries_.end(); first = end) {
      end = std::find_if(first, entries_.end(),
                         [&](auto& entry) { return entry.column != first->column; });
      visit({first, end});
    }
  }

 private:
  std::vector<Entry> entries_;
  Index rows_ = 0;
};

// A word is rare, or else it is often absent and mostly at its least, which a pixel is not.
inline bool is_like_a_word(std::span<const SampledEntries::Entry> column, double share) {
  const auto at = [&](double fraction) {
    return column[Index(fraction * double(column.size()))].value;
  };
  return share < 0.1 ||
         (share < 0.75 && at(0.1) > 0 && at(0.9) - at(0.5) >= 2 * (at(0.5) - at(0.1)));
}

// Whether the images show a figure on a plain ground, as writing does and photographs do not: most
// pixels along the edge of the first channel are then alike. A signal counts as such a figure.
inline bool has_plain_ground(const Rows<float>& x, ImageShape image) {
  if (std::min(image.height, image.width) < 4) return true;
  const auto sample = sample_rows(x, 256, Random());
  std::vector<double> shares;
  for (Index r = 0; r < block_of(sample).rows; ++r) {
    const std::span pixels(block_of(sample).row(r), image.height * image.width);
    std::vector<double> edge(pixels.begin(), pixels.begin() + image.width);
    edge.insert(edge.end(), pixels.end() - image.width, pixels.end());
    for (Index y = 1; y < image.height - 1; ++y) {
      edge.insert(edge.end(), {pixels[y * image.width], pixels[(y + 1) * image.width - 1]});
    }
    const double ground = quantile(edge, 0.5);
    const auto [minimum, maximum] = std::ranges::minmax(pixels);
    const auto is_ground = [&, tolerance = 0.03 * (double(maximum) - minimum)](double value) {
      return std::abs(value - ground) <= tolerance;
    };
    shares.push_back(double(std::ranges::count_if(edge, is_ground)) / double(edge.size()));
  }
  return quantile(shares, 0.5) > 0.55;
}

}  // namespace detail

/// Rows hold counts if most of their non-zeros are in many columns that are like words, and some
/// rows have more of those than others, which the rows of one-hot variables do not. Storage, units,
/// columns of zeros and a few stray values change nothing. Hundreds of continuous columns on one
/// scale, which correlate regardless of their order, are embeddings.
inline DataKind kind_of(const Rows<float>& x, const std::optional<ImageShape>& image = {}) {
  constexpr Index min_words = 40;
  if (image) return DataKind::image;
  if (x.rows() == 0) throw InvalidInput("the source has no rows");
  const detail::SampledEntries sample(x);
  std::vector<double> lengths(sample.rows());
  Index words = 0;
  double in_words = 0;  // non-zeros a row
  double in_others = 0;
  double variance_by_chance = 0;  // of the lengths, if the words were independent
  sample.for_each_column([&](auto column) {
    const double share = double(column.size()) / double(sample.rows());
    const bool is_constant =
        share > 0.95 && column[column.size() / 20].value == column[column.size() * 19 / 20].value;
    if (!detail::is_like_a_word(column, share)) return void(in_others += is_constant ? 0 : share);
    ++words;
    in_words += share;
    variance_by_chance += share * (1 - share);
    for (const auto& entry : column) ++lengths[entry.row];
  });
  if (words < min_words || in_words < 2 * in_others) {
    return detail::looks_like_embeddings(x) ? DataKind::embedding : DataKind::table;
  }
  const double deviation = (detail::quantile(lengths, 0.9) - detail::quantile(lengths, 0.1)) / 2.56;
  // Beside measurements, independent flags are not enough: the rows must differ as documents do.
  const bool vary = deviation * deviation > (in_others < 0.9 ? 0.05 : 2) * variance_by_chance;
  return vary ? DataKind::counts : DataKind::table;
}

}  // namespace layerwise::inline LAYERWISE_ABI
