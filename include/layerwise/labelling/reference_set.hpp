#pragma once

#include "layerwise/labelling/graph.hpp"
#include "layerwise/recipes/auto.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::labelling {

using Features = FunctionRef<Rows<float>(const Rows<float>&)>;

// Centres rows, and scales them to a mean squared length of 1.
class Normalizer {
 public:
  Matrix<float> fit(Matrix<float> x) {
    const auto s = column_statistics(Rows<float>(block_of(std::as_const(x))));
    const double scale = inverse_or_zero<float>(std::sqrt(s.total_variance()));
    map_ = {block_of(x).cols, [&](Index c) { return s.mean[c]; }, [=](Index) { return scale; }};
    map_.clamp_to(1e6);
    return apply(std::move(x));
  }

  Matrix<float> apply(Matrix<float> x) const {
    map_.apply(block_of(x), block_of(x));
    return x;
  }

  void describe(Fields& fields, std::string_view name, Index cols) {
    map_.describe(fields, name, cols);
  }

 private:
  ColumnMap<float> map_;
};

// The unsupervised part of the classifier: the maps to each view, two graphs, and the means of the
// plain graph's groups in each view.
class ReferenceSet {
 public:
  // Call it once. Returns the encoded `sample`, whose last `topic_count` columns encode one text.
  EncodedRows fit(const Rows<float>& sample, DataKind kind, Index topic_count, Features features) {
    kind_ = kind;
    input_count_ = sample.cols();
    sample_size_ = sample.rows();
    has_scores_ = !sample.is_sparse();
    build_stacks(topic_count);
    if (has_scores_) scores_.fit(sample);
    EncodedRows encoded;
    auto& views = encoded.views;
    views[learned] = normalizers_[learned].fit(materialize(features(sample)));
    views[plain] = normalizers_[plain].fit(materialize(plain_.fit(sample, sample).apply(sample)));
    const Rows<float> points(block_of(std::as_const(views[plain])));
    const auto whitened = materialize(white_.fit(points).apply(points));
    learned_means_ =
        graphs_[0].fit(block_of(views[plain])).compute_means<float>(block_of(views[learned]));
    graphs_[1].fit(block_of(whitened));

    auto [links, node_distances] = graphs_[0].attach(block_of(views[plain]));
    const auto outlier_scores = compute_outlier_scores(sample);
    // A row of the sample is part of its node, so it lies nearer to it than a new row would.
    set_inlier_bounds(node_distances, outlier_scores, 1.2F);
    encoded.links = {std::move(links), graphs_[1].attach(block_of(whitened)).links};
    encoded.inlier_weights = compute_inlier_weights(node_distances, outlier_scores);
    return encoded;
  }

  DataKind kind() const { return kind_; }
  Index input_count() const { return input_count_; }
  const Graph& get_graph(std::size_t index) const { return graphs_[index]; }

  // A row for each node of the plain graph.
  Block<const float> get_means(View view) const {
    return view == plain ? graphs_[0].get_means() : block_of(learned_means_);
  }

  EncodedRows encode(const Rows<float>& x, Features features) const {
    return stored_rows_.encode(x, [&](const Rows<float>& rows) -> EncodedRows {
      auto points = normalizers_[plain].apply(materialize(plain_.apply(rows)));
      auto [links, node_distances] = graphs_[0].attach(block_of(points));
      const auto whitened = materialize(white_.apply(Rows<float>(block_of(std::as_const(points)))));
      EncodedRows encoded{
          {normalizers_[learned].apply(materialize(features(rows))), std::move(points)},
          {std::move(links), graphs_[1].attach(block_of(whitened)).links},
          compute_inlier_weights(node_distances, compute_outlier_scores(rows)),
          rows};
      // Rounding, as by another compiler, changes a stored row's hash but hardly its position.
      constexpr float max_rounding_distance = 1e-4F;
      for (Index r = 0; r < rows.rows() && !graphs_[0].is_coarsened(); ++r) {
        if (node_distances(r) < max_rounding_distance)
          encoded.set_row(r, stored_rows_.get_rows(), encoded.links[0].nodes(r, 0));
      }
      return encoded;
    });
  }

  void describe(Fields& fields, Index feature_count) {
    fields.choice("kind", kind_, {"table", "counts", "image", "embedding"});
    fields.learned("inputs", input_count_, any_width);
    fields.learned("rows", sample_size_, at_least(2).at_most(1e6));
    fields.learned("has_scores", has_scores_);
    if (fields.loads()) build_stacks();
    if (has_scores_) fields.group("scores", [&] { scores_.describe_all(fields); });
    fields.group("plain", [&] { plain_.describe_all(fields); });
    fields.group("white", [&] { white_.describe_all(fields); });
    const Index width = plain_.outputs();
    normalizers_[learned].describe(fields, "learned", feature_count);
    normalizers_[plain].describe(fields, "plain", width);
    fields.group("plain_graph", [&] { graphs_[0].describe(fields, sample_size_, width); });
    fields.group("white_graph", [&] { graphs_[1].describe(fields, sample_size_, width); });
    fields.state("learned_rows", learned_means_, {graphs_[0].node_count(), feature_count});
    if (graphs_[0].is_coarsened() != graphs_[1].is_coarsened()) {
      throw InvalidInput("only one of the two graphs has the field node_count");
    }
    if (!graphs_[0].is_coarsened()) return describe_stored_rows(fields);
    fields.learned("max_inlier_gap", max_inlier_distance_, above(0));
    fields.learned("max_inlier_score", max_inlier_score_, above(0));
  }

 private:
  // The plain view keeps every column and direction that it can, since the class may depend on one
  // that the features attenuate. Whitening it amplifies directions of low variance, such as those
  // that distinguish faces under changing light.
  void build_stacks(Index topic_count = 0) {
    const PCA narrow{{.components = std::min({Index{256}, sample_size_, input_count_})}};
    if (kind_ == DataKind::image) {
      plain_ = {Tame{}, ContrastNormalize{{.damping = 0.001}}, narrow};
    } else if (kind_ == DataKind::counts) {
      plain_ = {Tame{{TameUnit::median}}, weighted_words(), PCA{{.limit = 256}}, RowNormalize{}};
    } else if (kind_ == DataKind::embedding) {
      plain_ = {Spherize{}, narrow};
    } else {
      plain_ = {Balance{{.lone_weight = 1, .flag_step = 1.4, .group_width = topic_count}},
                input_count_ > 256 ? AnyStack{narrow} : AnyStack{}};
    }
    white_ = {ZCA{{.damping = 0.03}}};
    if (input_count_ >= 8) white_.add(RowNormalize{});  // in fewer, a row's length is informative
  }

  // A model whose nodes are single rows recognises those rows by their hashes.
  void describe_stored_rows(Fields& fields) {
    fields.state("oddness", stored_outlier_scores_, {sample_size_});
    fields.state("hashes", stored_hashes_, {sample_size_});
    if (!fields.loads()) return;
    auto [links, node_distances] = graphs_[0].attach_own_rows();
    set_inlier_bounds(node_distances, stored_outlier_scores_, 1);
    stored_rows_ = {{{learned_means_, materialize(Rows<float>(get_means(plain)))},
                     {std::move(links), graphs_[1].attach_own_rows().links},
                     compute_inlier_weights(node_distances, stored_outlier_scores_),
                     {}},
                    stored_hashes_};
  }

  void set_inlier_bounds(const Vector<float>& node_distances, const Vector<float>& outlier_scores,
                         float distance_factor) {
    const auto find_99th_percentile = [](Vector<float> values) {
      auto* const position = values.data() + Index(0.99 * double(values.size() - 1));
      std::nth_element(values.data(), position, values.data() + values.size());
      return *position;
    };
    max_inlier_distance_ = std::max(distance_factor * find_99th_percentile(node_distances), 0.1F);
    max_inlier_score_ = std::max(find_99th_percentile(outlier_scores), 1.0F);
  }

  // The root mean square of each row's standard scores. The views hide outliers by repairing them.
  Vector<float> compute_outlier_scores(const Rows<float>& x) const {
    auto result = filled_vector(x.rows(), 0.0F);
    if (!has_scores_) return result;
    const auto scores = scores_.apply(x);
    run_team(team_size(scores), [&](const Worker& worker) {
      for_each_block(scores, worker, [&](Range rows, Block<const float> block) {
        for (Index r = 0; r < block.rows; ++r) {
          const double sum = sum_cells<float>({r, r + 1}, {0, block.cols}, [=](auto at) {
            return math::min(at(block) * at(block), Pack<float>(100));
          });
          result(rows.begin + r) = float(std::sqrt(sum / double(block.cols)));
        }
      });
    });
    return result;
  }

  Matrix<float> compute_inlier_weights(const Vector<float>& node_distances,
                                       const Vector<float>& outlier_scores) const {
    auto result = empty_matrix<float>(std::ssize(node_distances), 1);
    for (std::size_t r = 0; r < node_distances.size(); ++r) {
      const float excess = std::max({node_distances(r) / max_inlier_distance_,
                                     outlier_scores(r) / max_inlier_score_, 1.0F}) -
                           1;
      result(r, 0) = std::exp(-2 * excess * excess);
    }
    return result;
  }

  DataKind kind_ = DataKind::table;
  Index input_count_ = 0;
  Index sample_size_ = 0;
  bool has_scores_ = false;
  Standardize scores_;
  AnyStack plain_, white_;
  std::array<Normalizer, 2> normalizers_;
  std::array<Graph, 2> graphs_;
  Matrix<float> learned_means_;
  float max_inlier_distance_ = 1;
  float max_inlier_score_ = 1;

  // Empty if the graphs are coarsened.
  Vector<float> stored_outlier_scores_;
  Vector<Index> stored_hashes_;
  EncodingCache stored_rows_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::labelling
