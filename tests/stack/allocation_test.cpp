#include <atomic>

#include "layerwise/layers/autoencoder.hpp"
#include "support.hpp"

// Only a sanitiser can count every kind of allocation, so this test runs in such a build alone.
extern "C" [[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(
    void (*on_allocate)(const volatile void*, std::size_t), void (*on_free)(const volatile void*));

namespace allocation_test {

using namespace layerwise;

std::atomic<Index> allocations = 0;

TEST_CASE("a step allocates nothing" *
          doctest::skip(__sanitizer_install_malloc_and_free_hooks == nullptr)) {
  __sanitizer_install_malloc_and_free_hooks(
      [](const volatile void*, std::size_t) { ++allocations; }, [](const volatile void*) {});
  DAE<Rectifier, CrossEntropy> layer{{.hidden = 32, .training = {.batch = 16, .rate = 1e-3}}};
  const auto in_an_epoch = [&](Index steps) {
    const auto x = support::clustered_matrix(16 * steps, 16);
    const Index before = allocations;
    layer.partial_fit(x);
    return allocations - before;
  };
  in_an_epoch(10);
  CHECK(in_an_epoch(10) > 0);
  CHECK(in_an_epoch(200) <= in_an_epoch(10));
}

}  // namespace allocation_test
