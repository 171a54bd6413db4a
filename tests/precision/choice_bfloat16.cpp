#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

namespace choice_bfloat16 {

using namespace layerwise;

template <Real T>
bool uses_bfloat16(Precision precision, Index rows, double work) {
  detail::Backend<T> backend;
  backend.set_precision(precision, rows, work);
  return backend.uses_bfloat16();
}

TEST_CASE("fastest takes bfloat16 only where it is available and pays") {
  CHECK(uses_bfloat16<float>(Precision::fastest, 128, 4e6) == has_bfloat16());
  CHECK_FALSE(uses_bfloat16<float>(Precision::fastest, 1, 4e6));
  CHECK_FALSE(uses_bfloat16<float>(Precision::fastest, 128, 240));
  CHECK_FALSE(uses_bfloat16<double>(Precision::fastest, 128, 4e6));
  CHECK_FALSE(uses_bfloat16<float>(Training{}.precision, 128, 4e6));
}

TEST_CASE("bfloat16 is rejected for doubles") {
  CHECK_THROWS_CONTAINING(InvalidOption, "computes in double",
                          uses_bfloat16<double>(Precision::bfloat16, 128, 4e6));
}

TEST_CASE("bfloat16 is rejected where it is missing" * doctest::skip(has_bfloat16())) {
#ifdef LAYERWISE_ONEDNN
  const char* cause = "this processor lacks";
#else
  const char* cause = "built without layerwise::onednn";
#endif
  DAE<> layer{{.hidden = 8, .training = {.precision = Precision::bfloat16}}};
  CHECK_THROWS_CONTAINING(InvalidOption, cause, layer.fit(support::clustered_matrix(20, 5)));
  CHECK_FALSE(layer.fitted());
}

}  // namespace choice_bfloat16
