#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "layerwise/finetune/fixed_modules.hpp"
#include "layerwise/finetune/function_module.hpp"
#include "layerwise/finetune/trainable_subgraph.hpp"
#include "layerwise/network/chain.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// The trainable layers of a stack, and the model's head, as one ModuleChain.
template <Real T>
struct TunedChain {
  ModuleChain<T> modules{};
  std::optional<ColumnMap<T>> input{};  // with `domain`, maps the rows to value 0
  Domain domain = Domain::real;
  Index code = 0;  // index of the stack's output value
  bool has_inner_limit = false;
  bool has_untrained_network = false;
  // Set if some network uses batch statistics: the batches that its running averages have seen.
  std::optional<Index> batches_seen{};

  void map_input(Block<const T> in, Block<T> out) const {
    if (!input) return in.data == out.data ? void() : copy(in, out);
    if (domain == Domain::real) return input->apply(in, out);
    domain == Domain::non_negative ? input->template apply<Domain::non_negative>(in, out)
                                   : input->template apply<Domain::unit_interval>(in, out);
  }
};

struct ChainSettings {
  double dropout = 0;
  bool clamps_between = true;  // whether inner layers clamp outliers, as they do in the stack
  std::optional<bool> batch_statistics = false;  // unset: only in untrained networks
};

// Builds a TunedChain from the modules that the layers append, from the first layer to the last.
template <Real T>
class NetworkBuilder final : public ModuleSink<T> {
  using Skip = ModuleChain<T>::Skip;

 public:
  struct Weights {
    Block<T> matrix, bias;
  };

  // A dense layer's own input scaling and weights.
  struct DenseLayer {
    const ColumnMap<T>* input_map;
    Weights weights;
  };

  TunedChain<T> chain;
  bool is_plain = true;  // whether the stack's part has only dense and affine layers
  std::optional<DenseLayer> first_dense;  // set if the chain starts with a tuned dense layer

  NetworkBuilder(const TrainableSubgraph<T>& subgraph, const ChainSettings& settings)
      : chain{ModuleChain<T>({subgraph.cols(), 1, 1})}, settings_(settings) {
    add_entered("", subgraph.stack(), subgraph.fixed());
    chain.code = modules().size();
  }

  Index width() const { return chain.modules.shape(chain.modules.size()).size(); }

  // Copies the parameters of `tuned`, which was built from the same architecture, into this
  // builder's source layers. It has trained for `steps` batches.
  void copy_to_layers(const ModuleChain<T>& tuned, Index steps) const {
    for (Index* batches_seen : batch_counters_) *batches_seen += steps;
    for (const auto& [array, source_block] : source_blocks_)
      copy(tuned.arrays()[array].parameter.view(), source_block);
  }

  using ModuleSink<T>::begin_layer;

  // Appends the input scaling `map`, if any, and dropout.
  void begin_layer(const ColumnMap<T>* map, Domain domain) override {
    input_map_ = map;
    if (map != nullptr && modules().size() == 0) {
      Rescale<T> scaling(width());
      if (!scaling.then(*map).then_clamp(map->view().limit, domain).changes_nothing()) {
        chain.input = *map;
      }
      chain.domain = domain;
    } else if (map != nullptr) {
      const T limit = settings_.clamps_between ? map->view().limit : T(HUGE_VAL);
      add(Rescale<T>(width()).then(*map).then_clamp(limit, domain));
      chain.has_inner_limit = chain.has_inner_limit || std::isfinite(limit);
    }
    if (settings_.dropout > 0 && modules().size() > entered_at_)
      modules().add("", Dropout{settings_.dropout});
  }

  // Appends a Dense, and returns views of its zero-initialised parameters.
  Weights add_zero_dense(const std::string& name, Index units, bool trains = true) {
    const Index inputs = width();
    modules().add(name, Dense{units});
    auto* arrays = &modules().arrays().back() - 1;
    arrays[0].trains = arrays[1].trains = trains;
    arrays[0].parameter.value = Buffer<T>(inputs, units, 0);
    arrays[1].parameter.value = Buffer<T>(1, units, 0);
    return {arrays[0].parameter.view(), arrays[1].parameter.view()};
  }

  // Appends a frozen Dense equal to the affine function `map(in, out)`, by evaluating that at 0 and
  // at each basis vector.
  void add_affine(Index outputs, FunctionRef<void(Block<const T>, Block<T>)> map) override {
    const Index inputs = width();
    const Weights w = add_zero_dense("", outputs, /*trains=*/false);
    map(Buffer<T>(1, inputs, 0).view(), w.bias);
    for_each_chunk({0, inputs}, 256, [&](Range rows) {
      Buffer<T> units(rows.size(), inputs, 0);
      for (Index r = 0; r < rows.size(); ++r) units(r, rows.begin + r) = 1;
      map(units.view(), w.matrix.row_range(rows));
    });
    for_cells(w.matrix, [=](Cells<T> at) { at.store(w.matrix, at(w.matrix) - at.column(w.bias)); });
  }

  void add_column_map(const ColumnMap<T>& map) override { add(Rescale<T>(width()).then(map)); }

  void add_row_norm(RowNorm norm) override {
    is_plain = false;
    modules().add_module("", UnitNorm<T>{norm});
  }

  void add_dense(Block<T> weights, Block<T> bias, const AnyActivation<T>& activation) override {
    if (is_plain && trains_ && modules().size() == 0) first_dense = {input_map_, {weights, bias}};
    add_zero_dense(path_, weights.cols);
    link_arrays(std::array{weights, bias});
    add(activation);
  }

  void add_network(ModuleChain<T>& network, Index stages, Index& batches_seen) override {
    is_plain = false;
    const bool uses_batch_statistics =
        trains_ && settings_.batch_statistics.value_or(batches_seen == 0);
    if (uses_batch_statistics) {
      chain.batches_seen = std::min(batches_seen, chain.batches_seen.value_or(batches_seen));
      chain.has_untrained_network |= batches_seen == 0;
      batch_counters_.push_back(&batches_seen);
    }
    reorder(network.shape(0), true);
    modules().add_stages(path_, network, stages, /*keeps_averages=*/!uses_batch_statistics);
    std::vector<Block<T>> sources;
    for (Index a = 0; a < network.first_array(stages); ++a)
      sources.push_back(network.arrays()[a].parameter.view());
    link_arrays(sources);
    reorder(network.shape(stages), false);
  }

  void add_function(const RowFunction<T>::Plan& function) override {
    is_plain = false;
    modules().add_module(path_, FunctionModule<T>{function});
    std::vector<Block<T>> sources;
    for (const auto& array : function.arrays) sources.push_back(array.values);
    link_arrays(sources);
  }

  void add(const AnyActivation<T>& activation) {
    modules().add_module("", Activate<T>{activation});
  }

  void add(const Rescale<T>& map) {
    if (!map.changes_nothing()) modules().add_module("", map);
  }

 private:
  ModuleChain<T>& modules() { return chain.modules; }

  static std::string path_of(const std::string& outer, const LayerDescriptor<T>& part) {
    return outer.empty() ? part.name : text(outer, '.', part.name);
  }

  // The next three take their input from fixed layers, in the order of TrainableSubgraph's entries.

  void enter(Index cols) {
    if (cols < modules().shape(0).size()) select_earlier_value(0, {columns_, columns_ + cols});
    columns_ += cols;
    entered_at_ = modules().size();
  }

  void add_entered(const std::string& path, const LayerDescriptor<T>& sequence, Index fixed) {
    if (fixed == std::ssize(sequence.parts)) return enter(sequence.outputs);
    add_entered(path_of(path, sequence.parts[fixed]), sequence.parts[fixed]);
    for (const auto& part : std::span(sequence.parts).subspan(fixed + 1)) {
      add_layer(path_of(path, part), part);
    }
  }

  void add_entered(const std::string& path, const LayerDescriptor<T>& layer) {
    if (layer.composition == Composition::sequence)
      return add_entered(path, layer, TrainableSubgraph<T>::fixed_parts(layer));
    if (layer.composition == Composition::single) {
      enter(layer.inputs);
      return add_layer(path, layer);
    }
    add_branches(layer, [&](const LayerDescriptor<T>& part) {
      TrainableSubgraph<T>::is_reached(part) ? add_entered(path_of(path, part), part)
                                             : enter(part.outputs);
    });
  }

  // Appends `layer`, whose input is the chain's last value.
  void add_layer(const std::string& path, const LayerDescriptor<T>& layer) {
    if (layer.composition == Composition::single) {
      path_ = path;
      trains_ = layer.trains;
      layer.append_modules(*this);
    } else if (layer.composition == Composition::sequence) {
      for (const auto& part : layer.parts) add_layer(path_of(path, part), part);
    } else {
      add_branches(layer, [&, start = modules().size()](const LayerDescriptor<T>& part) {
        if (modules().size() > start) select_earlier_value(start, {0, layer.inputs});
        add_layer(path_of(path, part), part);
      });
    }
  }

  // Initialises the chain's last arrays from the current layer's `sources`.
  void link_arrays(std::span<const Block<T>> sources) {
    std::size_t index = modules().arrays().size() - sources.size();
    for (const Block<T> source : sources) {
      auto& array = modules().arrays()[index];
      array.trains = trains_ && !array.is_average;
      copy(source, array.parameter.value.resize(source.rows, source.cols));
      source_blocks_.emplace_back(index++, source);
    }
  }

  void reorder(ImageShape image, bool last) {
    if (image.channels == 1 || image.channels == image.size()) return;
    modules().add_module("", ChannelOrder<T>{image, last});
  }

  // Appends a stage whose output is `columns` of the earlier value `value`.
  void select_earlier_value(Index value, Range columns) {
    modules().add_module("", Concatenate<T>{columns.size(), 0},
                         Skip{value, columns, /*alone=*/true});
  }

  // Appends the branches of a SideBySide, and concatenates their outputs.
  void add_branches(const LayerDescriptor<T>& layer,
                    FunctionRef<void(const LayerDescriptor<T>&)> add_part) {
    is_plain = false;
    std::optional<Skip> before;
    for (const auto& part : layer.parts) {
      add_part(part);
      modules().add_module("", Concatenate<T>{before ? before->columns.end : 0, T(part.weight)},
                           before);
      before = Skip{modules().size(), {0, width()}};
    }
  }

  ChainSettings settings_;
  // Of the layer that is appending its modules.
  std::string path_;
  bool trains_ = false;
  const ColumnMap<T>* input_map_ = nullptr;

  Index columns_ = 0;  // columns of value 0 consumed so far
  /// The last value that came from fixed layers.
  Index entered_at_ = 0;
  /// Each array's storage in its source layer.
  std::vector<std::pair<std::size_t, Block<T>>> source_blocks_;
  std::vector<Index*> batch_counters_;  // of the networks that use batch statistics
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
