#pragma once

#include <deque>

#include "layerwise/autodiff/fused_kernel.hpp"
#include "layerwise/autodiff/tape.hpp"

namespace layerwise::inline LAYERWISE_ABI {

// Holds the nodes' values, and runs the kernels.
template <Real T>
class Tape<T>::Evaluator {
  using Node = detail::Node;
  using Operation = detail::Operation;

 public:
  explicit Evaluator(const detail::Graph& graph) : graph_(graph) {}

  detail::Backend<T> serial_backend;
  detail::Backend<T>* backend = &serial_backend;
  detail::FusedKernel<T>::Noise noise;
  std::vector<detail::ExternalOperation<T>*> external_operations;

  void clear() {
    values_.clear();
    external_operations.clear();
    buffer_count_ = 0;
  }

  // Steps allocate in the same order, so each gets its predecessor's memory.
  Block<T> allocate(MatrixShape shape) {
    if (buffer_count_ == buffers_.size()) buffers_.emplace_back();
    return buffers_[buffer_count_++].resize(shape.rows, shape.cols);
  }

  void set_value(int index, Block<T> value) {
    values_.resize(graph_.node_count());
    values_[index] = value;
  }

  void compute(std::span<const int> results) {
    values_.resize(graph_.node_count());
    schedule_.build(graph_, results, [&](int index) { return values_[index].data != nullptr; });
    schedule_.for_each_kernel([&](const detail::KernelSchedule::Kernel& kernel) {
      const int first = kernel.nodes[0];
      if (!detail::KernelSchedule::is_fusable(graph_.get_node(first)))
        return compute_structural(first);
      for (const int index : kernel.nodes) {
        const Node& node = graph_.get_node(index);
        if (schedule_.is_stored(index) || node.operation == Operation::sum)
          values_[index] = allocate(node.shape);
      }
      fused_kernel_.run(*backend, graph_, kernel, values_, noise);
    });
  }

  // Returns a computed node's value, or a constant's; otherwise a null block.
  Block<T> get_value(int index) {
    values_.resize(graph_.node_count());
    const Node& node = graph_.get_node(index);
    if (node.operation == Operation::constant && values_[index].data == nullptr) {
      detail::fill(values_[index] = allocate(node.shape), T(node.constant));
    }
    return values_[index];
  }

 private:
  void compute_structural(int index) {
    const Node& node = graph_.get_node(index);
    const Block<T> in = get_value(node.inputs[0]);
    const auto get_part = [&](Block<T> whole, MatrixShape shape, Index row, Index col) {
      return whole.row_range({row, row + shape.rows}).col_range({col, col + shape.cols});
    };
    const auto [row, col, unused] = node.arguments;
    if (node.operation == Operation::slice) {
      values_[index] = get_part(in, node.shape, row, col);
      return;
    }
    const Block<T> out = values_[index] = allocate(node.shape);
    switch (node.operation) {
      case Operation::max: return compute_max(in, out);
      case Operation::matmul: return multiply(node, in, get_value(node.inputs[1]), out);
      case Operation::transpose:
        return map_rows(in, [&](Range rows) {
          detail::copy_transposed(in.row_range(rows), out.col_range(rows));
        });
      case Operation::pad:
        map_rows(out, [&](Range rows) { detail::fill(out.row_range(rows), 0); });
        return copy(in, get_part(out, {in.rows, in.cols}, row, col));
      case Operation::concatenate: {
        const Block<T> second = get_value(node.inputs[1]);
        copy(in, get_part(out, {in.rows, in.cols}, 0, 0));
        return copy(second, get_part(out, {second.rows, second.cols}, out.rows - second.rows,
                                     out.cols - second.cols));
      }
      case Operation::permute:
        return map_rows(out, [&](Range rows) { permute(in, node.arguments, out, rows); });
      case Operation::external: return external_operations[node.arguments[0]]->forward(in, out);
      default: return external_operations[node.arguments[0]]->backward(in, out);
    }
  }

  // Calls `task` on ranges of `block`'s rows, in parallel if it is large.
  void map_rows(Block<const T> block, FunctionRef<void(Range)> task) {
    block.rows* block.cols < 16'384 ? task({0, block.rows}) : backend->map_rows(block.rows, task);
  }

  void copy(Block<const T> from, Block<T> to) {
    map_rows(from, [&](Range rows) { detail::copy(from.row_range(rows), to.row_range(rows)); });
  }

  void compute_max(Block<const T> in, Block<T> out) {
    const auto find_row_max = [=](Index r) {
      T result = in(r, 0);
#pragma omp simd reduction(max : result)
      for (Index c = 1; c < in.cols; ++c) result = in(r, c) > result ? in(r, c) : result;
      return result;
    };
    if (out.cols > 1) {
      detail::copy(in.top(1), out);
      for_cells<T>({1, in.rows}, {0, in.cols},
                   [=](Cells<T> at) { at.store(out.data, math::max(at.column(out), at(in))); });
    } else if (out.rows > 1) {
      map_rows(in, [&](Range rows) {
        for (Index r = rows.begin; r < rows.end; ++r) out(r, 0) = find_row_max(r);
      });
    } else {
      out(0, 0) = in(0, 0);
      for (Index r = 0; r < in.rows; ++r) out(0, 0) = std::max(out(0, 0), find_row_max(r));
    }
  }

  void multiply(const Node& node, Block<const T> a, Block<const T> b, Block<T> out) {
    using detail::GemmPartition;
    const Index batch_count = node.arguments[0];
    const auto get_batch = [&](auto block, Index i) {
      return block.row_range({block.rows / batch_count * i, block.rows / batch_count * (i + 1)});
    };
    const auto multiply_batches = [&](const Worker& worker) {
      const Range batches = worker.share(batch_count);
      for (Index i = batches.begin; i < batches.end; ++i) {
        backend->gemm_in_task(worker, get_batch(out, i), {get_batch(a, i), node.arguments[1] != 0},
                              {get_batch(b, i), node.arguments[2] != 0}, {});
      }
    };
    if (batch_count > 1) return backend->run_tasks(multiply_batches);
    const GemmOperand<T> left(a, node.arguments[1] != 0);
    const GemmOperand<T> right(b, node.arguments[2] != 0);
    if (out.rows * out.cols * left.cols() < 100'000) return multiply_batches(Worker{});
    const bool is_weights =
        graph_.get_node(node.inputs[1]).is_parameter && backend->splits_well(b.cols);
    const GemmPartition by_weights =
        right.transposed ? GemmPartition::inner : GemmPartition::columns;
    const GemmPartition by_result =
        out.cols > 4 * out.rows ? GemmPartition::columns : GemmPartition::rows;
    backend->gemm(out, left, right, is_weights ? by_weights : by_result);
  }

  // Writes `rows` of `out`, in runs that are contiguous on both sides. See Node::arguments for
  // `sizes`.
  static void permute(Block<const T> in, std::array<Index, 3> sizes, Block<T> out, Range rows) {
    const auto [first_size, second_size, run_size] = sizes;
    for (Index r = rows.begin; r < rows.end; ++r) {
      for (Index c = 0; c < out.cols;) {
        const Index run = (r * out.cols + c) / run_size;
        const Index offset = (r * out.cols + c) % run_size;
        const Index outer = run / (first_size * second_size);
        const Index source_run =
            (outer * first_size + run % first_size) * second_size + run / first_size % second_size;
        const Index source = source_run * run_size + offset;
        const Index length =
            std::min({run_size - offset, out.cols - c, in.cols - source % in.cols});
        std::copy_n(&in(source / in.cols, source % in.cols), length, &out(r, c));
        c += length;
      }
    }
  }

  const detail::Graph& graph_;
  std::vector<Block<T>> values_;  // per node; null until it is computed and stored
  std::deque<Buffer<T>> buffers_;
  std::size_t buffer_count_ = 0;
  detail::KernelSchedule schedule_;
  detail::FusedKernel<T> fused_kernel_;
};

template <Real T>
Tape<T>::Tape(std::string name, Random random)
    : Graph(std::move(name)), evaluator_(std::make_unique<Evaluator>(*this)) {
  evaluator_->noise.random = random;
}

template <Real T>
Tape<T>::~Tape() = default;

template <Real T>
void Tape<T>::restart(detail::Backend<T>* backend, Random random, std::span<const Index> row_keys) {
  clear();
  evaluator_->clear();
  evaluator_->backend = backend != nullptr ? backend : &evaluator_->serial_backend;
  evaluator_->noise = {random, row_keys};
}

template <Real T>
detail::Backend<T>& Tape<T>::backend() const {
  return *evaluator_->backend;
}

template <Real T>
Variable Tape<T>::view_block(Block<const T> block, bool is_parameter, bool requires_gradient) {
  if (block.rows < 1 || block.cols < 1) {
    throw_error("make_variable", "the shape is ", MatrixShape{block.rows, block.cols},
                "; allowed: sizes of at least 1");
  }
  const Variable x = add({.shape = {block.rows, block.cols},
                          .requires_gradient = requires_gradient,
                          .is_parameter = is_parameter});
  // No kernel writes to an input.
  evaluator_->set_value(resolve(x),
                        {const_cast<T*>(block.data), block.rows, block.cols, block.stride});
  return x;
}

template <Real T>
Block<T> Tape<T>::allocate(MatrixShape shape) {
  return evaluator_->allocate(shape);
}

template <Real T>
Variable Tape<T>::copy_block(Block<const T> block) {
  const auto copy = allocate({block.rows, block.cols});
  detail::copy(block, copy);
  return view_block(copy);
}

template <Real T>
Variable Tape<T>::call(detail::ExternalOperation<T>& operation, const Variable& x,
                       Index output_cols, bool has_trainable_parameters) {
  evaluator_->external_operations.push_back(&operation);
  return add({.operation = detail::Operation::external,
              .shape = {x.rows(), output_cols},
              .arguments = {std::ssize(evaluator_->external_operations) - 1},
              .requires_gradient = has_trainable_parameters},
             {x});
}

template <Real T>
void Tape<T>::evaluate_all(std::span<const Variable> results) {
  std::vector<int> nodes;
  for (const Variable& result : results) nodes.push_back(resolve(result));
  evaluator_->compute(nodes);
}

template <Real T>
Block<const T> Tape<T>::evaluate(const Variable& x) {
  const int node = resolve(x);
  if (evaluator_->get_value(node).data == nullptr) evaluator_->compute(std::span(&node, 1));
  return evaluator_->get_value(node);
}

}  // namespace layerwise::inline LAYERWISE_ABI
