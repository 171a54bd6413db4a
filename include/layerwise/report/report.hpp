#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/alc.hpp"
#include "layerwise/report/filters.hpp"
#include "layerwise/report/labelling/form.hpp"
#include "layerwise/report/labelling/summary.hpp"
#include "layerwise/report/layer_view.hpp"
#include "layerwise/report/model_charts.hpp"
#include "layerwise/report/scatter_plots.hpp"
#include "layerwise/report/search_charts.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Display options of `Report::add_stack`.
struct StackView {
  std::optional<ImageShape> image{};  // required to draw filters
  TrainingLog training{};
  std::vector<std::string> class_names{};  // by class id
  AlcOptions alc{};
  Index points = 3000;  // maximum rows in a scatter plot

  void describe(Fields& fields) {
    fields.option("points", points, at_least(1));
    fields.part("alc", alc);
  }
};

/// Builds one self-contained HTML page. Sections appear in the order in which they are added, and
/// all text is escaped. A call that throws adds nothing.
class Report {
 public:
  explicit Report(std::string title = "Report") : title_(std::move(title)) {}

  Report& add_heading(std::string_view content) {
    return add(detail::report::element("h2", content));
  }
  Report& add_text(std::string_view content) { return add(detail::report::element("p", content)); }

  /// The first row is the header.
  Report& add_table(const std::vector<std::vector<std::string>>& rows) {
    return add(detail::report::table(rows));
  }

  /// Adds the best trials, the running best score with its bootstrap band, and the score against
  /// each option.
  Report& add_search(const std::vector<ReportedTrial>& trials, const SearchView& view = {}) {
    return add(detail::report::search_section(trials, view));
  }

  /// Adds a chart of the learning curves, and one of their areas.
  Report& add_scores(const std::vector<NamedAlc>& scores, const std::string& title = "ALC") {
    return add(detail::report::learning_curves(scores))
        .add(detail::report::alc_bars(scores, title));
  }

  Report& add_training(const TrainingLog& log) {
    for (const auto& curve : log.curves()) {
      add(detail::report::training_curve(curve));
      if (!curve.steps.empty()) add(detail::report::loss_terms(curve));
    }
    return *this;
  }

  template <Input X>
  Report& add_filters(std::string_view title, const X& filters, const ImageShape& shape,
                      const FilterOptions& options = {}, std::string_view note = "") {
    using namespace detail::report;
    return add(figure(title,
                      text("<img alt='", escaped(title), "' src='data:image/png;base64,",
                           base64(filters_png(filters, shape, options)), "'>\n"),
                      note));
  }

  /// Adds the summary, spectra, scatter plots and filters of a fitted stack or layer on `target`.
  /// `labels` are used only for scores and colours. Throws NotFitted if a layer is unfitted.
  template <Layer L, Input X, Labels Y>
  Report& add_stack(const L& stack, const X& target, const Y& labels, const StackView& view = {}) {
    const auto x = as_rows<float>(target);
    return add_model(views_of(stack), x, detail::membership(labels, x.rows()), view);
  }

  template <Layer L, Input X>
  Report& add_stack(const L& stack, const X& target, const StackView& view = {}) {
    return add_model(views_of(stack), as_rows<float>(target), std::nullopt, view);
  }

  /// A round of a Labeller on `x`: a form for labelling the asked rows and correcting the doubted
  /// ones, a map of the classes, and their counts. `prediction` is empty before there are classes.
  /// Throws InvalidInput if `prediction`, `view` or the model's doubts are not of the rows of `x`.
  template <class Model, Input X>
    requires requires(const Model& model) { model.doubts(); }
  Report& add_labelling(const Model& model, const X& x, const Prediction& prediction,
                        const LabellingView& view = {}) {
    return add_round(as_rows<float>(x), prediction, model.doubts(), view,
                     [&](const Rows<float>& rows) { return model.transform(rows); });
  }

  std::string html() const { return detail::report::page(title_, body_); }

  /// Writes the page to `path` atomically. Throws FileError on failure.
  void write(const std::filesystem::path& path) const { write_file(path, html()); }

 private:
  using Views = std::vector<detail::report::LayerView>;

  Report& add(const std::string& markup) {
    body_ += markup;
    return *this;
  }

  Report& add(const detail::report::Chart& chart) {
    return add(detail::report::SvgRenderer(chart).html());
  }

  Report& add_round(const Rows<float>& x, const Prediction& prediction,
                    const std::vector<Doubt>& doubts, const LabellingView& view,
                    FunctionRef<Matrix<float>(const Rows<float>&)> transform) {
    using namespace detail::report;
    check_round(x.rows(), prediction, doubts, view);
    Report part;
    part.add(LabellingForm(x, prediction, doubts, view).render());
    part.add_heading("The rows").add(make_class_map(x, prediction, view, transform));
    if (prediction.classes.size() > 0) {
      part.add_heading("The classes").add(render_class_table(prediction, view));
    }
    return add(part.body_);
  }

  template <Layer L>
  static Views views_of(const L& stack) {
    Views views;
    detail::report::add_views(stack, views);
    return views;
  }

  static std::string brief(const std::string& options) {
    constexpr std::size_t max_length = 400;
    return options.size() > max_length
               ? options.substr(0, options.rfind(", ", max_length)) + ", and more"
               : options;
  }

  // Returns the input, followed by the output of each layer.
  static std::vector<Rows<float>> stages_of(const Views& layers, const Rows<float>& target) {
    constexpr Index max_cached_values = Index{1} << 25;  // larger outputs stay lazy
    check_rows(target, "the target");
    std::vector<Rows<float>> stages{target};
    for (const auto& layer : layers) {
      auto x = layer.apply(stages.back());
      if (x.is_on_demand() && x.rows() * x.cols() <= max_cached_values)
        x = Rows<float>(materialize(x));
      check_rows(x, "the output of " + layer.name);
      stages.push_back(x);
    }
    return stages;
  }

  Report& add_model(const Views& layers, const Rows<float>& target,
                    const std::optional<detail::Membership>& labels, const StackView& given) {
    const auto view = checked_options("report", given);
    if (view.image) view.image->check_columns(target.cols());
    const auto stages = stages_of(layers, target);
    Report part;
    part.add_summary(layers, stages, labels, view.alc);
    part.add_training(view.training);
    for (Index at = 0; at < std::ssize(layers); ++at) {
      if (layers[at].shares.empty()) continue;
      part.add(detail::report::spectrum(detail::report::layer_title(at, layers[at].name),
                                        layers[at].shares));
    }
    part.add_clouds(stages, !layers.empty() && !layers.back().shares.empty(),
                    labels.value_or(detail::Membership{}), view);
    if (view.image) part.add_layer_filters(layers, stages, *view.image);
    return add(part.body_);
  }

  void add_summary(const Views& layers, const std::vector<Rows<float>>& stages,
                   const std::optional<detail::Membership>& labels, const AlcOptions& options) {
    std::vector<std::vector<std::string>> rows{{"Layer", "Width", "Options"}};
    if (labels) rows[0].insert(rows[0].begin() + 2, "ALC");
    std::vector<NamedAlc> scores;
    for (Index at = -1; at < std::ssize(layers); ++at) {
      const auto& x = stages[at + 1];
      const auto name = at < 0 ? "input" : detail::report::layer_title(at, layers[at].name);
      rows.push_back({name, text(x.cols()),
                      at < 0 ? text(x.rows(), x.is_sparse() ? " sparse" : "", " rows")
                             : brief(layers[at].options)});
      if (!labels) continue;
      scores.push_back({name, detail::learning_curve(as_rows<double>(x), *labels, options)});
      rows.back().insert(rows.back().begin() + 2, detail::report::score_text(scores.back().result));
    }
    add_heading("The stack on the target").add_table(rows);
    if (labels) add_scores(scores, "ALC after each layer");
  }

  void add_clouds(const std::vector<Rows<float>>& stages, bool ordered,
                  const detail::Membership& labels, const StackView& view) {
    const detail::report::ScatterPlots clouds(stages[0].rows(), view.points, labels,
                                              view.class_names);
    const auto features = clouds.sample(stages.back());
    add_heading("The target's rows");
    add(clouds.neighbourhoods(clouds.sample(stages[0]), "the input"));
    add(clouds.neighbourhoods(features, "the features"));
    add(clouds.leading(features, "the features", ordered));
  }

  void add_layer_filters(const Views& layers, const std::vector<Rows<float>>& stages,
                         const ImageShape& image) {
    bool first = true;
    for (Index at = 0; at < std::ssize(layers); ++at) {
      const auto filters = detail::report::filters_as_input(layers, at, stages[at]);
      if (filters.size() == 0) continue;
      if (std::exchange(first, false)) add_heading("Filters");
      const Index count = block_of(filters).rows;
      add_filters("Filters of layer " + detail::report::layer_title(at, layers[at].name), filters,
                  image, {},
                  text(count < layers[at].filter_count ? text("The first ", count, " of ") : "All ",
                       layers[at].filter_count, at > 0 ? ", decoded by the layers below" : "",
                       ". Grey is zero, and each has its own contrast."));
    }
  }

  std::string title_;
  std::string body_;
};

}  // namespace layerwise::inline LAYERWISE_ABI
