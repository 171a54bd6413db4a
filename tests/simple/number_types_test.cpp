#include <doctest/doctest.h>

#include "layerwise/policies/noises.hpp"
#include "layerwise/policies/penalties.hpp"
#include "layerwise/policies/units.hpp"
#include "layerwise/policies/update_rules.hpp"

// A number with its derivative: a type that the library has never heard of.
namespace duals {

struct Dual {
  using value_type = double;
  double x = 0;
  double d = 0;

  explicit Dual(double value, double derivative = 0) : x(value), d(derivative) {}
  Dual& operator+=(Dual b) { return *this = Dual(x + b.x, d + b.d); }
};

inline Dual operator+(Dual a, Dual b) { return a += b; }
inline Dual operator-(Dual a) { return Dual(-a.x, -a.d); }
inline Dual operator-(Dual a, Dual b) { return a + -b; }
inline Dual operator*(Dual a, Dual b) { return Dual(a.x * b.x, a.d * b.x + a.x * b.d); }
inline Dual operator/(Dual a, Dual b) { return a * Dual(1 / b.x, -b.d / b.x / b.x); }
inline bool operator<(Dual a, Dual b) { return a.x < b.x; }
inline bool operator>(Dual a, Dual b) { return b < a; }
inline Dual select(bool first, Dual a, Dual b) { return first ? a : b; }
inline Dual abs(Dual a) { return a.x < 0 ? -a : a; }
inline Dual sqrt(Dual a) { return Dual(std::sqrt(a.x), a.d / 2 / std::sqrt(a.x)); }
inline Dual exp(Dual a) { return Dual(std::exp(a.x), a.d * std::exp(a.x)); }
inline Dual log1p(Dual a) { return Dual(std::log1p(a.x), a.d / (1 + a.x)); }
inline Dual tanh(Dual a) { return Dual(std::tanh(a.x), a.d / std::pow(std::cosh(a.x), 2)); }

struct FixedDraws {
  static Dual uniform() { return Dual(0.2); }
  static Dual normal() { return Dual(-1); }
};

}  // namespace duals

namespace number_types_test {

using namespace layerwise;
using doctest::Approx;
using duals::Dual;

static_assert(Value<Dual> && Value<float> && !Value<int> && !Value<std::array<float, 2>>);

TEST_CASE_TEMPLATE("an activation's derivatives are those that dual numbers find", A, Sigmoid, Tanh,
                   Rectifier, LeakyRectifier, Softplus, Linear) {
  for (const double at : {-1.3, 0.4}) {
    const Dual a(at, 1);
    const Dual h = A{}.value(a);
    CHECK(h.x == Approx(A{}.value(float(at))));
    CHECK(h.d == Approx(A{}.slope(at, h.x)));
    CHECK(A{}.slope(a, h).d == Approx(A{}.curvature(at, h.x)));
    const auto terms = Contractive{}.terms(Unit<Dual>{a, h, Dual(0), Dual(2)}, A{});
    CHECK(terms.value.d == Approx(terms.by_a.x));
  }
}

TEST_CASE_TEMPLATE("a loss's slope is the one that dual numbers find", L, SquaredError,
                   SigmoidSquaredError, SoftplusSquaredError, CrossEntropy) {
  const auto terms = L::terms(Dual(-0.7, 1), Dual(0.3));
  CHECK(terms.value.d == Approx(terms.slope.x));
}

TEST_CASE("units, noises and rules take a number type of one's own") {
  const Dual x(0.5, 1);
  CHECK(Binary::log_partition(x).d == Approx(Binary::mean(0.5)));
  CHECK(Gaussian::sample(x, duals::FixedDraws{}).x == -0.5);
  CHECK(Masking{}.corrupt(x, duals::FixedDraws{}, x, x).x == 0);
  std::array moments{Dual(0), Dual(0)};
  CHECK(Adam{}.stepper<Dual>(0.1, 1)(x, moments).x == Approx(0.1));
}

}  // namespace number_types_test
