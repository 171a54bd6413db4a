#pragma once

#include <cmath>
#include <string>

#include "layerwise/kernels/outliers/inlier_rows.hpp"
#include "layerwise/kernels/stats/centred_rows.hpp"
#include "layerwise/kernels/stats/column_map.hpp"
#include "layerwise/kernels/stats/row_scaling.hpp"
#include "layerwise/model/base.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// Centres the rows, normalises each to unit length, centres them again, and scales them to a mean
/// squared norm of 1. Inner products then depend only on direction, and have the same scale for any
/// input.
template <Real T>
class BasicSpherize : public LayerBase<BasicSpherize<T>, T> {
 public:
  static std::string name() { return name_in<T>("Spherize"); }
  bool ignores_offsets() const { return true; }
  Index outputs() const { return this->inputs(); }

  void learn(const Rows<T>& x) {
    const auto before = detail::compute_inlier_statistics(x);
    mean_ = detail::row_of<T>(before.mean);
    const auto after = column_statistics(
        this->by_block(x, x.cols(), [this](auto in, auto out) { directions(in, out); }));
    mean_direction_ = detail::row_of<T>(after.mean);
    const double to_population = double(x.rows() - 1) / double(x.rows());
    scale_ = static_cast<T>(
        detail::inverse_or_zero<T>(std::sqrt(after.total_variance() * to_population)));
  }

  void encode(Block<const T> in, Block<T> out) const {
    directions(in, out);
    detail::shift_and_scale<T>(out, mean_direction_.view(), scale_, out);
  }

  void describe(Fields& fields) {
    fields.learned("scale", scale_, at_least(0));
    fields.parameter("mean", mean_, {this->inputs()});
    fields.parameter("mean_direction", mean_direction_, {this->inputs()});
  }

  // Internal interface, called by fine-tuning.

  void append_modules(detail::ModuleSink<T>& sink) const {
    const auto add_centring = [&](const Buffer<T>& mean, T scale) {
      sink.add_column_map(
          {mean.cols(), [&](Index c) { return mean(0, c); }, [=](Index) { return scale; }});
    };
    sink.begin_layer();
    add_centring(mean_, 1);
    sink.add_row_norm(RowNorm::l2);
    add_centring(mean_direction_, scale_);
  }

 private:
  void directions(Block<const T> in, Block<T> out) const {
    detail::shift_and_scale(in, mean_.view(), 1, out);
    detail::normalize_rows(out, RowNorm::l2, out);
  }

  T scale_ = 1;
  Buffer<T> mean_;
  Buffer<T> mean_direction_;
};

using Spherize = BasicSpherize<float>;

LAYERWISE_LAYER_INSTANCE(Spherize);

}  // namespace layerwise::inline LAYERWISE_ABI
