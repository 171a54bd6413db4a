// Any bytes must give a FileError, or a model that is safe to use.
//   model_file:   the bytes are the file.
//   model_fields: they are a header, a zero and the tensors, and the checksum is put right.
//   model_layers: the same, loaded into a real stack, which then transforms some rows.

#include "fuzz/fuzzer.hpp"
#include "io/mock_model.hpp"
#include "io/sample_files.hpp"
#include "layerwise/io/models/load.hpp"
#include "layerwise/layerwise.hpp"

namespace {

using namespace layerwise;
using namespace support;
using Layers = Stack<PCA, DAE<Rectifier, CrossEntropy>, TransductivePCA>;

const Matrix<float> rows{{1, 0, 2}, {0, 3, 1}, {2, 2, 0}, {4, 1, 3}, {0, 0, 1}, {3, 4, 4}};

template <Saveable Model>
std::string seed_of(const Model& model) {
  save(model, fuzzer::directory / "model", {{"a", "b", "c"}, ImageShape{3, 1, 1}});
  auto bytes = contents_of(fuzzer::directory / "model");
  const auto [header, tensors] = opened_model(bytes);
  return fuzzer::target == "model_file" ? bytes : header + '\0' + tensors;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (fuzzer::target != "model_layers") {
    fuzzer::add_seeds({seed_of(MockModel{}), seed_of(MockModel::filled(2, 3))});
    return 0;
  }
  Layers stack{PCA{{.components = 2}}, DAE<Rectifier, CrossEntropy>{{.hidden = 4}},
               TransductivePCA{{.components = 1}}};
  const auto unfitted = seed_of(stack);
  stack.fit(rows);
  const auto fitted = seed_of(stack);
  stack.adapt(rows);
  fuzzer::add_seeds({unfitted, fitted, seed_of(stack)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (fuzzer::target != "model_file") {
    const auto end = std::min(bytes.find('\0'), size);
    bytes = sealed_model(bytes.substr(0, end), bytes.substr(std::min(end + 1, size)));
  }
  const auto path = fuzzer::write("model", bytes);
  try {
    if (fuzzer::target == "model_layers") {
      load<Layers>(path).transform(rows);
    } else {
      reading_for(path);
      load<MockModel>(path);
    }
  } catch (const Error&) {
    // Rejecting the input is correct. Any other exception ends the run.
  }
  return 0;
}
