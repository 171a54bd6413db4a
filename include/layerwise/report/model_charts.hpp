#pragma once

#include <string>
#include <vector>

#include "layerwise/alc/curve.hpp"
#include "layerwise/report/chart.hpp"
#include "layerwise/report/training_log.hpp"

namespace layerwise::inline LAYERWISE_ABI {

struct NamedAlc {
  std::string name;
  AlcResult result;
};

namespace detail::report {

// Returns a layer's heading. A long name loses its template arguments.
inline std::string layer_title(Index position, const std::string& name) {
  constexpr std::size_t longest = 60;
  return text(position, ": ", name.size() > longest ? name.substr(0, name.find('<')) : name);
}

inline std::string score_text(const AlcResult& result) {
  return decimals(result.score, 3) + "\u00a0\u00b1\u00a0" + decimals(result.error, 3);
}

inline Chart learning_curves(const std::vector<NamedAlc>& scores) {
  Chart chart{.title = "Learning curves",
              .x_label = "labelled rows",
              .y_label = "AUC",
              .note =
                  "A Hebbian classifier, each class against the rest. Chance is 0.5. Error "
                  "bars are one standard error over the draws.",
              .x_spacing = Spacing::doubling};
  for (const auto& score : scores) {
    Series series{score.name, Mark::line, std::ssize(chart.series) % colours};
    for (const auto& p : score.result.curve) {
      series.points.push_back({double(p.size), p.auc, p.auc - p.error, p.auc + p.error});
    }
    chart.series.push_back(series);
  }
  return chart;
}

inline Chart alc_bars(const std::vector<NamedAlc>& scores, const std::string& title) {
  Chart chart{.title = title,
              .x_label = "ALC",
              .y_label = "features",
              .note =
                  "The area under each learning curve: 0 by chance and 1 at best, with one "
                  "standard error."};
  for (const auto& score : scores) {
    const Index lane = std::ssize(chart.words);
    const AlcResult& r = score.result;
    chart.words.push_back(decimals(r.score, 3) + "\u2003" + score.name);
    chart.series.push_back({"",
                            Mark::bars,
                            lane % colours,
                            {{r.score, double(lane), r.score - r.error, r.score + r.error}}});
  }
  return chart;
}

// Adds a point at `x` to the series of each of `terms`. A term has the same colour in every chart.
inline void add_term_points(std::vector<Series>& series, double x, const LossTermMap& terms) {
  Index colour = 2;  // after those of the two losses
  for (const auto& [name, value] : terms) {
    auto found = std::ranges::find(series, name, &Series::name);
    if (found == series.end()) found = series.insert(found, {name, Mark::line, colour % colours});
    found->points.push_back({x, value});
    ++colour;
  }
}

inline Chart training_curve(const TrainingLog::Curve& curve) {
  Series training{"training rows", Mark::line, 0};
  Series held_out{"held-out rows", Mark::line, 1};
  for (const auto& epoch : curve.epochs) {
    training.points.push_back({double(epoch.number), epoch.loss});
    held_out.points.push_back({double(epoch.number), epoch.held_out_loss.value_or(NAN)});
  }
  std::vector<Series> series{training, held_out};
  for (const auto& epoch : curve.epochs) add_term_points(series, double(epoch.number), epoch.terms);
  return {.title = "Training of layer " + layer_title(curve.position, curve.layer),
          .x_label = "epoch",
          .y_label = "mean loss per row",
          .x_spacing = Spacing::whole,
          .series = series};
}

// Plots the named terms of `curve.steps`, averaged over consecutive steps if there are many.
inline Chart loss_terms(const TrainingLog::Curve& curve) {
  constexpr Index max_points = 200;
  Chart chart{.title = "Loss terms of layer " + layer_title(curve.position, curve.layer),
              .x_label = "step",
              .y_label = "mean per row",
              .x_spacing = Spacing::whole};
  const Index count = std::ssize(curve.steps);
  for_each_chunk({0, count}, divide_up(count, max_points), [&](Range steps) {
    LossTermMap means;
    for (Index s = steps.begin; s < steps.end; ++s) {
      for (const auto& [name, value] : curve.steps[s].terms)
        means[name] += value / double(steps.size());
    }
    add_term_points(chart.series, double(curve.steps[steps.end - 1].index + 1), means);
  });
  return chart;
}

/// `shares` are fractions of the total variance.
inline Chart spectrum(const std::string& name, const std::vector<double>& shares) {
  Series each{"each component", Mark::line, 0};
  Series left{"all later ones together", Mark::line, 1};
  double kept = 0;
  for (const double share : shares) {
    const auto component = static_cast<double>(each.points.size() + 1);
    kept += share;
    each.points.push_back({component, 100 * share});
    if (1 - kept > 1e-5) left.points.push_back({component, 100 * (1 - kept)});
  }
  return {.title = "Spectrum of layer " + name,
          .x_label = "component",
          .y_label = "% of the variance",
          .note = text("Together they keep ", decimals(100 * kept, 1), "% of the variance."),
          .x_spacing = Spacing::whole,
          .y_spacing = Spacing::logarithmic,
          .series = {each, left}};
}

}  // namespace detail::report
}  // namespace layerwise::inline LAYERWISE_ABI
