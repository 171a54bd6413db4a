#pragma once

// The maths of the tutorial's layer, written on Step as in docs/extending.md.

#include "reconstruction_ica.hpp"

namespace tutorial {

struct StepRica : TrainedLayer<StepRica, RicaOptions, float> {
  using TrainedLayer::TrainedLayer;

  Parameter<float> w;

  static std::string name() { return "StepRica"; }
  Index outputs() const { return options().hidden; }

  void for_each_parameter(auto&& visit) { visit("weights", w, {inputs(), outputs()}); }

  void initialize(Random random) {
    fill_normal(w.view(), random.fork(1), std::sqrt(2 / double(inputs() + outputs())));
  }

  void encode(Block<const float> in, Block<float> out) const {
    multiply(out, in, w.view());
    for_cells(out, [=](Cells<float> at) { at.store(out, Rectifier::value(at(out))); });
  }

  // The gradient is one product, [x; error]' [by_h; h], so each buffer holds two blocks.
  struct Workspace {
    Buffer<float> visible, hidden;
  };

  struct Blocks {
    Block<float> x, error, by_h, h;
  };

  Workspace workspace(const Rows<float>& /*x*/, Index batch) const {
    return {{2 * batch, inputs()}, {2 * batch, outputs()}};
  }
  Index units() const { return outputs(); }
  double work_per_row(const Rows<float>& /*x*/) const { return 5.0 * double(inputs() * outputs()); }

  Blocks forward(Step<float>& step, Workspace& work) const {
    const Range lower{step.rows(), 2 * step.rows()};
    const Blocks b{work.visible.top(step.rows()), work.visible.view().row_range(lower),
                   work.hidden.top(step.rows()), work.hidden.view().row_range(lower)};
    step.load(b.x);

    step.up(b.x, w.view(), b.h);
    step.on_units(b.h, [b, sparsity = options().sparsity](Cells<float> at) {
      const auto size = math::sqrt(at(b.h) * at(b.h) + 0.01F);
      at.store(b.by_h, at(b.h) / size * sparsity);
      return size * sparsity;
    });
    step.down(b.h, w.view(), b.error);
    step.on_rows(b.error, [b](Cells<float> at) {
      const auto error = at(b.error) - at(b.x);
      at.store(b.error, error);
      return error * error * 0.5F;
    });
    return b;
  }

  void evaluate(Step<float>& step, Workspace& work, Block<float> largest_slopes) const {
    forward(step, work);
    step.on_units(largest_slopes, [=](Cells<float> at) { at.store(largest_slopes, 1.0F); });
  }

  void descend(Step<float>& step, Workspace& work, const Update<float>& update) {
    const Blocks b = forward(step, work);
    step.up(b.error, w.view(), b.by_h, {.keep = 1});
    update.product(w, work.visible.top(2 * step.rows()), work.hidden.top(2 * step.rows()));
  }
};

}  // namespace tutorial
