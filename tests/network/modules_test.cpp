#include "network/network_support.hpp"

namespace modules_test {

using namespace network_support;

// A trained number for each cell of the input, whose gradient shows what comes back from above.
struct Offset {
  static std::string name() { return "Offset"; }
  static void plan(ModulePlan& plan) { plan.add_vector("offset", plan.in.size()); }

  template <Real T>
  void forward(Pass<T>& pass) const {
    for (Index r = 0; r < pass.in.rows; ++r) {
      for (Index c = 0; c < pass.in.cols; ++c)
        pass.out(r, c) = pass.in(r, c) + pass.arrays[0](0, c);
    }
  }

  template <Real T>
  void backward(Pass<T>& pass) const {
    detail::copy(pass.out_gradient, pass.in_gradient);
    for (Index r = 0; r < pass.in.rows; ++r) {
      for (Index c = 0; c < pass.in.cols; ++c) pass.gradients[0](0, c) += pass.out_gradient(r, c);
    }
  }
};

// On about `tries` numbers of each array.
double error_vs_finite_differences(Bench<double> bench, Index tries = 40, double step = 1e-6) {
  bench.run(true);
  double worst = 0;
  for (std::size_t a = 0; a < bench.gradients.size(); ++a) {
    if (bench.chain.arrays()[a].is_average) continue;
    const auto values = bench.chain.arrays()[a].parameter.view();
    const Index size = values.rows * values.cols;
    for (Index i = 0; i < size; i += 1 + size / tries) {
      double& value = values(i / values.cols, i % values.cols);
      value += step;
      const double higher = bench.run(false);
      value -= 2 * step;
      const double slope = (higher - bench.run(false)) / (2 * step);
      value += step;
      const double difference =
          std::abs(slope - bench.gradients[a].flat(i)) / (1 + std::abs(slope));
      worst = std::isnan(difference) ? HUGE_VAL : std::max(worst, difference);
    }
  }
  return worst;
}

double max_error_of(ImageShape image, const auto& module) {
  return error_vs_finite_differences({image, 4, Network{Offset{}, module}});
}

TEST_CASE("each module's gradient matches finite differences, on images and on signals") {
  for (const ImageShape image : {ImageShape{3, 5, 7}, ImageShape{9, 1, 9}}) {
    CAPTURE(image);
    CHECK(max_error_of(image, Dense{5}) < 1e-6);
    CHECK(max_error_of(image, Convolution{4}) < 1e-6);
    CHECK(max_error_of(image, Convolution{2, 4, 3, 1, false}) < 1e-6);
    CHECK(max_error_of(image, MaxPool{}) < 1e-6);
    CHECK(max_error_of(image, MaxPool{3, 1}) < 1e-6);
    CHECK(max_error_of(image, MaxPool{2, 3}) < 1e-6);
    CHECK(max_error_of(image, MaxPool{std::nullopt}) < 1e-6);
    CHECK(max_error_of(image, AveragePool{3, 2}) < 1e-6);
    CHECK(max_error_of(image, AveragePool{std::nullopt}) < 1e-6);
    CHECK(max_error_of(image, Upsample{3}) < 1e-6);
    CHECK(max_error_of(image, BatchNorm<>{}) < 1e-6);
    CHECK(max_error_of(image, BatchNorm<Rectifier>{}) < 1e-6);
    CHECK(max_error_of(image, LeakyRectifier{0.2}) < 1e-6);
    CHECK(max_error_of(image, Sigmoid{}) < 1e-6);
    CHECK(max_error_of(image, Dropout{0.4}) < 1e-6);
    CHECK(max_error_of(image, Reshape{{image.size(), 1, 1}}) < 1e-6);
  }
}

TEST_CASE("Winograd's convolution has the values of the plain one, and its gradients") {
  for (const auto& [image, padding] :
       {std::pair{ImageShape{16, 7, 10}, 1}, {{32, 5, 6}, 0}, {{16, 2, 1}, 2}}) {
    const Convolution module{16, 3, 1, padding, false};
    Bench<double> bench(image, 13, module);
    bench.run(false);
    const auto& plan = bench.chain[0].plan;
    const auto window = detail::Window::on(plan, 3, 1, padding);
    REQUIRE(detail::WinogradConvolution<double>::suits(window, 16));
    auto plain = empty_matrix<double>(13, plan.out.size());
    detail::UnfoldedConvolution<double>(window).forward(
        {.plan = plan,
         .in = block_of(bench.x),
         .out = block_of(plain),
         .arrays = {bench.chain.arrays()[0].parameter.view()}});
    CHECK(largest_difference(bench.out, plain) < 1e-11);
    CHECK(error_vs_finite_differences({image, 13, Network{Offset{}, module}}, 6, 1e-3) < 1e-6);
  }
}

TEST_CASE("gradients pass through nested residual blocks, and through rows taken in parts") {
  const Residual inner{BatchNorm<>{}, Convolution{3}};
  CHECK(max_error_of({3, 4, 4}, Residual{inner, Sigmoid{}, inner, BatchNorm<>{}}) < 1e-6);
  // The first convolution's output is so wide that its rows go two at a time, and the next's four.
  const Network wide{BatchNorm<>{}, Convolution{8, 1},     Dropout{},           AveragePool{3, 2},
                     Sigmoid{},     Convolution{12, 2, 1}, AveragePool{16, 16}, BatchNorm<>{}};
  CHECK(error_vs_finite_differences({{1, 70, 70}, 5, wide}, 1, 1e-5) < 1e-5);
}

TEST_CASE("pools, upsampling and a residual block give the values of their definitions") {
  const auto output = [](const auto& module) {
    Bench<double> bench({1, 2, 5}, 1, module);
    bench.x = {{1, 5, -2, -3, 9, 4, 2, -8, -1, 9}};
    bench.run(false);
    return std::vector(bench.out.begin(), bench.out.end());
  };
  using Values = std::vector<double>;
  CHECK(output(MaxPool{}) == Values{5, -1});
  CHECK(output(MaxPool{2, 1}) == Values{5, 5, -1, 9});
  CHECK(output(AveragePool{}) == Values{3, -3.5});
  CHECK(output(Network{MaxPool{}, Upsample{}}) == Values{5, 5, -1, -1, 5, 5, -1, -1});
  CHECK(output(Residual{LeakyRectifier{0}}) == Values{2, 10, -2, -3, 18, 8, 4, -8, -1, 18});
}

TEST_CASE("batch normalisation gives each channel its bias as mean and its gain as deviation") {
  Bench<double> bench({3, 4, 5}, 7, BatchNorm<>{});
  for (double& value : bench.x) value = 50 + 10 * value;
  bench.run(false);
  const auto s = column_statistics(Rows<double>(by_pixel<const double>(block_of(bench.out), 3)));
  for (Index c = 0; c < 3; ++c) {
    const double gain = bench.chain.arrays()[0].parameter.value(0, c);
    CHECK(s.mean[c] == doctest::Approx(bench.chain.arrays()[1].parameter.value(0, c)));
    CHECK(s.variance[c] * 139 / 140 == doctest::Approx(gain * gain));
  }
}

TEST_CASE("dropout drops its share and keeps the mean") {
  Bench<double> bench({1000, 1, 1}, 20, Dropout{0.2});
  bench.x.fill(1);
  bench.run(false);
  const auto dropped = std::count(bench.out.begin(), bench.out.end(), 0.0);
  CHECK(std::abs(dropped - 4000) < 200);
  CHECK(std::count(bench.out.begin(), bench.out.end(), 1.25) == 20'000 - dropped);
}

// The output, and the gradients of the offset and the weights, one product at a time.
template <Real T>
std::array<Matrix<double>, 3> plain_convolution(const Bench<T>& bench, Convolution module) {
  const ImageShape in = bench.chain.shape(0);
  const ImageShape out = bench.chain.shape(2);
  const auto offset = bench.chain.arrays()[0].parameter.view();
  const auto weights = bench.chain.arrays()[1].parameter.view();
  const auto bias = bench.chain.arrays()[2].parameter.view();
  const Index above = in.height == 1 ? 0 : *module.padding;
  std::array result{empty_matrix<double>(block_of(bench.x).rows, out.size()),
                    empty_matrix<double>(1, in.size()),
                    empty_matrix<double>(weights.rows, weights.cols)};
  for (auto& matrix : result) matrix.fill(0);
  for (Index i = 0; i < std::ssize(result[0]); ++i) {
    const Index row = i / out.size();
    const Index filter = i % out.channels;
    const Index position = i % out.size() / out.channels;
    result[0].flat(i) = bias(0, filter);
    for (Index k = 0; k < weights.rows; ++k) {
      const Index y = position / out.width * module.stride - above + k / in.channels / module.size;
      const Index x =
          position % out.width * module.stride - *module.padding + k / in.channels % module.size;
      if (y < 0 || y >= in.height || x < 0 || x >= in.width) continue;
      const Index cell = (y * in.width + x) * in.channels + k % in.channels;
      const double value = bench.x(row, cell) + offset(0, cell);
      result[0].flat(i) += value * weights(k, filter);
      result[1](0, cell) += bench.weights.flat(i) * weights(k, filter);
      result[2](k, filter) += bench.weights.flat(i) * value;
    }
  }
  return result;
}

template <Real T>
double error_vs_reference(ImageShape image, Convolution module, bool bfloat16 = false) {
  Bench<T> bench(image, 3, Network{Offset{}, module});
  bench.run(true, bfloat16);
  const auto expected = plain_convolution(bench, module);
  const auto difference = [](const Matrix<double>& truth, const Matrix<T>& found) {
    return largest_difference(truth, found) / *std::max_element(truth.begin(), truth.end());
  };
  return std::max({difference(expected[0], bench.out), difference(expected[1], bench.gradients[0]),
                   difference(expected[2], bench.gradients[1])});
}

// Doubles are always on OpenBLAS, and floats on oneDNN where the build has it.
TEST_CASE("convolution matches a plain loop at odd sizes, strides and paddings") {
  for (const ImageShape image : {ImageShape{1, 23, 18}, {9, 7, 6}, {3, 5, 8}, {17, 1, 13}}) {
    for (const Convolution module : {Convolution{5, 3, 1, 1},
                                     {19, 3, 2, 0},
                                     {3, 2, 1, 0},
                                     {4, 5, 3, 2},
                                     {7, 4, 2, 3},
                                     {6, 1, 1, 0},
                                     {2, 1, 2, 0},
                                     {3, 2, 3, 4}}) {
      INFO(image, ", size ", module.size, ", stride ", module.stride);
      CHECK(error_vs_reference<double>(image, module) < 1e-12);
      CHECK(error_vs_reference<float>(image, module) < 1e-5);
      if (!has_bfloat16() || image.channels < 8 || *module.padding >= module.size) continue;
      const double rounded = error_vs_reference<float>(image, module, true);
      CHECK(rounded < 0.02);
      CHECK(rounded > 1e-4);
    }
  }
}

TEST_CASE("shapes that do not fit are rejected, with the module and the sizes") {
  using B = Bench<double>;
  CHECK_THROWS_CONTAINING(
      InvalidInput,
      "module network.1, Convolution: its input of 1x2x3 is smaller than its window of 5x5",
      B({1, 4, 6}, 1, Network{MaxPool{}, Convolution{2, 5, 1, 1}}));
  CHECK_THROWS_CONTAINING(InvalidInput, "module network.1, MaxPool: its input of 1x1x3 is smaller",
                          B({1, 2, 6}, 1, Network{MaxPool{}, MaxPool{}}));
  CHECK_THROWS_CONTAINING(InvalidInput, "set the option `image`", B({6, 1, 1}, 1, Convolution{}));
  CHECK_THROWS_CONTAINING(InvalidInput, "Residual: it takes 1x4x6, but its modules give 2x4x6",
                          B({1, 4, 6}, 1, Residual{Convolution{2}}));
  CHECK_THROWS_CONTAINING(InvalidInput,
                          "Reshape: an image of 1x5x5 has 25 numbers, but a row has 24",
                          B({1, 4, 6}, 1, Reshape{{1, 5, 5}}));
  CHECK_THROWS_CONTAINING(InvalidInput,
                          "Upsample: its output: ", B({1, 4, 6}, 1, Upsample{1 << 20}));
  CHECK_THROWS_CONTAINING(InvalidInput, "got a batch of 1 row",
                          B({6, 1, 1}, 1, BatchNorm<>{}).run(false));
}

}  // namespace modules_test
