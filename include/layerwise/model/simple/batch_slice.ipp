#pragma once

#include "layerwise/model/simple/batch_slice.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <Real T>
Matrix<T> RowNoise<T>::draw_matrix(Index cols, bool is_normal) {
  auto result = empty_matrix<T>(std::ssize(batch_indices), cols);
  const Random call_random = random.fork(calls++);
  for (Index r = 0; r < std::ssize(batch_indices); ++r) {
    const auto out = block_of(result).row_range({r, r + 1});
    for_cells(out, [=, row_random = call_random.fork(batch_indices[r])](Cells<T> at) {
      at.store(out, is_normal ? row_random.normal<Pack<T>>(at.col)
                              : row_random.uniform<Pack<T>>(at.col));
    });
  }
  return result;
}

template <Real T>
void BatchSlice<T>::restart(Index row_count, Random random) {
  noise.random = random;
  noise.calls = 0;
  noise.batch_indices.resize(row_count);
  std::ranges::iota(noise.batch_indices, Index{0});
  for (auto& gradient : gradients) gradient.is_given = false;
  loss = 0;
  terms.clear();
  variable_terms.clear();
  call_count = 0;
  is_tape_started_ = false;
}

template <Real T>
Tape<T>& BatchSlice<T>::get_tape() {
  if (!tape_) tape_ = std::make_unique<Tape<T>>(layer->name);
  if (!std::exchange(is_tape_started_, true)) {
    tape_->restart(step != nullptr ? &step->backend() : nullptr, noise.random.fork(-1),
                   noise.batch_indices);
    variables.assign(layer->parameters.size(), std::nullopt);
  }
  return *tape_;
}

template <Real T>
std::size_t BatchSlice<T>::find_parameter(const char* function, const void* address) const {
  const auto found = std::ranges::find(layer->parameters, address, &ListedParameter<T>::address);
  if (found != layer->parameters.end()) return found - layer->parameters.begin();
  throw Error(layer->name, ": ", function, " got an array that list_parameters does not list");
}

template <Real T>
Variable BatchSlice<T>::get_variable(const void* parameter) {
  const std::size_t index = find_parameter("get_variable", parameter);
  Tape<T>& tape = get_tape();
  const auto& listed = layer->parameters[index];
  if (!variables[index])
    variables[index] =
        tape.view_block(listed.values(), /*is_parameter=*/true, /*requires_gradient=*/true);
  return *variables[index];
}

template <Real T>
void BatchSlice<T>::add_gradient(const void* parameter, Block<const T> term) {
  const std::size_t index = find_parameter("add_gradient", parameter);
  const auto& listed = layer->parameters[index];
  const bool is_vector = listed.shape.size() == 1;
  if (term.cols != listed.cols() || (!is_vector && term.rows != listed.rows())) {
    throw Error(layer->name, ": the gradient of ", listed.name, " is ", term.rows, " x ", term.cols,
                ", but the parameter is ", listed.rows(), " x ", listed.cols());
  }
  const bool is_first = !std::exchange(gradients[index].is_given, true);
  auto sum = gradients[index].sum.resize(listed.rows(), listed.cols());
  if (is_first && !is_vector) return copy(term, sum);
  if (is_first) fill(sum, 0);
  if (is_vector) sum.stride = 0;
  for_cells<T>({0, term.rows}, {0, term.cols},
               [=](Cells<T> at) { at.store(sum, at(sum) + at(term)); });
}

template <Real T>
std::vector<std::optional<Variable>> BatchSlice<T>::differentiate_parameters(
    const Variable& output, const Variable& seed, std::vector<Variable>* side_effects) {
  Tape<T>& tape = get_tape();
  std::vector<int> targets;
  for (const auto& variable : variables) {
    if (variable) targets.push_back(tape.resolve(*variable));
  }
  const auto found = backpropagate(tape, output, seed, targets, side_effects);
  auto result = variables;
  auto next = found.begin();
  for (auto& gradient : result) {
    if (gradient) gradient = *next++;
  }
  return result;
}

template <Real T>
void BatchSlice<T>::add_gradients(const Variable& total) {
  if (gradients.empty()) return;
  const auto found = differentiate_parameters(total, 1, nullptr);
  std::vector<Variable> results;
  for (const auto& gradient : found) {
    if (gradient) results.push_back(*gradient);
  }
  tape_->evaluate_all(results);
  for (std::size_t p = 0; p < found.size(); ++p) {
    if (found[p]) add_gradient(layer->parameters[p].address(), tape_->evaluate(*found[p]));
  }
}

template <Real T>
void BatchSlice<T>::evaluate_terms() {
  for (const auto& [name, term] : variable_terms) terms[name] += get_tape().evaluate(term)(0, 0);
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
