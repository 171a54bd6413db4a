#pragma once

#include <array>
#include <limits>
#include <string>

#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/save.hpp"
#include "layerwise/layers/any_stack.hpp"
#include "sweep.hpp"

namespace sweep {

inline constexpr std::array<Shape, 13> shapes{{{1, 8},
                                               {37, 9},
                                               {1'009, 67},
                                               {1'000'000, 8},
                                               {50'021, 31},
                                               {8'009, 257},
                                               {1'201, 1'025},
                                               {61, 50'000},
                                               {1, 50'000, 75},
                                               {1'009, 503, 11},
                                               {1'000'000, 101, 3},
                                               {2'003, 50'000, 75},
                                               {50'021, 20'011, 41}}};

/// The shapes that a layer is made for, and that it gets through quickly.
struct Limits {
  Index min_rows = 1;
  Index rows = std::numeric_limits<Index>::max();
  Index cols = std::numeric_limits<Index>::max();
  Index cells = std::numeric_limits<Index>::max();  // zeros included

  bool allow(Shape shape) const {
    return shape.rows >= min_rows && shape.rows <= rows && shape.cols <= cols &&
           shape.rows * shape.cols <= cells;
  }
};

inline void time_layer(Sweep& sweep, const std::string& kind, const AnyLayer& layer, Shape shape) {
  const auto name = [&](const char* job) { return text(kind, '/', shape.name(), '/', job); };
  const std::array jobs{"fit", "transform", "save", "load"};
  if (std::ranges::none_of(jobs, [&](auto job) { return sweep.wants(name(job)); })) return;
  const Data& x = sweep.data(shape);
  const Index cells = shape.stored_cells();
  const auto path = sweep.file("model.safetensors");
  AnyStack stack{layer};
  try {
    sweep.time(name("fit"), cells, [&] { stack = std::move(AnyStack{layer}.fit(x)); });
    if (!stack.fitted()) stack.fit(x);
  } catch (const InvalidInput& error) {
    std::println("{:50} refused: {}", name("fit"), error.what());
    return;
  }
  sweep.time(name("transform"), cells, [&] { stack.transform(x); });
  if (!sweep.wants(name("save")) && !sweep.wants(name("load"))) return;
  save(stack, path);
  const auto file_cells = static_cast<Index>(std::filesystem::file_size(path) / sizeof(float));
  sweep.time(name("save"), file_cells, [&] { save(stack, path); });
  AnyStack loaded{layer};
  sweep.time(name("load"), file_cells, [&] { load_into(loaded, path); });
}

inline void time_layer(Sweep& sweep, const std::string& kind, const AnyLayer& layer,
                       Limits limits = {}) {
  for (const Shape shape : shapes) {
    if (limits.allow(shape)) time_layer(sweep, kind, layer, shape);
  }
}

/// One more epoch of the layer that `with_batch` makes, at each batch size.
inline void time_batches(Sweep& sweep, const std::string& kind,
                         const std::function<AnyLayer(Index)>& with_batch) {
  for (const Shape shape : {Shape{512, 9}, Shape{512, 257}, Shape{512, 1'003, 11}}) {
    for (const Index batch : {1, 3, 20, 128, 512}) {
      const auto name = text(kind, '/', shape.name(), "/batch", batch);
      if (!sweep.wants(name)) continue;
      AnyStack stack{with_batch(batch)};
      const Data& x = sweep.data(shape);
      stack.partial_fit(x);
      sweep.time(name, shape.stored_cells(), [&] { stack.partial_fit(x); });
    }
  }
}

}  // namespace sweep
