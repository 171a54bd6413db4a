#pragma once

#include <string>

#include "layerwise/model/column_offsets.hpp"
#include "layerwise/model/model.hpp"
#include "layerwise/model/module_sink.hpp"
#include "layerwise/model/views.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// CRTP base of every layer. `Derived` defines `learn` and `encode` on validated rows, and this
/// class adds input conversion, threading, sparse input, saving and printing.
///
/// Optional members: `describe(Fields&)`, `decode(in, out)`, `learn_more(rows, run)`,
/// `encode(sparse, selection, out)`, and `encode(sparse)` for a layer that keeps sparsity.
template <class Derived, Real T = float>
class LayerBase : public Model<Derived, T> {
 public:
  static constexpr bool is_continuable() {
    return requires(Derived& layer, const Rows<T>& x, const Run& run) { layer.learn_more(x, run); };
  }

  static constexpr bool is_invertible() { return detail::Decodes<Derived>; }

  static constexpr bool keeps_sparsity() {
    return requires(const Derived& layer, const BasicSparseMatrix<T>& x) { layer.encode(x); };
  }

  bool fitted() const { return inputs_ > 0; }

  /// Returns the input column count at `fit`. It is set before `learn` is called.
  Index inputs() const { return inputs_; }

  TrainsOn trains_on() const { return TrainsOn::source; }
  void forget() { inputs_ = 0; }

  /// Override to return true if the layer is invariant to per-column offsets. Large offsets are
  /// then subtracted before the input is rounded to `T`.
  bool ignores_offsets() const { return false; }
  const detail::ColumnOffsets<T>& origin() const { return origin_; }

  void fit_rows(const Rows<T>& x, const Run& run);

  /// Continues training. A fitted closed-form layer is left unchanged, since later layers depend on
  /// it.
  void continue_rows(const Rows<T>& x, const Run& run);

  /// Returns the features of `x` as lazy rows, which refer to this layer.
  Rows<T> apply(const Rows<T>& x) const;

  Rows<T> invert(const Rows<T>& features) const {
    require_fitted();
    if (features.cols() != self().outputs()) {
      throw InvalidInput(self().name(), ": got ", features.cols(), " features, but it gives ",
                         self().outputs());
    }
    return by_block(features, inputs_, [this](auto in, auto out) {
      self().decode_block(in, out);
      origin_.add_to(out);
    });
  }

  /// Calls `Derived::encode`, whether it takes blocks or an xtensor view.
  void encode_block(Block<const T> in, Block<T> out) const {
    if constexpr (detail::EncodesBlocks<Derived>) {
      self().encode(in, out);
    } else {
      detail::map_through_view(
          self(), "encode", [this](auto x) { return self().encode(x); }, in, out);
    }
  }

  void decode_block(Block<const T> in, Block<T> out) const {
    if constexpr (detail::DecodesBlocks<Derived>) {
      self().decode(in, out);
    } else {
      detail::map_through_view(
          self(), "decode", [this](auto x) { return self().decode(x); }, in, out);
    }
  }

  void describe_all(Fields& fields);

  std::string summary() const;

  // Internal interface, called by fine-tuning. A layer may define its own; see ModuleSink.

  void append_modules(detail::ModuleSink<T>& sink)
    requires detail::Wired<Derived>
  {
    self().wiring().append_encoder(sink);
  }

  void append_modules(detail::ModuleSink<T>& sink) const
    requires(detail::IsAffine<Derived> && !detail::Wired<Derived>)
  {
    sink.begin_layer();
    sink.add_affine(self().outputs(),
                    [this](Block<const T> in, Block<T> out) { self().encode_block(in, out); });
  }

 protected:
  using Model<Derived, T>::self;

  void require_fitted() const {
    if (!fitted()) throw NotFitted(self().name(), " is not fitted: call fit first");
  }

  void check_width(const Rows<T>& x) const {
    require_fitted();
    if (x.cols() != inputs_) {
      throw InvalidInput(self().name(), ": the input has ", x.cols(), " columns, but it had ",
                         inputs_, " at fit");
    }
  }

  /// Converts and validates `x`, checks its column count, and subtracts the column offsets.
  template <Input X>
  Rows<T> fitting_input(const X& x) const {
    auto rows = this->checked_input(x, "the input");
    check_width(rows);
    return origin_.subtract_from(rows);
  }

  /// Returns lazy rows of `cols` columns, which `map(in, out)` computes from blocks of `x`.
  template <std::invocable<Block<const T>, Block<T>> Map>
  static Rows<T> by_block(const Rows<T>& x, Index cols, Map map) {
    const auto read = [x, map](Selection selection, Block<T> out) {
      Buffer<T> scratch;
      detail::for_each_chunk({0, selection.size()}, x.block_rows(), [&](Range chunk) {
        map(x.block(selection.part(chunk), scratch), out.row_range(chunk));
      });
    };
    return {x.rows(), cols, read, x.is_sparse() ? 0 : x.widest()};
  }

 private:
  Rows<T> as_shard(Rows<T> x, const Run& run) {
    if (run.communicator == nullptr) return x;
    if constexpr (FitsShards<Derived>) {
      const auto purpose = text(Derived(self().options()).summary(), " and ", x.cols(),
                                x.is_sparse() ? " sparse" : " dense", " columns");
      x.set_shard(detail::Shard::among(*run.communicator, x.rows(), purpose));
      return x;
    }
    throw InvalidOption(self().name(), " cannot learn from rows that are sharded over ranks");
  }

  Rows<T> apply_dense(const Rows<T>& x) const {
    return by_block(x, self().outputs(),
                    [this](auto in, auto out) { self().encode_block(in, out); });
  }

  Rows<T> apply_sparse(const Rows<T>& x) const {
    if constexpr (keeps_sparsity()) {
      return Rows<T>(self().encode(x.sparse()));
    } else if constexpr (requires(Selection rows, Block<T> out) {
                           self().encode(x.sparse(), rows, out);
                         }) {
      const auto read = [this, sparse = x.sparse()](Selection selection, Block<T> out) {
        self().encode(sparse, selection, out);
      };
      return {x.rows(), self().outputs(), read};
    } else {
      return apply_dense(x);
    }
  }

  Index inputs_ = 0;
  detail::ColumnOffsets<T> origin_;
};

// These members instantiate all of a layer's code. They are defined out of line so that they can be
// explicitly instantiated.

template <class Derived, Real T>
void LayerBase<Derived, T>::fit_rows(const Rows<T>& x, const Run& run) {
  if (x.cols() > max_width) {
    throw InvalidInput(self().name(), ": the input has ", x.cols(), " columns; allowed: at most ",
                       max_width);
  }
  inputs_ = x.cols();
  const auto rows = as_shard(x, run);
  origin_ = self().ignores_offsets() ? detail::ColumnOffsets<T>(rows) : detail::ColumnOffsets<T>();
  if constexpr (detail::LearnsObserved<Derived>) {
    self().learn(origin_.subtract_from(rows), run);
  } else if constexpr (detail::LearnsRows<Derived>) {
    self().learn(origin_.subtract_from(rows));
  } else {
    detail::learn_from_view(self(), origin_.subtract_from(rows));
  }
}

template <class Derived, Real T>
void LayerBase<Derived, T>::continue_rows(const Rows<T>& x, const Run& run) {
  if (!fitted()) return fit_rows(x, run);
  check_width(x);
  if constexpr (is_continuable()) self().learn_more(origin_.subtract_from(as_shard(x, run)), run);
}

template <class Derived, Real T>
Rows<T> LayerBase<Derived, T>::apply(const Rows<T>& x) const {
  check_width(x);
  const auto rows = origin_.subtract_from(x);
  auto features = rows.is_sparse() ? apply_sparse(rows) : apply_dense(rows);
  features.copy_sets(x);
  return features;
}

template <class Derived, Real T>
void LayerBase<Derived, T>::describe_all(Fields& fields) {
  if constexpr (requires { self().describe_options(fields); }) self().describe_options(fields);
  fields.learned("inputs", inputs_, at_least(0).at_most(max_width));
  if (fitted() && self().ignores_offsets()) origin_.describe(fields, inputs_);
  if constexpr (requires { self().describe(fields); }) {
    if (fitted()) self().describe(fields);
  }
}

template <class Derived, Real T>
std::string LayerBase<Derived, T>::summary() const {
  return detail::summary_line(
      self().name(), [&](Fields& fields) { this->mutable_self().describe_all(fields); }, inputs_,
      fitted() ? self().outputs() : 0);
}

// With layerwise::compiled, declares this layer's explicit instantiations.
#define LAYERWISE_LAYER_INSTANCE(...)                                                             \
  LAYERWISE_INSTANCE(                                                                             \
      void Model<__VA_ARGS__, float>::handle_fit_request(detail::FitRequest<float>&));            \
  LAYERWISE_INSTANCE(                                                                             \
      void Model<__VA_ARGS__, float>::discard_training(const detail::FitRequest<float>&));        \
  LAYERWISE_INSTANCE(void LayerBase<__VA_ARGS__>::fit_rows(const Rows<float>&, const Run&));      \
  LAYERWISE_INSTANCE(void LayerBase<__VA_ARGS__>::continue_rows(const Rows<float>&, const Run&)); \
  LAYERWISE_INSTANCE(Rows<float> LayerBase<__VA_ARGS__>::apply(const Rows<float>&) const);        \
  LAYERWISE_INSTANCE(void LayerBase<__VA_ARGS__>::describe_all(Fields&));                         \
  LAYERWISE_INSTANCE(std::string LayerBase<__VA_ARGS__>::summary() const)

/// Base of a layer with options. `OptionsType` is an aggregate whose `describe(Fields&)` lists its
/// fields and their ranges; the constructor throws InvalidOption if one is out of range. `Derived`
/// inherits the constructors, and has a static `name()`.
template <class Derived, class OptionsType, Real T = float>
class LayerWithOptions : public LayerBase<Derived, T> {
 public:
  using Options = OptionsType;

  LayerWithOptions() = default;
  explicit LayerWithOptions(const Options& options)
      : options_(checked_options(Derived::name(), options)) {}

  const Options& options() const { return options_; }
  void describe_options(Fields& fields) { options_.describe(fields); }

 private:
  Options options_{};
};

}  // namespace layerwise::inline LAYERWISE_ABI
