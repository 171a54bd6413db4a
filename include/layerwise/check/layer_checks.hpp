#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "layerwise/check/forced_teams.hpp"
#include "layerwise/check/snapshot.hpp"
#include "layerwise/core/concepts.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/model/parameters.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail {

// Returns the largest difference relative to the largest value, or infinity for a NaN or a shape
// mismatch.
template <Real T>
double relative_error(const Matrix<T>& a, const Matrix<T>& b) {
  if (a.shape() != b.shape()) return HUGE_VAL;
  double error_value = 0;
  double size = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = std::abs(double(a.data()[i]) - b.data()[i]);
    if (std::isnan(difference)) return HUGE_VAL;
    error_value = std::max(error_value, difference);
    size = std::max<double>(size, std::abs(a.data()[i]));
  }
  return error_value == 0 ? 0 : error_value / size;
}

// A type-erased layer, so that the checks are compiled once for all layers.
template <Real T>
struct CheckedLayer {
  std::function<void()> renew;
  std::function<void(const Rows<T>&)> fit;
  std::function<Matrix<T>(const Rows<T>&)> transform;
  std::function<Index()> outputs;
  std::function<std::string()> summary;
  std::function<void(Fields&)> describe;
  std::function<void()> replace_by_copy;
  std::function<void(const Rows<T>&)> partial_fit{};
  std::function<Matrix<T>(const Rows<T>&)> reconstruct{};
};

template <Real T>
class LayerChecks {
 public:
  LayerChecks(CheckedLayer<T> layer, const Matrix<T>& x) : layer_(std::move(layer)), x_(x) {}

  std::vector<std::string> run() {
    check("transform before fit does not throw NotFitted",
          [&] { return throws<NotFitted>([&] { layer_.transform(rows(x_)); }); });
    check("fit does not give finite features of shape (rows, outputs())", [&] {
      layer_.fit(rows(x_));
      expected_ = layer_.transform(rows(x_));
      const auto block = block_of(std::as_const(expected_));
      return all_finite(block) && block.rows == count() && block.cols == layer_.outputs();
    });
    if (!failures_.empty()) return failures_;
    check_inputs();
    check_invalid_input();
    check_state();
    check_threads();
    return failures_;
  }

 private:
  static constexpr double tolerance = std::same_as<T, float> ? 2e-4 : 1e-9;

  static Rows<T> rows(const Matrix<T>& matrix) { return Rows<T>(block_of(matrix)); }
  Index count() const { return block_of(x_).rows; }
  bool unchanged() const { return relative_error(expected_, layer_.transform(rows(x_))) == 0; }

  template <class Expected>
  static bool throws(const std::function<void()>& action,
                     const std::string& expected_message = "") {
    try {
      action();
    } catch (const Expected& error) {
      return std::string(error.what()).contains(expected_message);
    }
    return false;
  }

  void check(const std::string& failure, const std::function<bool()>& holds) {
    try {
      if (!holds()) failures_.push_back(failure);
    } catch (const std::exception& error) {
      failures_.push_back(failure + " (it threw: " + error.what() + ')');
    }
  }

  void check_inputs() {
    check("two calls of transform give different features", [&] { return unchanged(); });
    check("a row's features depend on the other rows of its batch", [&] {
      auto alone = expected_;
      for (Index r = 0; r < count(); r += 1 + count() / 16) {
        const auto row = layer_.transform(Rows<T>(block_of(x_).row_range({r, r + 1})));
        copy(block_of(row), block_of(alone).row_range({r, r + 1}));
      }
      return relative_error(expected_, alone) <= tolerance;
    });
    check("rows with padding between them give different features", [&] {
      Buffer<T> padded(count(), block_of(x_).cols + 3, NAN);
      const auto inner = padded.view().col_range({1, padded.cols() - 2});
      copy(block_of(x_), inner);
      return relative_error(expected_, layer_.transform(Rows<T>(inner))) <= tolerance;
    });
    check("sparse rows give different features than dense ones", [&] {
      return relative_error(expected_, layer_.transform(Rows<T>(to_sparse(x_)))) <= tolerance;
    });
    check("reconstruct does not give finite rows of the input's shape", [&] {
      return !layer_.reconstruct || relative_error(x_, layer_.reconstruct(rows(x_))) < HUGE_VAL;
    });
  }

  void check_invalid_input() {
    auto with_nan = x_;
    with_nan(count() - 1, 0) = NAN;
    const auto where = text("row ", count() - 1, ", column 0");
    const auto wider = Buffer<T>(count(), block_of(x_).cols + 1, 0);
    check("a NaN does not throw InvalidInput with its row and column", [&] {
      return throws<InvalidInput>([&] { layer_.fit(rows(with_nan)); }, where) &&
             throws<InvalidInput>([&] { layer_.transform(rows(with_nan)); }, where);
    });
    check("empty input does not throw InvalidInput",
          [&] { return throws<InvalidInput>([&] { layer_.fit(Rows<T>(block_of(x_).top(0))); }); });
    check("a different column count does not throw InvalidInput",
          [&] { return throws<InvalidInput>([&] { layer_.transform(Rows<T>(wider.view())); }); });
    check("invalid input changes the layer", [&] { return unchanged(); });
  }

  void check_state() {
    check("its summary is empty", [&] { return !layer_.summary().empty(); });
    check("a copy gives different features once the original is destroyed", [&] {
      layer_.replace_by_copy();
      return unchanged();
    });
    const Snapshot saved(layer_.describe);
    check("a second fit on the same rows gives different features", [&] {
      auto other = x_;
      std::reverse(other.begin(), other.end());
      layer_.fit(rows(other));
      layer_.fit(rows(x_));
      return unchanged();
    });
    check("describe omits state that transform needs", [&] {
      layer_.renew();
      saved.restore(layer_.describe);
      return unchanged();
    });
    check("describe omits state that partial_fit needs", [&] {
      if (!layer_.partial_fit) return true;
      layer_.partial_fit(rows(x_));
      const auto restored = layer_.transform(rows(x_));
      layer_.fit(rows(x_));
      layer_.partial_fit(rows(x_));
      return relative_error(restored, layer_.transform(rows(x_))) == 0;
    });
  }

  void check_threads() {
    const auto features_on = [&](int threads, bool fit) {
      const ForcedTeams teams(threads);
      if (fit) layer_.fit(rows(x_));
      return layer_.transform(rows(x_));
    };
    check("transform gives different features on one thread and on two", [&] {
      expected_ = features_on(1, true);
      return relative_error(expected_, features_on(2, false)) <= tolerance;
    });
    check("two fits on two threads give different features", [&] {
      const auto on_two = features_on(2, true);
      return relative_error(on_two, features_on(2, true)) == 0;
    });
    check("fit gives different features on one thread and on two", [&] {
      const double error_value = relative_error(expected_, layer_.transform(rows(x_)));
      return error_value <= 10 * tolerance || error_value <= 10 * effect_of_rounding();
    });
  }

  // Returns how much the features change when the input is perturbed at the rounding level. Two
  // threads sum in another order, and training can amplify that, as when a sampled unit flips.
  double effect_of_rounding() {
    auto perturbed = x_;
    double phase = 0;
    for (T& value : perturbed) value *= T(1 + tolerance / 20 * std::sin(++phase));
    const ForcedTeams teams(1);
    layer_.fit(rows(perturbed));
    return relative_error(expected_, layer_.transform(rows(x_)));
  }

  CheckedLayer<T> layer_;
  const Matrix<T>& x_;
  Matrix<T> expected_;
  std::vector<std::string> failures_;
};

template <Real T>
std::vector<std::string> run_layer_checks(CheckedLayer<T> layer, const Matrix<T>& x) {
  return LayerChecks<T>(std::move(layer), x).run();
}

LAYERWISE_INSTANCE(std::vector<std::string> run_layer_checks(CheckedLayer<float>,
                                                             const Matrix<float>&));

}  // namespace detail

/// Runs the conformance checks on a copy of `unfitted`, with valid training rows `x`. Returns a
/// description of each failure.
template <Layer L>
std::vector<std::string> check_layer(const L& unfitted, const Matrix<typename L::value_type>& x) {
  using T = L::value_type;
  auto layer = std::make_unique<L>(unfitted);
  detail::CheckedLayer<T> checked{
      .renew = [&] { layer = std::make_unique<L>(unfitted); },
      .fit = [&](const Rows<T>& rows) { layer->fit_transform(rows); },
      .transform =
          [&](const Rows<T>& rows) { return materialize(as_rows<T>(layer->transform(rows))); },
      .outputs = [&] { return layer->outputs(); },
      .summary = [&] { return text(*layer); },
      .describe = [&](Fields& fields) { layer->describe_all(fields); },
      .replace_by_copy = [&] { layer = std::make_unique<L>(*layer); }};
  if constexpr (Continuable<L> && !detail::Composite<L>) {
    checked.partial_fit = [&](const Rows<T>& rows) { layer->partial_fit(rows); };
  }
  if constexpr (Invertible<L>) {
    checked.reconstruct = [&](const Rows<T>& rows) { return layer->reconstruct(rows); };
  }
  if constexpr (requires { unfitted.can_invert(); }) {
    if (!unfitted.can_invert()) checked.reconstruct = nullptr;
  }
  return detail::run_layer_checks(std::move(checked), x);
}

}  // namespace layerwise::inline LAYERWISE_ABI
