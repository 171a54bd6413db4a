#pragma once

#include <functional>
#include <string_view>

#include "layerwise/core/fields.hpp"
#include "layerwise/core/random.hpp"
#include "layerwise/core/rows.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

/// A non-cryptographic 64-bit hash that is the same in every build, for keys that files store.
inline std::uint64_t hash_bytes(std::string_view bytes) {
  std::uint64_t hash = mix_bits(bytes.size());
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof hash) {
    std::uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
    hash = mix_bits(hash ^ word) + 1;
  }
  return hash;
}

/// An incremental hash of data or models. It depends on the standard library's std::hash, and so do
/// the released checkpoints and search journals, which `hash_bytes` would not recognise.
class Hash {
 public:
  std::uint64_t value() const { return value_; }

  void add(std::string_view bytes) {
    value_ = Random(Index(value_)).bits(Index(std::hash<std::string_view>{}(bytes)));
  }

  template <class T>
  void add(const T* numbers, Index count) {
    add({reinterpret_cast<const char*>(numbers), count * sizeof(T)});
  }

  template <Real T>
  void add_rows(const Rows<T>& x) {
    for (Index r = 0; x.is_sparse() && r < x.rows(); ++r) {
      const auto row = x.sparse().row(r);
      add(row.columns, row.size);
      add(row.values, row.size);
    }
    Buffer<T> scratch;
    for_each_chunk({0, x.is_sparse() ? 0 : x.rows()}, x.block_rows(), [&](Range chunk) {
      const auto block = x.block(chunk, scratch);
      for (Index r = 0; r < block.rows; ++r) add(block.row(r), block.cols);
    });
  }

  void add_fields(const std::function<void(Fields&)>& describe) {
    struct Adder : Fields {
      explicit Adder(Hash& into) : hash(into) {}
      void on_scalar(const std::string& path, Role /*role*/, Scalar& value) override {
        hash.add(text(path, ' ', std::hash<Scalar>{}(value)));
      }
      void on_tensor(const std::string& /*path*/, Role /*role*/, const Tensor& tensor) override {
        tensor.for_each_row([&](const char* row, Index, Index size) { hash.add(row, size); });
      }
      Hash& hash;
    } adder(*this);
    describe(adder);
  }

 private:
  std::uint64_t value_ = 0;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
