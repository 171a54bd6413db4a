#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "layerwise/autodiff/schedule.hpp"
#include "layerwise/backend/backend.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// Interprets a kernel of element-wise nodes and sums. It runs all of them on one tile before the
// next, so intermediate values stay in L1 cache.
template <Real T>
class FusedKernel {
  using V = Pack<T>;

 public:
  // The source of random nodes. A matrix whose rows are a multiple of `row_keys` draws each row
  // from
  // the stream of a key, so that noise does not depend on how a batch is split.
  struct Noise {
    Random random{};
    std::span<const Index> row_keys{};
  };

  // `values` has each node's block: allocated for the kernel's stored nodes, and null for its
  // others.
  void run(Backend<T>& backend, const Graph& graph, const KernelSchedule::Kernel& kernel,
           std::span<const Block<T>> values, Noise noise) {
    shape_ = kernel.shape;
    noise_ = noise;
    tile_cols_ =
        round_up(divide_up(shape_.cols, divide_up(shape_.cols, tile_size)), Cells<T>::width);
    compile(graph, kernel.nodes, values);

    constexpr Index min_parallel_work = 32'768;
    const bool is_parallel = shape_.size() * std::ssize(instructions_) >= min_parallel_work;
    const int threads = is_parallel ? backend.thread_count() : 1;
    fill(column_sums_.resize(threads * sum_count_, shape_.cols), 0);
    fill(totals_.resize(threads, sum_count_), 0);
    const auto task = [&](const Worker& worker) {
      run_rows(worker, backend.get_scratch(worker, register_count_, tile_size));
    };
    is_parallel ? backend.run_tasks(task) : task(Worker{});
    for (const Instruction& instruction : instructions_) {
      if (instruction.node->operation == Operation::sum && !instruction.expands)
        finish_sum(instruction, threads);
    }
  }

 private:
  static constexpr Index tile_size = 4096 / sizeof(T);

  // A register of one tile, or else a whole matrix. A stride of 0 broadcasts one row.
  struct Location {
    int register_index = -1;
    Block<T> block{};
  };

  struct Instruction {
    const Node* node;
    bool expands = false;  // whether it broadcasts the one-column value of `node` into a register
    Location out{};
    std::array<Location, 3> in{};
    Index sum_index = 0;
  };

  void compile(const Graph& graph, std::span<const int> nodes, std::span<const Block<T>> values) {
    instructions_.clear();
    constants_.clear();
    free_registers_.clear();
    register_count_ = sum_count_ = 0;
    locations_.resize(graph.node_count());
    last_uses_.resize(graph.node_count());
    for (const int index : nodes) {
      last_uses_[index] = index;
      for (const int input : graph.get_node(index).inputs) {
        if (input < 0) continue;
        last_uses_[input] = index;
        locations_[input].reset();
      }
    }
    for (const int index : nodes) {
      Instruction instruction{&graph.get_node(index)};
      const auto& inputs = instruction.node->inputs;
      for (int i = 0; i < 3 && inputs[i] >= 0; ++i)
        instruction.in[i] = locate(graph, inputs[i], values[inputs[i]]);
      for (const int input : inputs) {
        if (input < 0 || last_uses_[input] != index || !locations_[input]) continue;
        const Location location = *std::exchange(locations_[input], {});
        if (location.register_index >= 0 && location.block.stride > 0)
          free_registers_.push_back(location.register_index);
      }
      instruction.out =
          values[index].data != nullptr ? Location{.block = values[index]} : allocate_register();
      if (instruction.node->operation == Operation::sum) instruction.sum_index = sum_count_++;
      locations_[index] = instruction.out;
      instructions_.push_back(instruction);
    }
  }

  Location allocate_register() {
    if (free_registers_.empty()) free_registers_.push_back(register_count_++);
    const Location location{free_registers_.back(), {.stride = tile_cols_}};
    free_registers_.pop_back();
    return location;
  }

  Location locate(const Graph& graph, int index, Block<T> value) {
    auto& location = locations_[index];
    if (location) return *location;
    const Node& node = graph.get_node(index);
    if (node.operation == Operation::constant) {
      constants_.emplace_back(register_count_, T(node.constant));
      return location.emplace(Location{register_count_++});
    }
    if (value.rows == 1) value.stride = 0;
    if (value.cols == shape_.cols) return location.emplace(Location{.block = value});
    instructions_.push_back({&node, true, allocate_register(), {Location{.block = value}}});
    return location.emplace(instructions_.back().out);
  }

  void run_rows(const Worker& worker, Block<T> registers) {
    for (const auto& [index, value] : constants_)
      std::fill_n(registers.row(index), tile_cols_, value);
    for_each_chunk(worker.share(shape_.rows), tile_size / tile_cols_, [&](Range rows) {
      for_each_chunk({0, shape_.cols}, tile_cols_, [&](Range cols) {
        for (const Instruction& instruction : instructions_)
          execute(instruction, worker.rank(), registers, rows, cols);
      });
    });
  }

  void execute(const Instruction& instruction, int rank, Block<T> registers, Range rows,
               Range cols) {
    const auto get_tile = [&](const Location& location) -> Block<T> {
      if (location.register_index >= 0) {
        return {registers.row(location.register_index), rows.size(), cols.size(),
                location.block.stride};
      }
      return location.block.data != nullptr ? location.block.row_range(rows).col_range(cols)
                                            : Block<T>{};
    };
    if (instruction.expands) {
      const auto out = get_tile(instruction.out);
      return for_cells(out, [out, column = instruction.in[0].block.row_range(rows)](Cells<T> at) {
        at.store(out, V(column(at.row, 0)));
      });
    }
    const Node& node = *instruction.node;
    const std::array in{get_tile(instruction.in[0]), get_tile(instruction.in[1]),
                        get_tile(instruction.in[2])};
    if (node.operation == Operation::sum) return add_to_sum(instruction, rank, in[0], rows, cols);
    const auto out = get_tile(instruction.out);
    if (node.operation < Operation::copy) return generate(node, out, rows.begin, cols.begin);
    visit_elementwise<V>(node.operation, [&](auto function) {
      for_cells(out, [out, in, function](Cells<T> at) {
        at.store(out, call_on_operands<V>(function, [&](int i) { return at(in[i]); }));
      });
    });
  }

  void generate(const Node& node, Block<T> out, Index first_row, Index first_col) const {
    const Index key_count = std::ssize(noise_.row_keys);
    const bool is_keyed = key_count > 0 && shape_.rows % key_count == 0;
    for (Index r = 0; r < out.rows; ++r) {
      const Index row = first_row + r;
      const auto fill_row = [&](auto get_value) {
        for_cells<T>({r, r + 1}, {0, out.cols},
                     [=](Cells<T> at) { at.store(out, get_value(first_col + at.col)); });
      };
      const Random stream = noise_.random.fork(node.arguments[0]);
      const Random random =
          is_keyed ? stream.fork(row / key_count).fork(noise_.row_keys[row % key_count])
                   : stream.fork(row);
      switch (node.operation) {
        case Operation::uniform: fill_row([=](Index col) { return random.uniform<V>(col); }); break;
        case Operation::normal: fill_row([=](Index col) { return random.normal<V>(col); }); break;
        case Operation::row_index: fill_row([=](Index) { return V(T(row)); }); break;
        default: fill_row([](Index col) { return lane_numbers<T>() + V(T(col)); });
      }
    }
  }

  void add_to_sum(const Instruction& instruction, int rank, Block<const T> tile, Range rows,
                  Range cols) {
    const auto out = instruction.out.block;
    const auto sum_rows = [=](Range range) {
      return sum_cells<T>(range, {0, tile.cols}, [=](Cells<T> at) { return at(tile); });
    };
    if (out.cols > 1) {
      for_cells<T>(
          {0, tile.rows}, {0, tile.cols},
          [tile, sums = &column_sums_(rank * sum_count_ + instruction.sum_index, cols.begin)](
              Cells<T> at) { at.store(sums, at.load(sums) + at(tile)); });
    } else if (out.rows == 1) {
      totals_(rank, instruction.sum_index) += sum_rows({0, tile.rows});
    } else {
      for (Index r = 0; r < tile.rows; ++r) {
        out(rows.begin + r, 0) =
            T(sum_rows({r, r + 1})) + (cols.begin > 0 ? out(rows.begin + r, 0) : 0);
      }
    }
  }

  // Totals the threads' parts of a sum over rows.
  void finish_sum(const Instruction& instruction, int threads) {
    const auto out = instruction.out.block;
    if (out.rows > 1) return;
    double total = 0;
    terms_.clear();
    for (int rank = 0; rank < threads; ++rank) {
      const Index row = rank * sum_count_ + instruction.sum_index;
      terms_.push_back(column_sums_.view().row_range({row, row + 1}));
      total += totals_(rank, instruction.sum_index);
    }
    out.cols > 1 ? Backend<T>::reduce(terms_, {0, 1}, {0, out.cols}, out) : fill(out, T(total));
  }

  MatrixShape shape_;
  Noise noise_;
  Index tile_cols_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<std::pair<int, T>> constants_;  // the register and the value of each
  int register_count_ = 0;
  int sum_count_ = 0;
  std::vector<int> free_registers_;
  std::vector<std::optional<Location>> locations_;  // per node
  std::vector<int> last_uses_;                      // per node
  Buffer<T> column_sums_;                           // one row per thread and sum
  Buffer<double> totals_;                           // one row per thread
  std::vector<Block<const T>> terms_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
