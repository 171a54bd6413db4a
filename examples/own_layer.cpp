// Two layers and a loss of your own: checked, stacked with the library's, saved and loaded.

#include <iostream>
#include <layerwise/alc.hpp>
#include <layerwise/check.hpp>
#include <layerwise/io.hpp>
#include <layerwise/layerwise.hpp>

#include "fashion.hpp"
#include "program.hpp"
#include "reconstruction_ica.hpp"

using namespace layerwise;

/// Like squared error near zero and absolute error far from it, so outliers weigh less.
struct PseudoHuber {
  static constexpr Domain domain = Domain::real;
  static std::string name() { return "PseudoHuber"; }
  static auto output(Value auto r) { return r; }

  // V is a number or a SIMD pack.
  template <Value V>
  static LossTerms<V> terms(V r, V target) {
    const V error = r - target;
    const V root = math::sqrt(V(1) + error * error);
    return {.value = root - V(1), .slope = error / root};
  }
};

struct ClipOptions {
  double deviations = 3;

  void describe(Fields& fields) { fields.option("deviations", deviations, above(0)); }
};

/// Clips each column to some deviations around its mean.
class Clip : public LayerWithOptions<Clip, ClipOptions> {
 public:
  using LayerWithOptions::LayerWithOptions;

  static std::string name() { return "Clip"; }
  Index outputs() const { return inputs(); }

  void learn(MatrixView<float> x) {
    const Vector<double> mean = xt::mean(x, {0});
    const Vector<double> margin =
        options().deviations * xt::sqrt(xt::mean(xt::square(x - mean), {0}));
    low_ = xt::cast<float>(mean - margin);
    high_ = xt::cast<float>(mean + margin);
  }

  // Called on blocks of rows, from several threads.
  Matrix<float> encode(MatrixView<float> x) const { return xt::clip(x, low_, high_); }

  // This is all that saving, loading and parameters() need.
  void describe(Fields& fields) {
    fields.parameter("low", low_, {inputs()});
    fields.parameter("high", high_, {inputs()});
  }

 private:
  Vector<float> low_;
  Vector<float> high_;
};

int main() {
  return run_program([] {
    const auto target = fashion::target();
    const auto sample = to_matrix(block_of(target.pixels).top(100).col_range({400, 410}));
    for (const auto& claim : check_layer(Clip{}, sample)) throw Error("Clip fails: ", claim);
    DAE<Tanh, PseudoHuber, double> small{{.hidden = 5, .training = {.epochs = 1}}};
    std::cout << "gradient error: " << gradient_error(small.fit(sample), sample) << '\n';

    tutorial::Rica rica{{.hidden = 5, .training = {.epochs = 1}}};
    for (const auto& claim : check_layer(rica, sample)) throw Error("Rica fails: ", claim);
    std::cout << "gradient error in float: " << gradient_error(rica.fit(sample), sample) << '\n';

    Stack stack{
        PCA{{.components = 64}}, Clip{{.deviations = 2.5}},
        DAE<Rectifier, PseudoHuber>{{.training = {.epochs = 5, .precision = Precision::fastest}}},
        TransductivePCA{{.components = 8}}};
    save(stack.fit(fashion::source().pixels, ProgressBar{}), "own_layer.safetensors");

    auto loaded = load<decltype(stack)>("own_layer.safetensors");
    const auto features = loaded.adapt(target.pixels).transform(target.pixels);
    std::cout << loaded << "\nalc: " << alc(features, target.labels).score << '\n';
  });
}
