#pragma once

#include <ostream>
#include <utility>
#include <vector>

#include "layerwise/core/concepts.hpp"
#include "layerwise/kernels/parallel/row_passes.hpp"
#include "layerwise/model/fit_request.hpp"
#include "layerwise/model/parameters.hpp"
#include "layerwise/model/training_plan.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// The public interface of every layer and stack. It validates and converts the input, and
/// delegates to `Derived`'s `fit_rows`, `continue_rows`, `apply` and `invert`.
template <class Derived, Real T>
class Model : public detail::LayerTag {
 public:
  using value_type = T;

  /// Trains from scratch on `x`, of shape (rows, inputs), calling `observers` during training.
  /// Returns the model. Throws InvalidInput if `x` is empty or has a NaN or an infinity, and
  /// Diverged if training fails. On any exception the model is unchanged.
  template <Input X, Observer... Observers>
  Derived& fit(const X& x, Observers&&... observers) {
    const auto rows = checked_input(x, "the input");
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      detail::train_alone(self(), rows, run_with(observers...), true, &rollback_log);
    });
    return self();
  }

  /// Trains for one more epoch on `x`, or the first epoch of an unfitted model. Throws as `fit`
  /// does, and InvalidOption if `can_continue()` is false.
  template <Input X, Observer... Observers, Continuable = Derived>
  Derived& partial_fit(const X& x, Observers&&... observers) {
    const auto rows = checked_input(x, "the input");
    auto run = run_with(observers...);
    run.epochs = 1;
    if (!self().can_continue()) {
      throw InvalidOption(self().name(), " cannot train further: call fit");
    }
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      detail::FitRequest<T> request{rows, run, &rollback_log, /*reinitialize=*/false};
      self().handle_partial_fit(request);
    });
    return self();
  }

  /// Returns the features of `x`, of shape (rows, outputs()): a Matrix<T>, unless the model keeps
  /// sparsity and `x` is sparse or a Data. Throws NotFitted before `fit`, and InvalidInput if `x`
  /// is empty, non-finite or of the wrong width, or the output overflows.
  template <Input X>
  auto transform(const X& x) const {
    return result_for<X, KeepsSparsity<Derived>>(self().apply(checked_input(x, "the input")));
  }

  /// As `transform`, but each block of features is computed when it is read, as by `write_matrix`.
  /// The model and `x` must outlive the result, so neither may be a temporary.
  template <Input X>
  Rows<T> transform_lazily(const X& x) const& {
    auto features = self().apply(checked_input(x, "the input"));
    if (!features.is_sparse()) return detail::checked_when_read(std::move(features), "the output");
    check_rows(features, "the output");
    return features;
  }
  void transform_lazily(const auto&) const&& = delete;
  void transform_lazily(const auto&&) const& = delete;

  /// Equivalent to `fit(x, observers...)` followed by `transform(x)`.
  template <Input X, Observer... Observers>
  auto fit_transform(const X& x, Observers&&... observers) {
    const auto rows = checked_input(x, "the input");
    decltype(transform(x)) features;
    detail::RollbackLog::run_transaction([&](detail::RollbackLog& rollback_log) {
      detail::train_alone(self(), rows, run_with(observers...), true, &rollback_log);
      features = result_for<X, KeepsSparsity<Derived>>(self().apply(rows));
    });
    return features;
  }

  /// Maps `features`, of shape (rows, outputs()), back to shape (rows, inputs()). Throws as
  /// `transform` does.
  template <Input X, Invertible = Derived>
  Matrix<T> inverse_transform(const X& features) const {
    return materialize(self().invert(checked_input(features, "the matrix of features")));
  }

  /// Equivalent to `inverse_transform(transform(x))`.
  template <Input X, Invertible = Derived>
  Matrix<T> reconstruct(const X& x) const {
    return materialize(self().invert(self().apply(checked_input(x, "the input"))));
  }

  /// Returns views of the learned arrays, by name.
  Parameters<T> parameters() { return Parameters<T>(self()); }
  Parameters<const T> parameters() const { return Parameters<const T>(mutable_self()); }

  /// Whether `partial_fit` is supported. Type-erased layers know this only at run time.
  bool can_continue() const { return Continuable<Derived>; }

  // Internal interface; see RoutedLayer. Markers, sequences and composites override it.

  detail::TrainingPlan plan_training(detail::InputState input) const {
    return detail::plan_unmarked_layer(input);
  }

  void handle_fit_request(detail::FitRequest<T>& request);
  void handle_partial_fit(detail::FitRequest<T>& request) { self().handle_fit_request(request); }
  void discard_training(const detail::FitRequest<T>& request);

  /// Saves the state before training is continued. A layer may override it to avoid a full copy.
  void prepare_rollback(const detail::FitRequest<T>& request) {
    request.rollback_log->save_copy(self());
  }

  friend std::ostream& operator<<(std::ostream& out, const Derived& model) {
    return out << model.summary();
  }

 protected:
  Derived& self() { return static_cast<Derived&>(*this); }
  const Derived& self() const { return static_cast<const Derived&>(*this); }

  // `describe_all` is non-const, but modifies the model only when loading, so const members may
  // call it.
  Derived& mutable_self() const { return const_cast<Derived&>(self()); }

  template <Input X>
  static Rows<T> checked_input(const X& x, std::string_view what) {
    auto rows = as_rows<T>(x);
    check_rows(rows, what);
    return rows;
  }

  template <class... Extras>
  static Run run_with(Extras&... extras) {
    Run run;
    [[maybe_unused]] const auto add = [&]<class Extra>(Extra& extra) {
      if constexpr (Observer<Extra>) run.watch(extra);
    };
    (add(extras), ...);
    return run;
  }

  template <class X, bool StaysSparse>
  static auto result_for(const Rows<T>& rows) {
    constexpr bool sparse = requires(const X& x) { x.non_zeros(); };
    constexpr bool either = requires(const X& x) { x.is_sparse(); };
    constexpr bool is_known_at_run_time = requires { requires Derived::may_keep_sparsity; };
    if constexpr (StaysSparse && sparse) {
      return rows.sparse();
    } else if constexpr ((StaysSparse || is_known_at_run_time) && (sparse || either)) {
      return rows.is_sparse() ? BasicData<T>(rows.sparse())
                              : BasicData<T>(materialize_finite(rows));
    } else {
      return materialize_finite(rows);
    }
  }

  // Materialises `rows`, and throws if a value is non-finite: extreme input can overflow.
  static Matrix<T> materialize_finite(const Rows<T>& rows) {
    return materialize(detail::checked_when_read(rows, "the output"));
  }
};

template <class Derived, Real T>
void Model<Derived, T>::handle_fit_request(detail::FitRequest<T>& request) {
  if (request.reinitialize || !self().fitted()) {
    request.move_to_backup(self());
    return self().fit_rows(request.cache_rows(), request.run);
  }
  if constexpr (Continuable<Derived>) {
    request.cache_rows();
    if (request.rollback_log != nullptr) self().prepare_rollback(request);
  }
  self().continue_rows(request.rows, request.run);
}

template <class Derived, Real T>
void Model<Derived, T>::discard_training(const detail::FitRequest<T>& request) {
  if (!self().fitted()) return;
  request.reinitialize ? request.move_to_backup(self()) : request.save_copy(self());
  self().forget();
}

}  // namespace layerwise::inline LAYERWISE_ABI
