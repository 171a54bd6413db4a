#pragma once

#include "layerwise/autodiff/tape.hpp"
#include "layerwise/network/autodiff_module.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE Variable ModuleContext::sample_uniform(Index cols) const {
  return graph_.sample(detail::Operation::uniform, {rows_, cols});
}

LAYERWISE_ONCE Variable ModuleContext::sample_normal(Index cols) const {
  return graph_.sample(detail::Operation::normal, {rows_, cols});
}

LAYERWISE_ONCE ImageShape ModuleContext::infer_output_shape(const Variable& result) const {
  const ImageShape in = plan_.in;
  const Index size = result.shape().size() / rows_;
  ImageShape shape = size == in.size() ? in : ImageShape{size, 1, 1};
  if (result.rows() == rows_ * in.height * in.width) shape = {result.cols(), in.height, in.width};
  shape = output_shape_.value_or(shape);
  if (result.shape().size() == rows_ * shape.size()) return shape;
  graph_.throw_error("forward", "the result has shape ", result.shape(), ", which is not ", rows_,
                     " rows of ", shape);
}

namespace detail {

// Traces the module on a few rows, without evaluating it.
template <Real T>
void ModuleTracer<T>::plan(ModulePlan& plan) const {
  constexpr Index rows = 7;
  Tape<T> tape(name);
  const auto declare = [&](const ModulePlan::Array& array) {
    if (!std::ranges::contains(plan.arrays, array.name, &ModulePlan::Array::name))
      plan.arrays.push_back(array);
    return tape.view_block(
        {nullptr, array.shape.size() == 2 ? array.shape[0] : 1, array.shape.back()});
  };
  ModuleContext context(tape, plan, rows, true, declare);
  plan.out = context.infer_output_shape(
      function(tape.view_block({nullptr, rows, plan.in.size()}), context));
  for (int index = 0; index < tape.node_count(); ++index) {
    const Node& node = tape.get_node(index);
    const Index terms = node.operation == Operation::matmul
                            ? tape.get_node(node.inputs[0]).shape.size() * node.shape.cols
                            : 0;
    plan.work += double(terms + 4 * node.shape.size()) / rows;
  }
}

template <Real T>
void ModuleTracer<T>::run(Pass<T>& pass, bool is_backward) const {
  struct State {
    explicit State(const std::string& owner) : tape(owner) {}
    Tape<T> tape;
    std::vector<Index> row_keys;
  };
  auto& [tape, row_keys] = pass.template keep<State>(name);
  row_keys.resize(pass.in.rows);
  std::ranges::iota(row_keys, pass.first_row);
  tape.restart(nullptr, pass.batch_noise, row_keys);

  std::vector<int> targets;
  for (const auto& array : pass.arrays) targets.push_back(tape.resolve(tape.view_block(array)));
  const auto find_parameter = [&](const ModulePlan::Array& array) {
    const auto found = std::ranges::find(pass.plan.arrays, array.name, &ModulePlan::Array::name);
    if (found == pass.plan.arrays.end() || found->shape != array.shape) {
      tape.throw_error("forward", "the parameter '", array.name,
                       "' was absent or had another shape when the network was built");
    }
    return tape.get_variable(targets[found - pass.plan.arrays.begin()]);
  };
  ModuleContext context(tape, pass.plan, pass.in.rows, pass.training, find_parameter);
  const Variable x = tape.view_block(pass.in);
  const Variable y = reshape(function(x, context), {pass.in.rows, pass.plan.out.size()});
  if (!is_backward) return copy(tape.evaluate(y), pass.out);

  if (pass.wants_in_gradient) targets.push_back(tape.resolve(x));
  const auto gradients =
      backpropagate(tape, y, tape.view_block(pass.out_gradient), targets, nullptr);
  std::vector<Variable> results;
  for (std::size_t a = 0; a < gradients.size(); ++a) {
    if (!gradients[a] && a < pass.arrays.size()) {
      tape.throw_error("forward", "the parameter '", pass.plan.arrays[a].name,
                       "' gets no gradient");
    }
    results.push_back(gradients[a].value_or(Graph::broadcast(0, x.shape())));
  }
  tape.evaluate_all(results);
  for (std::size_t a = 0; a < pass.arrays.size(); ++a) {
    const auto total = pass.gradients[a];
    Backend<T>::reduce(std::array{Block<const T>(total), tape.evaluate(results[a])},
                       {0, total.rows}, {0, total.cols}, total);
  }
  if (pass.wants_in_gradient) copy(tape.evaluate(results.back()), pass.in_gradient);
}

}  // namespace detail

}  // namespace layerwise::inline LAYERWISE_ABI
