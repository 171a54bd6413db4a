#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "layerwise/check.hpp"
#include "layerwise/core/error.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace support {

using layerwise::Index;
using layerwise::Matrix;

/// The message of the exception that `action` throws, which must be an `Expected`.
template <class Expected = layerwise::Error, class Action>
std::string message_of(Action&& action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// Checks that a statement throws `Type` with `words` in its message.
#define CHECK_THROWS_CONTAINING(Type, words, ...)                               \
  do {                                                                          \
    const auto error_message = support::message_of<Type>([&] { __VA_ARGS__; }); \
    CHECK_MESSAGE(error_message.contains(words), "got: ", error_message);       \
  } while (false)

template <class T = float>
Matrix<T> normal_matrix(Index rows, Index cols, Index seed = 0) {
  auto matrix = layerwise::empty_matrix<T>(rows, cols);
  layerwise::fill_normal(layerwise::block_of(matrix), layerwise::Random(seed + 1000), 1);
  return matrix;
}

/// Rows in [0, 1] near one of `classes` prototypes; row r is of class r % classes.
template <class T = float>
Matrix<T> clustered_matrix(Index rows, Index cols, Index classes = 4, Index seed = 0) {
  const auto prototypes = normal_matrix<T>(classes, cols, 77);
  auto matrix = normal_matrix<T>(rows, cols, seed);
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < cols; ++c) {
      matrix(r, c) = layerwise::math::sigmoid(2 * prototypes(r % classes, c) + matrix(r, c) / 2);
    }
  }
  return matrix;
}

/// Infinite if the shapes differ, or if either holds a NaN.
template <class A, class B>
double largest_difference(const A& a, const B& b) {
  if (!std::equal(a.shape().begin(), a.shape().end(), b.shape().begin(), b.shape().end())) {
    return HUGE_VAL;
  }
  double largest = 0;
  auto other = b.begin();
  for (const auto value : a) {
    const double difference = std::abs(double(value) - double(*other++));
    largest = std::isnan(difference) ? HUGE_VAL : std::max(largest, difference);
  }
  return largest;
}

/// A temporary directory that the destructor removes.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "layerwise-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    directory_ = name;
  }
  ~Scratch() { std::filesystem::remove_all(directory_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return directory_ / name; }

 private:
  std::filesystem::path directory_;
};

}  // namespace support

/// Runs the generic checks, and reports each claim that fails.
#define CHECK_LAYER(...)                                                                    \
  do {                                                                                      \
    std::string failures;                                                                   \
    for (const auto& claim : layerwise::check_layer(__VA_ARGS__)) failures += claim + "; "; \
    CHECK(failures == "");                                                                  \
  } while (false)
