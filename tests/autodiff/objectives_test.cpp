#include "autodiff_support.hpp"

namespace self_supervised_test {

using namespace autodiff_support;

// A mean teacher (Tarvainen and Valpola 2017), with a term that prevents collapse.
struct MeanTeacher {
  double teacher_decay = 0.75;
  static constexpr Index view_count = 2;
  static std::string name() { return "MeanTeacher"; }

  static Variable compute_loss(ViewBatch<double>& batch) {
    const Variable z = batch.get_embedding(0);
    return sum(square(z - batch.get_teacher_embedding(1))) +
           sum(square(z - slice_cols(batch.get_input(), {0, z.cols()})));
  }
};

// A module that defines only its forward pass, with noise.
struct NoisyGain {
  static std::string name() { return "NoisyGain"; }

  static Variable forward(const Variable& x, ModuleContext& context) {
    const Variable y = x * context.get_vector("gain", x.cols(), 1);
    return context.is_training() ? y + 0.1 * context.sample_normal(x.cols()) : y;
  }
};

template <class Goal, class Encoder, class Head, class Views>
auto make_layer(Goal objective, Encoder encoder, Head head, Views views,
                std::optional<ImageShape> image = {}) {
  return SelfSupervised<Goal, Encoder, Head, Views, double>{
      objective,
      encoder,
      head,
      views,
      {.image = image, .training = {.epochs = 3, .batch = 16, .rate = 3e-3}}};
}

void check_gradient(auto layer, const Matrix<double>& x) {
  layer.fit(x);
  const detail::ForcedTeams teams(2);
  CHECK(gradient_error(layer, to_matrix(block_of(x).top(16))) < 1e-6);
}

TEST_CASE("the objectives' gradients match finite differences") {
  const auto x = clustered_matrix<double>(32, 16);
  const ImageShape image{1, 4, 4};
  const auto vicreg = make_layer(VICReg{}, Network{Convolution{2}, BatchNorm<Tanh>{}, NoisyGain{}},
                                 Dense{3}, Distortions{Affine{}}, image);
  CHECK_LAYER(vicreg, x);
  check_gradient(vicreg, x);
  check_gradient(make_layer(VariationalAutoencoder{}, Dense{6}, Dense{16}, Distortions<>{}), x);
  check_gradient(make_layer(MaskedAutoencoder{.patch_size = 2},
                            Network{PatchEmbedding{4, 2}, transformer_block(4, 2)}, Dense{16},
                            Distortions<>{}, image),
                 x);
}

TEST_CASE("VICReg's terms match their definitions") {
  auto layer = make_layer(VICReg{.invariance = 1, .variance = 2, .covariance = 3}, Dense{5},
                          Network<>{}, Distortions<>{});
  for (const Index rows : {4, 16}) {
    const auto x = clustered_matrix<double>(rows, 6);
    const Matrix<double> z = layer.fit(x).transform(x);
    double expected = 0;
    for (Index i = 0; i < 5; ++i) {
      for (Index j = 0; j < 5; ++j) {
        double product = 0;
        double first = 0;
        double second = 0;
        for (Index r = 0; r < rows; ++r) {
          product += z(r, i) * z(r, j);
          first += z(r, i);
          second += z(r, j);
        }
        const double covariance = (product - first * second / double(rows)) / double(rows - 1);
        expected += i == j ? 2 * std::max(0.0, 1 - std::sqrt(covariance + 1e-4)) / 5
                           : 2 * 3 * covariance * covariance / 5;
      }
    }
    CHECK(layer.loss(x) == doctest::Approx(expected));
  }
}

TEST_CASE("the teacher is a moving average of the student") {
  const auto x = clustered_matrix<double>(16, 6);
  auto layer = make_layer(MeanTeacher{}, Dense{5}, Dense{3}, Distortions{Masking{}});
  const Matrix<double> before = layer.fit(x).parameters()["teacher.network.weights"];
  layer.partial_fit(x);
  const Matrix<double> student = layer.parameters()["network.weights"];
  CHECK(largest_difference(before, student) > 1e-4);
  CHECK(largest_difference(layer.parameters()["teacher.network.weights"],
                           Matrix<double>(0.75 * before + 0.25 * student)) < 1e-12);
}

}  // namespace self_supervised_test
