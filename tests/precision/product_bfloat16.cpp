#include "layerwise/backend/cpu/gemm_dispatcher.hpp"
#include "layerwise/layers/energy/gibbs.hpp"
#include "layerwise/policies/update_rules.hpp"
#include "support.hpp"

namespace product_bfloat16 {

using namespace layerwise;
using namespace support;

// To the nearest number with 8 significant bits, and to the even one of two.
double rounded(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

Matrix<double> product_of_rounded(GemmOperand<float> a, GemmOperand<float> b) {
  const auto entries = [](GemmOperand<float> f) {
    auto result = empty_matrix<double>(f.rows(), f.cols());
    f.transposed ? detail::copy_transposed(f.block, block_of(result))
                 : detail::copy(f.block, block_of(result));
    for (double& value : result) value = rounded(value);
    return result;
  };
  const auto left = entries(a);
  const auto right = entries(b);
  auto result = empty_matrix<double>(a.rows(), b.cols());
  multiply(block_of(result), block_of(left), block_of(right));
  return result;
}

TEST_CASE("a product is that of the rounded factors" * doctest::skip(!has_bfloat16())) {
  detail::GemmDispatcher<float> gemm_dispatcher;
  gemm_dispatcher.round_to_bfloat16();
  const std::array<Index, 9> sizes{1, 2, 15, 16, 33, 64, 65, 193, 400};
  for (Index trial = 0; trial < 60; ++trial) {
    const auto size = [&](Index which) { return sizes[Random(trial).below(9, which)]; };
    const auto factor = [](const Matrix<float>& m, bool turn) {
      return GemmOperand<float>(block_of(m), turn);
    };
    const bool turn_a = trial % 2 == 1;
    const bool turn_b = trial % 4 >= 2;
    const auto a = normal_matrix(size(turn_a ? 1 : 0), size(turn_a ? 0 : 1), 1);
    const auto b = normal_matrix(size(turn_b ? 2 : 1), size(turn_b ? 1 : 2), 2);
    const auto expected = product_of_rounded(factor(a, turn_a), factor(b, turn_b));
    auto out = empty_matrix<float>(size(0), size(2));
    out.fill(NAN);
    CAPTURE(trial);
    gemm_dispatcher.by_weights(block_of(out), factor(a, turn_a), factor(b, turn_b));
    CHECK(largest_difference(out, expected) < 1e-4);
    gemm_dispatcher.by_weights(block_of(out), factor(a, turn_a), factor(b, turn_b), {-2, 3});
    CHECK(largest_difference(out, expected) < 5e-4);
  }
}

TEST_CASE("products see every change to the weights" * doctest::skip(!has_bfloat16())) {
  constexpr Index rows = 9;
  const auto visible = normal_matrix(rows, 211, 1);
  const auto hidden = normal_matrix(rows, 150, 2);
  Parameter<float> weights;
  fill_normal(weights.value.resize(211, 150), Random(3), 1);
  const auto w = weights.view();
  const auto some = w.row_range({3, 40}).col_range({20, 90});
  detail::run_one_step<float>(rows, 1, 0, Random(), [&](Step<float>& step) {
    step.backend().set_precision(Precision::bfloat16, rows, 1);
    const Update<float, SGD> update(step, {}, {.rate = 1});
    const auto check_products = [&] {
      auto up = hidden;
      auto down = visible;
      step.up(block_of(visible), w, block_of(up));
      step.down(block_of(hidden), w, block_of(down));
      CHECK(largest_difference(up, product_of_rounded(block_of(visible), w)) < 1e-3);
      CHECK(largest_difference(down, product_of_rounded(block_of(hidden), transposed(w))) < 1e-3);
    };
    const std::array<std::function<void()>, 4> changes{
        [] {}, [&] { step.on_units(some, [=](auto at) { at.store(some, -at(some)); }); },
        [&] { update.reduce(weights, std::array{Block<const float>(w)}); },
        [&] { update.product(weights, block_of(visible), block_of(hidden), 0.1, 2); }};
    check_products();
    for (const auto& change : changes) {
      update.product(weights, block_of(visible), block_of(hidden));
      change();
      check_products();
    }
  });
}

}  // namespace product_bfloat16
