#include <functional>
#include <map>

#include "layerwise/autodiff.hpp"
#include "layerwise/policies/losses.hpp"
#include "support.hpp"

namespace operations_test {

using namespace layerwise;
using namespace support;

// A function of two matrices of one shape.
using Function = std::function<Variable(const Variable&, const Variable&)>;

Matrix<double> evaluate(const Function& function, const Matrix<double>& a,
                        const Matrix<double>& b) {
  Tape<double> tape;
  const Variable first = tape.make_variable(a);
  return tape.to_matrix(function(first, tape.make_variable(b)));
}

// Returns the error of both gradients of a random projection of `function`, along a random
// direction, against central differences.
double measure_gradient_error(const Function& function, MatrixShape shape, Index seed) {
  const std::array points{normal_matrix<double>(shape.rows, shape.cols, seed),
                          normal_matrix<double>(shape.rows, shape.cols, seed + 1)};
  const auto direction = normal_matrix<double>(shape.rows, shape.cols, seed + 2);
  Tape<double> tape;
  const std::array inputs{tape.make_variable(points[0]), tape.make_variable(points[1])};
  const Variable step = 1e-6 * tape.make_variable(direction);
  const Variable output = function(inputs[0], inputs[1]);
  const Variable weights = tape.sample_normal(output.shape());
  const auto get_total = [&](const Variable& x) { return tape.to_matrix(sum(x))(0, 0); };
  double error = 0;
  for (const int i : {0, 1}) {
    const auto move = [&](double sign) {
      return get_total(weights *
                       function(inputs[0] + sign * (1 - i) * step, inputs[1] + sign * i * step));
    };
    const double expected = (move(1) - move(-1)) / 2e-6;
    const double found = get_total(grad(weights * output, inputs[i]) * step) / 1e-6;
    const double difference = std::abs(found - expected) / (1 + std::abs(expected));
    error = std::isnan(difference) ? HUGE_VAL : std::max(error, difference);
  }
  return error;
}

#define OPERATION(...)                                                                        \
  {#__VA_ARGS__, []([[maybe_unused]] const Variable& a, [[maybe_unused]] const Variable& b) { \
     return Variable(__VA_ARGS__);                                                            \
   }}

// Each keeps the shape, so that they compose.
const std::vector<std::pair<std::string, Function>> same_shape_operations{
    OPERATION(a + b),
    OPERATION(a - b),
    OPERATION(a * b),
    OPERATION(a / (2 + sin(b))),
    OPERATION(-a),
    OPERATION(square(a)),
    OPERATION(sqrt(1 + square(a))),
    OPERATION(exp(sin(a))),
    OPERATION(log(2 + cos(a))),
    OPERATION(log1p(abs(a))),
    OPERATION(tanh(a)),
    OPERATION(erf(a)),
    OPERATION(sigmoid(a)),
    OPERATION(softplus(a)),
    OPERATION(relu(a)),
    OPERATION(gelu(a)),
    OPERATION(pow(sin(a), 3)),
    OPERATION(pow(2 + sin(a), -1.5)),
    OPERATION(maximum(a, b)),
    OPERATION(minimum(a, b)),
    OPERATION(clamp(a, -0.5, 0.7)),
    OPERATION(select(a > b, a* b, sin(b))),
    OPERATION(a * mean(b, 0)),
    OPERATION(mean(a, 1) - b),
    OPERATION(a * mean(b)),
    OPERATION(mean(a, 0) * mean(b, 1)),
    OPERATION(a * max(b, 0)),
    OPERATION(a - max(b, 1)),
    OPERATION(a * min(b)),
    OPERATION(softmax(a)),
    OPERATION(softmax(a, 0)),
    OPERATION(log_softmax(a)),
    OPERATION(a - logsumexp(b)),
    OPERATION(normalize(a + 3)),
    OPERATION(a * identity_like(a) + b),
    OPERATION(matmul(matmul(a, transpose(b)), a) / double(a.shape().size())),
    OPERATION(transpose(matmul(transpose(a), transpose(matmul(a, transpose(b))))) /
              double(a.shape().size())),
    OPERATION(reshape(transpose(a), b.shape())),
    OPERATION(grad(sin(a * b), a)),
    OPERATION(CrossEntropy::terms(a, sigmoid(b)).value),
    OPERATION(LeakyRectifier{0.2}.value(a)),
    OPERATION(Softplus::value(a) * GELU::value(b))};

const std::vector<std::pair<std::string, Function>> reshaping_operations{
    OPERATION(sum(a * b)),
    OPERATION(sum(a, 0)),
    OPERATION(sum(a, 1)),
    OPERATION(logsumexp(a, 1)),
    OPERATION(slice_rows(a, {a.rows() / 2, a.rows()})),
    OPERATION(slice_cols(a * b, {0, (a.cols() + 1) / 2})),
    OPERATION(concatenate(a, sin(b), 0)),
    OPERATION(concatenate(sum(a, 1), b, 1)),
    OPERATION(reshape(a, {-1, 1})),
    OPERATION(sum(slice_cols(a, {0, 1})) + sum(matmul(a, transpose(b)))),
    OPERATION(grad(square(slice_rows(a, {0, 1})), a)),
    OPERATION(swap_axes(concatenate(a, b, 0), {2, a.rows(), a.cols()}, {a.rows(), -1})),
    OPERATION(batched_matmul(concatenate(a, b, 0), concatenate(b, a, 0), 2, true)),
    OPERATION(batched_matmul(concatenate(a, b, 0), concatenate(transpose(b), transpose(a), 0), 2)),
    OPERATION(
        attend(concatenate(a, b, 1), concatenate(b, a, 1), concatenate(a, a, 1), a.rows(), 2))};

#undef OPERATION

MatrixShape sample_shape(Random random) {
  return {1 + random.below(9, 0), 1 + random.below(21, 1)};
}

TEST_CASE("each operation's gradient matches finite differences on random shapes") {
  for (const auto* operations : {&same_shape_operations, &reshaping_operations}) {
    for (const auto& operation : *operations) {
      for (Index seed = 0; seed < 8; ++seed) {
        const MatrixShape shape = seed == 0 ? MatrixShape{3, 530} : sample_shape(Random(seed));
        CHECK_MESSAGE(measure_gradient_error(operation.second, shape, 3 * seed) < 1e-5,
                      operation.first, " on ", text(shape));
      }
    }
  }
}

TEST_CASE("random graphs' gradients match finite differences") {
  for (Index seed = 0; seed < 100; ++seed) {
    const auto graph = [random = Random(seed)](const Variable& a, const Variable& b) {
      std::vector values{a, b};
      for (Index i = 0; i < 8; ++i) {
        const auto& operation =
            same_shape_operations[random.below(std::ssize(same_shape_operations), 3 * i)];
        // The second operand is shifted, so that no kink lies exactly at the point.
        const Variable second = values[random.below(std::ssize(values), 3 * i + 1)] + 0.1;
        values.push_back(sin(operation.second(
            values[random.below(std::ssize(values), 3 * i + 2)] - 0.2 * a, second)));
      }
      return values.back() + values[values.size() - 2] * values[values.size() - 3];
    };
    CHECK_MESSAGE(measure_gradient_error(graph, sample_shape(Random(seed).fork(0)), seed) < 1e-5,
                  "seed ", seed);
  }
}

TEST_CASE("operations give their closed-form values") {
  const Matrix<double> a{{1, -2, 3}, {4, 6, 6}};
  const Matrix<double> b{{0, 1, 0}, {2, 0, -1}};
  const auto check = [&](const Function& function, const Matrix<double>& expected) {
    CHECK(largest_difference(evaluate(function, a, b), expected) < 1e-12);
  };
  using V = const Variable&;
  check([](V x, V y) { return 2 * x - y / 2; }, {{2, -4.5, 6}, {7, 12, 12.5}});
  check([](V x, V y) { return matmul(x, transpose(y)); }, {{-2, -1}, {6, 2}});
  check([](V x, V) { return mean(x, 0); }, {{2.5, 2, 4.5}});
  check([](V x, V) { return transpose(sum(x, 1)); }, {{2, 16}});
  check([](V x, V) { return concatenate(max(x, 1), min(x, 1), 1); }, {{3, -2}, {6, 4}});
  check([](V x, V) { return one_hot(argmax(x), 3); }, {{0, 0, 1}, {0, 1, 0}});
  check([](V x, V) { return softmax(log(abs(x))); },
        {{1. / 6, 2. / 6, 3. / 6}, {0.25, 0.375, 0.375}});
  check([](V x, V) { return transpose(logsumexp(1000 * x, 1)); }, {{3000, 6000 + std::log(2)}});
  check([](V x, V) { return reshape(x, {-1, 2}); }, {{1, -2}, {3, 4}, {6, 6}});
  check([](V x, V) { return swap_axes(x, {2, 3, 1}, {3, 2}); }, {{1, 4}, {-2, 6}, {3, 6}});
  check([](V x, V y) { return (x >= 3) + equal(y, 0) + identity_like(x); }, {{2, 0, 2}, {1, 3, 1}});
  check([](V x, V y) { return grad(x * stop_gradient(x + y), x); }, {{1, -1, 3}, {6, 6, 5}});
  check([](V x, V) { return grad(sigmoid(1000 * x) + softplus(1000 * x), x); },
        {{1000, 0, 1000}, {1000, 1000, 1000}});
}

TEST_CASE("an intermediate result has a gradient of its own") {
  Tape<double> tape;
  const Matrix<double> values{{0, 2}, {3, 4}};
  const Variable x = tape.make_variable(values);
  const auto check = [&](const Variable& found, const Matrix<double>& expected) {
    CHECK(largest_difference(tape.to_matrix(found), expected) < 1e-12);
  };
  const Variable transposed_x = transpose(x);
  check(grad(matmul(x, transposed_x), transposed_x), {{3, 3}, {6, 6}});
  for (const Variable& same : {1 * x, reshape(x, {2, 2}), slice_rows(x, {0, 2})})
    check(grad(same * x, same), values);
  check(grad(pow(x, 1), x), {{1, 1}, {1, 1}});
  CHECK(tape.to_matrix(logsumexp(log(0 * x)))(0, 0) == -HUGE_VAL);
}

TEST_CASE("random Variables have their distributions, and keep their values") {
  Tape<float> tape;
  const Variable normal = tape.sample_normal({200, 101});
  const Variable uniform = tape.sample_uniform({200, 101});
  const auto get_mean = [&](const Variable& x) { return tape.to_matrix(mean(x))(0, 0); };
  CHECK(std::abs(get_mean(normal)) < 0.03);
  CHECK(std::abs(get_mean(square(normal)) - 1) < 0.03);
  CHECK(std::abs(get_mean(uniform) - 0.5) < 0.01);
  CHECK(std::abs(get_mean(normal * uniform)) < 0.02);
  const float first = get_mean(normal);
  CHECK(get_mean(normal) == first);
}

TEST_CASE("a shape error names the owner, the operation and both shapes") {
  Tape<float> tape("Model");
  const Variable a = tape.sample_normal({4, 3});
  const Variable b = tape.sample_normal({5, 2});
  CHECK_THROWS_CONTAINING(Error, "Model: matmul: the shapes (4, 3) and (5, 2)", matmul(a, b));
  CHECK_THROWS_CONTAINING(Error, "Model: operator+: the shapes (4, 3) and (5, 2)",
                          static_cast<void>(a + b));
  CHECK_THROWS_CONTAINING(Error, "Model: concatenate: the shapes (4, 3) and (5, 2)",
                          concatenate(a, b, 0));
  CHECK_THROWS_CONTAINING(Error, "Model: reshape: the shapes (4, 3) and (5, -1)",
                          reshape(a, {5, -1}));
  CHECK_THROWS_CONTAINING(Error, "[2, 4) is empty or outside the shape (4, 3)",
                          slice_cols(a, {2, 4}));
  CHECK_THROWS_CONTAINING(Error, "sum: the axis is 2", sum(a, 2));
  CHECK_THROWS_CONTAINING(Error, "another tape", Tape<float>().to_matrix(a));
}

}  // namespace operations_test
