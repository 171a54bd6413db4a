#pragma once

// What the files in this directory hold. Both the release and today's headers must compile this.

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "layerwise/layerwise.hpp"
// The release needs the layers to come first.
#include "layerwise/finetune.hpp"
#include "layerwise/io.hpp"
#include "layerwise/recipes.hpp"
#include "layerwise/selection.hpp"

namespace released {

using namespace layerwise;

enum class Kind { table, table_with_outliers, counts, images };

/// Row r is of class r % 3. Each value is a whole number of 64ths, so every build has the same
/// bits.
inline Data rows_of(Kind kind, Index count, unsigned seed) {
  std::mt19937 bits(seed);
  const Index cols = kind == Kind::counts ? 120 : (kind == Kind::images ? 42 : 8);
  auto x = empty_matrix<float>(count, cols);
  for (Index r = 0; r < count; ++r) {
    for (Index c = 0; c < cols; ++c) {
      const bool typical = c % 3 == r % 3;
      const auto draw = bits();
      const auto words = draw % (typical ? 16 : 128) == 0 ? 1 + bits() % 3 : 0;
      x(r, c) = kind == Kind::counts ? float(words) : float(draw % 40 + (typical ? 24 : 0)) / 64;
    }
  }
  if (kind == Kind::table_with_outliers) x(3, 2) = 1e4;
  return kind == Kind::counts ? Data(to_sparse(x)) : Data(x);
}

inline Data source_of(Kind kind) { return rows_of(kind, 48, 1); }
inline Data target_of(Kind kind) { return rows_of(kind, 36, 2); }
inline Data new_rows_of(Kind kind) { return rows_of(kind, 5, 3); }
inline Vector<Index> source_labels() { return xt::arange(48) % 3; }

inline const Training briefly{.epochs = 4, .batch = 12, .rate = 0.01};
inline DAE<> small_dae() { return DAE<>{{.hidden = 6, .training = briefly}}; }
inline RBM<> small_rbm() { return RBM<>{{.hidden = 6, .training = briefly}}; }

struct SavedStack {
  std::string name;
  AnyStack stack;
  Kind kind = Kind::table;
};

inline std::vector<SavedStack> saved_stacks() {
  using Pair = SideBySide<AnyLayer, AnyLayer>;
  const PCA pca{{.components = 4, .whiten = true}};
  const TransductivePCA on_target{{.components = 2}};
  const PatchOptions patches{.image = {1, 6, 7}, .size = 3, .grid = 2, .samples = 200};
  return {{"scaling/binarize", Binarize{{.threshold = 0.5}}},
          {"scaling/contrast_normalize", ContrastNormalize{}},
          {"scaling/power_transform", PowerTransform{}},
          {"scaling/row_normalize", RowNormalize{}},
          {"scaling/scale_non_zeros", ScaleNonZeros{}, Kind::counts},
          {"scaling/select_active", SelectActive{{.min_rows = 2}}, Kind::counts},
          {"scaling/spherize", Spherize{}},
          {"scaling/standardize", Standardize{}},
          {"scaling/standardize_wild", Standardize{}, Kind::table_with_outliers},
          {"scaling/tf_idf", TfIdf{}, Kind::counts},
          {"scaling/uniformize", Uniformize{}},
          {"scaling/uniformize_non_zeros", UniformizeNonZeros{}, Kind::counts},
          {"layers/pca", pca},
          {"layers/pca_sparse", pca, Kind::counts},
          {"layers/zca", ZCA{}},
          {"layers/ica", ICA{{.components = 3}}},
          {"layers/neighbour_whiten", NeighbourWhiten{}},
          {"layers/k_means", KMeans{{.clusters = 4}}},
          {"layers/k_means_ensemble", KMeansEnsemble{{.runs = 2}}},
          {"layers/spectral_embedding", SpectralEmbedding{{.components = 3}}},
          {"layers/marginalized_dae", MarginalizedDAE{}},
          {"layers/dae", small_dae()},
          {"layers/dae_wild", small_dae(), Kind::table_with_outliers},
          {"layers/dae_sampled", DAE<>{{.hidden = 6, .sampled = true, .training = briefly}},
           Kind::counts},
          {"layers/cae", CAE<>{{.hidden = 6, .training = briefly}}},
          {"layers/rbm", small_rbm()},
          {"layers/spike_slab", SpikeSlabRBM<>{{.hidden = 4, .pool = 2, .training = briefly}}},
          {"composites/marks",
           {SourceAndTarget<SelectActive>{}, TargetThenSource<DAE<>>{small_dae()},
            SourceThenTarget<DAE<>>{small_dae()}, on_target}},
          {"composites/side_by_side", Pair{pca, small_dae()}.weighted(0.5, 1)},
          {"composites/part_left_out", Pair{pca, small_dae()}.weighted(0, 1)},
          {"composites/marked_parts", Pair{on_target, SourceThenTarget<DAE<>>{small_dae()}}},
          {"composites/patches", Patches<AnyLayer>{patches, small_dae()}, Kind::images}};
}

struct SavedRecipe {
  std::string name, recipe;
  Kind kind = Kind::table;
};

inline std::vector<SavedRecipe> saved_recipes() {
  return {{"recipes/auto_table", "auto"},
          {"recipes/auto_counts", "auto", Kind::counts},
          {"recipes/auto_image", "auto", Kind::images},
          {"recipes/avicenna", "avicenna"},
          {"recipes/harry", "harry", Kind::counts},
          {"recipes/rita", "rita"},
          {"recipes/sylvester", "sylvester"},
          {"recipes/terry", "terry", Kind::counts},
          {"recipes/classic", "classic"}};
}

using InDouble = Stack<BasicPCA<double>, Autoencoder<Sigmoid, SquaredError, double>>;
using Encoders = Stack<Standardize, DAE<>, DAE<>>;
using Machines = Stack<RBM<>, RBM<>>;

/// The stack whose `adapt` was stopped after two of its four epochs, under a Checkpoint.
inline AnyStack checkpointed_stack() { return SourceThenTarget<DAE<>>{small_dae()}; }

/// The search of six trials that was stopped after four.
inline SearchResult journalled_search(SearchOptions options) {
  const Space space = [](Sampler& draw) {
    return DAE<>{{.hidden = draw.integer(2, 9), .training = briefly}};
  };
  options.trials = 3;
  options.snapshots = {1, 2};
  options.at_once = 1;
  const auto criterion = held_out_loss(source_of(Kind::table), target_of(Kind::table));
  return greedy_search(criterion, {space, space}, options);
}

/// What each model gave for its new rows, by the model's name. It is saved as a model is.
struct Features {
  std::map<std::string, Matrix<float>> of;

  static std::string name() { return "Features"; }

  void describe_all(Fields& fields) {
    Index count = std::ssize(of);
    fields.learned("count", count);
    auto next = of.begin();
    for (Index i = 0; i < count; ++i) {
      std::string model = fields.loads() ? "" : (next++)->first;
      fields.learned(text(i, ".model"), model);
      Index cols = block_of(of[model]).cols;
      fields.learned(text(i, ".cols"), cols);
      fields.state(model, of[model], {5, cols});
    }
  }
};

template <class Model>
Matrix<float> features_of(const Model& model, Kind kind = Kind::table) {
  const auto features = model.transform(new_rows_of(kind));
  return materialize(as_rows<float>(features));
}

}  // namespace released
