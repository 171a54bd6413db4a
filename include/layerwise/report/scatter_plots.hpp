#pragma once

#include <string>
#include <vector>

#include "layerwise/core/labels.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/report/chart.hpp"
#include "layerwise/report/tsne.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

/// Scatter plots of one seeded sample of rows, coloured by class.
class ScatterPlots {
 public:
  /// `names` are by class id.
  ScatterPlots(Index rows, Index max_count, const Membership& labels,
               const std::vector<std::string>& names)
      : rows_(rows),
        sample_indices_(sample_row_indices(rows, max_count, Random())),
        colour_of_(rows, pale_grey),
        legend_(pale_grey + 1) {
    std::sort(sample_indices_.begin(), sample_indices_.end());
    if (labels.classes.empty()) colour_of_.assign(rows, 0);
    legend_[grey] = "other classes";
    legend_[pale_grey] = "unlabelled";
    // In reverse, so that a multi-label row gets the colour of its first class.
    for (Index c = std::ssize(labels.classes) - 1; c >= 0; --c) {
      const Index id = labels.ids[c];
      if (c < colours) legend_[c] = id < std::ssize(names) ? names[id] : text("class ", id);
      for (const Index member : labels.classes[c])
        colour_of_[labels.rows[member]] = std::min(c, grey);
    }
  }

  /// Returns the sampled rows of `x`, in memory. Sparse rows stay sparse.
  Rows<float> sample(const Rows<float>& x) const {
    const auto sampled = subset(x, sample_indices_);
    return sampled.is_sparse() ? sampled : Rows<float>(materialize(sampled));
  }

  /// Plots the first two columns of `sampled` if they are `ordered` by importance, or else its
  /// first two principal components.
  Chart leading(const Rows<float>& sampled, const std::string& name, bool ordered) const {
    const bool as_is = ordered || sampled.cols() <= 2 || sampled.rows() < 2;
    const std::string axis = as_is ? "dimension " : "principal component ";
    Chart chart{"Leading dimensions of " + name, axis + '1',
                sampled.cols() > 1 ? axis + '2' : "row"};
    return with_points(
        chart, as_is ? materialize(sampled) : PCA({.components = 2}).fit_transform(sampled));
  }

  Chart neighbourhoods(const Rows<float>& sampled, const std::string& name) const {
    return with_points({"t-SNE of " + name, "t-SNE 1", "t-SNE 2",
                        "Near points are similar rows; the gaps between groups mean little. "},
                       tsne(sampled));
  }

 private:
  Chart with_points(Chart chart, const Matrix<float>& points) const {
    const auto xy = block_of(points);
    for (const auto& name : legend_)
      chart.series.push_back({name, Mark::cloud, std::ssize(chart.series)});
    for (Index i = 0; i < xy.rows; ++i) {
      chart.series[colour_of_[sample_indices_[i]]].points.push_back(
          {xy(i, 0), xy.cols > 1 ? xy(i, 1) : double(sample_indices_[i])});
    }
    if (xy.rows < rows_) chart.note += text("A random ", xy.rows, " of ", rows_, " rows.");
    return chart;
  }

  Index rows_;
  std::vector<Index> sample_indices_;
  std::vector<Index> colour_of_;
  std::vector<std::string> legend_;  // by colour
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
