#pragma once

#include <map>

#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/report/chart.hpp"
#include "layerwise/report/labelling/view.hpp"
#include "layerwise/report/tsne.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

/// A t-SNE plot of `transform` of a sample of `x`, coloured by predicted class.
inline Chart make_class_map(const Rows<float>& x, const Prediction& prediction,
                            const LabellingView& view,
                            FunctionRef<Matrix<float>(const Rows<float>&)> transform) {
  const bool has_classes = prediction.classes.size() > 0;
  const auto rows = sample_row_indices(x.rows(), 3000, Random());
  const auto points = tsne(transform(subset(x, rows)));
  std::map<int, Series> clouds;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const int id = has_classes ? prediction.classes(rows[i]) : 0;
    clouds[id].points.push_back({points(i, 0), points(i, 1)});
  }
  Chart chart{"A map of the rows", "", "",
              "Near points are similar rows; the gaps between groups mean little."};
  chart.is_map = true;
  for (auto& [id, cloud] : clouds) {
    chart.series.push_back({has_classes ? get_name(view.class_names, id) : "", Mark::cloud,
                            std::ssize(chart.series) % colours, std::move(cloud.points)});
  }
  if (std::ssize(rows) < x.rows()) {
    chart.note += text(" A random ", rows.size(), " of ", x.rows(), " rows.");
  }
  return chart;
}

/// A table of each class's label count, prediction count and confidence.
inline std::string render_class_table(const Prediction& prediction, const LabellingView& view) {
  struct Counts {
    Index labelled = 0, predicted = 0, uncertain = 0;
    double confidence_sum = 0;
  };
  std::map<int, Counts> counts_by_class;
  for (std::size_t row = 0; row < prediction.classes.size(); ++row) {
    Counts& counts = counts_by_class[prediction.classes(row)];
    const float confidence = prediction.confidences(row);
    ++(confidence == 1 ? counts.labelled : counts.predicted);
    counts.uncertain += Index(confidence < 0.5);
    counts.confidence_sum += confidence == 1 ? 0 : confidence;
  }
  std::vector<std::vector<std::string>> rows{
      {"Class", "Labelled", "Predicted", "Mean confidence", "Under 0.5"}};
  for (const auto& [id, counts] : counts_by_class) {
    const auto& [labelled, predicted, uncertain, confidence_sum] = counts;
    rows.push_back({get_name(view.class_names, id), text(labelled), text(predicted),
                    predicted > 0 ? format_confidence(confidence_sum / double(predicted)) : "",
                    text(uncertain)});
  }
  return table(rows);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
