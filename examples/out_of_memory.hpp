#pragma once

// Replaces the global operator new, so that a failed allocation reports its size. Include it in one
// translation unit of a program.

#include <cmath>
#include <cstdlib>
#include <layerwise/kernels/parallel/memory_limit.hpp>
#include <new>
#include <ostream>

struct AllocationFailure : std::bad_alloc {
  explicit AllocationFailure(std::size_t size) : byte_count(size) {}

  std::size_t byte_count;
};

inline void print_out_of_memory(std::ostream& out, const std::bad_alloc& error) {
  const auto to_mib = [](double bytes) { return std::llround(std::ceil(bytes / (1 << 20))); };
  out << "out of memory: ";
  if (const auto* failure = dynamic_cast<const AllocationFailure*>(&error)) {
    out << "could not allocate another " << to_mib(double(failure->byte_count)) << " MiB; ";
  }
  const auto limit = layerwise::process::get_memory_limit();
  out << limit.name << " is " << to_mib(limit.bytes) << " MiB\n";
}

// The sanitizers have their own operators, and clang-tidy would report every allocation as a throw.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang_analyzer__)

[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw AllocationFailure(size);
}

[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  const auto boundary = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  if (posix_memalign(&memory, boundary, size > 0 ? size : 1) == 0) return memory;
  throw AllocationFailure(size);
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

#endif
