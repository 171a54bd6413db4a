// Times every layer and reader over many shapes, to show the slow corners. A job is named
// kind/shape/action, and "1009x503s11" is sparse with 11 non-zeros a row. A cell is a stored number
// of the input, or of the file in a save or a load.

#include <iostream>

#include "layerwise/layerwise.hpp"
#include "sweep_layers.hpp"
#include "sweep_readers.hpp"

namespace sweep {
namespace {

constexpr Index fits_as_dense = 110'000'000;

void time_closed_forms(Sweep& sweep) {
  const Limits makes_dense{.cells = fits_as_dense};
  time_layer(sweep, "Standardize", Standardize{}, makes_dense);
  time_layer(sweep, "ContrastNormalize", ContrastNormalize{}, makes_dense);
  time_layer(sweep, "Spherize", Spherize{}, makes_dense);
  time_layer(sweep, "Uniformize", Uniformize{}, makes_dense);
  time_layer(sweep, "UniformizeNonZeros", UniformizeNonZeros{});
  time_layer(sweep, "RowNormalize", RowNormalize{});
  time_layer(sweep, "PowerTransform", PowerTransform{});
  time_layer(sweep, "TfIdf", TfIdf{});
  time_layer(sweep, "Binarize", Binarize{});
  time_layer(sweep, "ScaleNonZeros", ScaleNonZeros{});
  time_layer(sweep, "SelectActive", SelectActive{});
  time_layer(sweep, "Tame", Tame{});
  time_layer(sweep, "Balance", Balance{}, makes_dense);
  time_layer(sweep, "SideBySide", SideBySide<Standardize, Binarize>{}, Limits{.cells = 10'000'000});

  const Limits compares_rows{.min_rows = 2, .cells = fits_as_dense};
  const Limits squares_width{.min_rows = 2, .cols = 2'000};
  time_layer(sweep, "PCA", PCA{}, Limits{.min_rows = 2});
  time_layer(sweep, "ZCA", ZCA{}, squares_width);
  time_layer(sweep, "ICA", ICA{}, Limits{.min_rows = 2, .cols = 600, .cells = 10'000'000});
  time_layer(sweep, "NeighbourWhiten", NeighbourWhiten{}, squares_width);
  time_layer(sweep, "ClassWhiten", ClassWhiten{}, squares_width);
  time_layer(sweep, "Typicality", Typicality{}, compares_rows);
  time_layer(sweep, "MarginalizedDAE", MarginalizedDAE{}, squares_width);
  time_layer(sweep, "KMeans", KMeans{}, compares_rows);
  time_layer(sweep, "KMeansEnsemble", KMeansEnsemble{}, compares_rows);
  time_layer(sweep, "SpectralEmbedding", SpectralEmbedding{},
             Limits{.min_rows = 2, .rows = 100'000, .cells = 10'000'000});
  for (const ImageShape image : {ImageShape{1, 9, 7}, ImageShape{3, 31, 33}}) {
    time_layer(sweep, "Patches", Patches<KMeans>{{.image = image}}, Shape{503, image.size()});
  }
}

// One epoch in place of the default, which would only repeat it.
template <class Trained>
void time_trained(Sweep& sweep, const std::string& kind) {
  const auto with_batch = [](Index batch) {
    typename Trained::Options options;
    options.training.epochs = 1;
    options.training.batch = batch;
    return AnyLayer(Trained(options));
  };
  time_layer(sweep, kind, with_batch(Training{}.batch),
             Limits{.rows = 100'000, .cols = 2'000, .cells = 2'000'000});
  time_batches(sweep, kind, with_batch);
}

void time_all(Sweep& sweep) {
  time_closed_forms(sweep);
  time_trained<Autoencoder<>>(sweep, "Autoencoder");
  time_trained<DAE<>>(sweep, "DAE");
  time_trained<CAE<>>(sweep, "CAE");
  time_trained<RBM<>>(sweep, "RBM");
  time_trained<SpikeSlabRBM<>>(sweep, "SpikeSlabRBM");
  for (const Shape shape : shapes) time_readers(sweep, shape);
}

}  // namespace
}  // namespace sweep

int main(int argc, char** argv) {
  try {
    sweep::Sweep jobs(argc > 1 ? argv[1] : "");
    sweep::time_all(jobs);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
