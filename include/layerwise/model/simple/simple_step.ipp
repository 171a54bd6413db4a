#pragma once

#include "layerwise/model/simple/simple_step.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

template <Real T>
ColumnMap<T> SimpleInput<T>::fit_map(const Rows<T>& x, InputScale scale) {
  if (scale == InputScale::as_given) return ColumnMap<T>::identity(x.cols());
  const auto statistics = compute_inlier_statistics(x);
  if (scale == InputScale::unit_interval)
    return ColumnMap<T>::into_unit_interval(statistics, false);
  auto map = ColumnMap<T>::to_unit_variance(statistics, true);
  map.clamp_outliers(statistics);
  return map;
}

template <Real T>
void SimpleInput<T>::apply(Block<const T> in, Block<T> out) const {
  scale == InputScale::unit_interval ? map.template apply<Domain::unit_interval>(in, out)
                                     : map.apply(in, out);
}

template <Real T>
void initialize_parameters(const ListedLayer<T>& layer, Random random) {
  Index branch = 0;
  for (const auto& parameter : layer.parameters) {
    const auto values = parameter.values();
    if (parameter.deviation > 0) fill_normal(values, random.fork(++branch), parameter.deviation);
    for_cells(values, [=, start = T(parameter.start)](Cells<T> at) {
      at.store(values, at(values) + start);
    });
  }
}

template <Real T>
void check_parameter_shapes(const ListedLayer<T>& layer, const char* member) {
  for (const auto& parameter : layer.parameters) {
    const auto values = parameter.values();
    if (values.rows == parameter.rows() && values.cols == parameter.cols()) continue;
    throw Error(layer.name, ": ", member, " left ", parameter.name, " at ", values.rows, " x ",
                values.cols, ", but it is listed as ", parameter.rows(), " x ", parameter.cols());
  }
}

template <Real T>
SimpleStep<T>::SimpleStep(ListedLayer<T> layer, SimpleInput<T> input, Loss loss,
                          bool shares_batches)
    : layer_(std::make_unique<const ListedLayer<T>>(std::move(layer))),
      input_(input),
      loss_(std::move(loss)),
      shares_batches_(shares_batches) {}

template <Real T>
void SimpleStep<T>::run(Step<T>& step, const Update<T>* update, Block<const T> carried) {
  const int count = loss_.as_variable ? 1 : step.backend().thread_count();
  while (std::ssize(slices_) < count) slices_.emplace_back(*layer_);
  slices_.erase(slices_.begin() + count, slices_.end());
  for (auto& slice : slices_)
    slice.gradients.resize(update != nullptr ? layer_->parameters.size() : 0);
  loss_.as_variable ? run_tape(step, update, carried) : run_data_parallel(step, update, carried);
  for (const auto& slice : slices_) {
    step.add_loss(slice.loss);
    for (const auto& [name, value] : slice.terms) step.log_term(name, value);
  }
}

// Allocates a slice for `range` of the step's rows, and loads their rows of `carried`.
template <Real T>
void SimpleStep<T>::start_slice(BatchSlice<T>& slice, const Step<T>& step, Range range,
                                Random random, Block<const T> carried) {
  slice.restart(range.size(), random);
  slice.position = {step.index(), step.count()};
  slice.is_training = true;
  slice.is_shard = step.part().communicator != nullptr && !shares_batches_;
  slice.rows.resize({std::size_t(range.size()), std::size_t(step.data().cols())});
  slice.carried.resize({std::size_t(range.size()), std::size_t(carried.cols)});
  for (Index r = 0; r < range.size(); ++r) {
    const Index batch_index = step.part().in_batch(Cells<T>{range.begin + r}).row;
    slice.noise.batch_indices[r] = batch_index;
    if (carried.cols > 0)
      std::copy_n(carried.row(batch_index % carried.rows), carried.cols, &slice.carried(r, 0));
  }
}

template <Real T>
double SimpleStep<T>::compute_loss(BatchSlice<T>& slice) {
  const SerialBlas serial;
  Batch<T> batch(slice);
  if (loss_.with_gradients) return loss_.with_gradients(slice.rows, batch);
  Tape<T>& tape = slice.get_tape();
  return tape.evaluate(sum(loss_.as_variable(tape.view_block(block_of(slice.rows)), batch)))(0, 0);
}

template <Real T>
void SimpleStep<T>::run_data_parallel(Step<T>& step, const Update<T>* update,
                                      Block<const T> carried) {
  const auto& parameters = layer_->parameters;
  step.backend().run_tasks([&, random = step.random()](const Worker& worker) {
    auto& slice = slices_[worker.rank()];
    const Range range = worker.share(step.rows());
    start_slice(slice, step, range, random, carried);
    if (range.size() == 0) return;
    step.data().read(step.batch().part(range), block_of(slice.rows));
    input_.apply(block_of(slice.rows), block_of(slice.rows));
    slice.loss = compute_loss(slice);
    slice.evaluate_terms();
    for (std::size_t p = 0; update != nullptr && !update->only_records() && p < parameters.size();
         ++p) {
      if (!parameters[p].has_unit_columns || !slice.gradients[p].is_given) continue;
      drop_part_along_columns(slice.gradients[p].sum.view(), parameters[p].values());
    }
  });
  for (std::size_t p = 0; update != nullptr && p < parameters.size(); ++p) {
    terms_.clear();
    for (auto& slice : slices_) {
      if (slice.gradients[p].is_given) terms_.push_back(slice.gradients[p].sum.view());
    }
    update->reduce({parameters[p].values(), *parameters[p].state}, terms_);
  }
}

template <Real T>
void SimpleStep<T>::run_tape(Step<T>& step, const Update<T>* update, Block<const T> carried) {
  auto& slice = slices_[0];
  slice.step = &step;
  slice.update = update;
  start_slice(slice, step, {0, step.rows()}, step.random(), carried);
  const auto rows = block_of(slice.rows);
  const bool gathers_rows = shares_batches_ && step.part().communicator != nullptr;
  if (gathers_rows) {
    read_local_rows(step.data(), step.batch(), rows);
    step.data().shard().sum(rows);
  }
  step.backend().map_rows(rows.rows, [&](Range range) {
    if (!gathers_rows) step.data().read(step.batch().part(range), rows.row_range(range));
    input_.apply(rows.row_range(range), rows.row_range(range));
  });

  const SerialBlas serial;
  Tape<T>& tape = slice.get_tape();
  Batch<T> batch(slice);
  const Variable total = sum(loss_.as_variable(tape.view_block(rows), batch));
  std::vector<Variable> results{total};
  for (const auto& term : slice.variable_terms) results.push_back(term.second);
  update != nullptr ? submit_tape_gradients(step, *update, total, std::move(results))
                    : tape.evaluate_all(results);
  slice.loss = tape.evaluate(total)(0, 0);
  slice.evaluate_terms();
}

// A parameter's gradient: transpose(left) * right, which Update never stores, or else a sum of
// terms.
struct GradientPlan {
  bool is_product = false;
  std::vector<Variable> operands{};
};

template <Real T>
GradientPlan plan_gradient(Tape<T>& tape, const Variable& gradient) {
  const Node node = tape.get_node(tape.resolve(gradient));
  GradientPlan plan{.is_product = node.operation == Operation::matmul &&
                                  node.arguments == std::array<Index, 3>{1, 1, 0} &&
                                  tape.backend().splits_well(node.shape.cols)};
  const auto has_same_shape = [&](int input) { return tape.get_node(input).shape == node.shape; };
  if (plan.is_product || (node.operation == Operation::add && has_same_shape(node.inputs[0]) &&
                          has_same_shape(node.inputs[1]))) {
    plan.operands = {tape.get_variable(node.inputs[0]), tape.get_variable(node.inputs[1])};
  } else {
    plan.operands = {gradient};
  }
  // A parameter may be updated before this gradient is submitted, so it is copied.
  for (Variable& operand : plan.operands) {
    if (tape.get_node(tape.resolve(operand)).is_parameter) operand = stop_gradient(operand);
  }
  return plan;
}

// Evaluates `results` together with the gradients of `total`, and submits those.
template <Real T>
void SimpleStep<T>::submit_tape_gradients(const Step<T>& step, const Update<T>& update,
                                          const Variable& total, std::vector<Variable> results) {
  auto& slice = slices_[0];
  Tape<T>& tape = slice.get_tape();
  const auto& parameters = layer_->parameters;
  const Communicator* communicator = step.part().communicator;
  const double seed = shares_batches_ && communicator != nullptr ? 1.0 / communicator->size() : 1;
  auto gradients = slice.differentiate_parameters(total, seed, &results);
  std::vector<GradientPlan> plans(parameters.size());
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    auto& gradient = gradients[p];
    if (slice.gradients[p].is_given)
      gradient = gradient.value_or(0) + seed * tape.view_block(slice.gradients[p].sum.view());
    if (!gradient || parameters[p].state->is_frozen) continue;
    if (parameters[p].has_unit_columns && !update.only_records()) {
      const Variable columns = slice.get_variable(parameters[p].address());
      gradient = *gradient - columns * sum(*gradient * columns, 0);
    }
    plans[p] = plan_gradient(tape, *gradient);
    results.insert(results.end(), plans[p].operands.begin(), plans[p].operands.end());
  }
  tape.evaluate_all(results);
  for (std::size_t p = 0; p < parameters.size(); ++p) {
    terms_.clear();
    for (const Variable& operand : plans[p].operands) terms_.push_back(tape.evaluate(operand));
    const TrainedArray<T> array(parameters[p].values(), *parameters[p].state);
    plans[p].is_product ? update.product(array, terms_[0], terms_[1])
                        : update.reduce(array, terms_);
  }
}

template <Real T>
void SimpleStep<T>::record_feature_ranges(const Step<T>& step, Block<T> largest,
                                          FunctionRef<void(Block<const T>, Block<T>)> encode) {
  Buffer<T> features(step.rows(), largest.cols);
  step.backend().run_tasks([&](const Worker& worker) {
    const Range range = worker.share(step.rows());
    if (range.size() == 0) return;
    const auto rows = loss_.as_variable ? block_of(slices_[0].rows).row_range(range)
                                        : block_of(slices_[worker.rank()].rows);
    encode(rows, features.view().row_range(range));
  });
  record_column_ranges(step, features.view(), largest);
}

// Otherwise the result would depend on how threads and processes split the batch.
template <Real T>
void SimpleStep<T>::check_loss_is_a_sum(const Step<T>& step) {
  const BatchSlice<T>& slice = slices_.back();
  const Index rows = std::min<Index>(block_of(slice.rows).rows, 4);
  if (rows < 2 || (loss_.as_variable && step.part().communicator == nullptr)) return;
  const auto compute_part_loss = [&](Range range) {
    BatchSlice<T> part(*layer_);
    part.restart(range.size(), slice.noise.random);
    std::copy_n(slice.noise.batch_indices.begin() + range.begin, range.size(),
                part.noise.batch_indices.begin());
    part.rows = to_matrix(block_of(slice.rows).row_range(range));
    part.carried = to_matrix(block_of(slice.carried).row_range(range));
    part.position = slice.position;
    return compute_loss(part);
  };
  const double whole = compute_part_loss({0, rows});
  const double first = compute_part_loss({0, rows / 2});
  const double second = compute_part_loss({rows / 2, rows});
  if (std::abs(whole - first - second) > 1e-3 * (std::abs(first) + std::abs(second)) + 1e-6) {
    throw Error(layer_->name, ": the loss of ", rows, " rows is ", whole,
                ", but the losses of its two halves are ", first, " and ", second,
                ". Return the sum over the rows, or declare `static "
                "constexpr bool needs_whole_batch = true` if rows depend on each other");
  }
}

template <Real T>
void SimpleStep<T>::finish(const Step<T>& step, Block<T> carried) {
  for (const auto& parameter : layer_->parameters) {
    if (!parameter.has_unit_columns) continue;
    step.backend().invalidate(parameter.values());
    step.backend().map(parameter.rows(), parameter.cols(), Partition::columns,
                       [&](const Worker&, Range, Range cols) {
                         scale_columns_to_unit_length(parameter.values().col_range(cols));
                         return 0.0;
                       });
  }
  if (carried.cols == 0) return;
  // Every process stores all rows of `carried`, since the batch indices that it owns change at each
  // step.
  const Index is_new = carried.cols;  // index of the column that flags an updated row
  Buffer<T> rows(carried.rows, carried.cols + 1, 0);
  for (const auto& slice : std::span(slices_).first(step.rows() > 0 ? slices_.size() : 0)) {
    const auto& batch_indices = slice.noise.batch_indices;
    const auto block = block_of(slice.carried);
    if (block.rows != std::ssize(batch_indices) || block.cols != carried.cols) {
      throw Error("batch.carried() was left at ", block.rows, " x ", block.cols, "; it must stay ",
                  batch_indices.size(), " x ", carried.cols);
    }
    for (Index r = 0; r < block.rows && batch_indices[r] < carried.rows; ++r) {
      std::copy_n(block.row(r), carried.cols, &rows(batch_indices[r], 0));
      rows(batch_indices[r], is_new) = 1;
    }
  }
  if (!shares_batches_) step.data().shard().sum(rows.view());
  for (Index r = 0; r < carried.rows; ++r) {
    if (rows(r, is_new) > 0) std::copy_n(&rows(r, 0), carried.cols, carried.row(r));
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail
