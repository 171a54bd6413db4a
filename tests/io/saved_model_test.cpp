#include <random>

#include "io/mock_model.hpp"
#include "io/scratch_directory.hpp"

namespace saved_model_test {

using namespace layerwise;
using namespace support;

TEST_CASE("a model loads to the same bits") {
  const ScratchDirectory directory;
  std::mt19937_64 random(2);
  for (const auto& [rows, cols] : {std::pair{3, 5}, {0, 4}, {4, 0}, {1, 16}, {301, 333}}) {
    auto model = MockModel::filled(rows, cols);
    model.flag = rows % 2 == 1;
    model.rate = std::bit_cast<double>(random() >> 2U);
    model.seed = static_cast<Index>(random());
    if (rows > 0) model.limit = rows == 1 ? 1e21 : -2.0;
    if (cols > 0) model.note = rows == 0 ? "null" : "\"layerwise:crc32\":\"\\ \n\xc3\xa9";
    save(model, directory / "model");
    const auto again = load<MockModel>(directory / "model");
    CHECK(std::tie(again.flag, again.rate, again.seed, again.limit, again.note) ==
          std::tie(model.flag, model.rate, model.seed, model.limit, model.note));
    CHECK(largest_difference(to_matrix(again.weights.view()), to_matrix(model.weights.view())) ==
          0);
    CHECK(largest_difference(again.moments, model.moments) == 0);
    CHECK(again.counts.storage() == model.counts.storage());
    CHECK(again.bias.storage() == model.bias.storage());
  }
}

TEST_CASE("a saved model is a safetensors file with the documented checksum") {
  const ScratchDirectory directory;
  save(MockModel::filled(1, 3), directory / "model");
  const auto bytes = contents_of(directory / "model");
  const auto [header, tensors] = opened_model(bytes);
  CHECK(header.size() % 8 == 0);
  CHECK(header.find(R"("bias":{"dtype":"F32","shape":[3],"data_offsets":[32,44]})") !=
        std::string::npos);
  CHECK(tensors.substr(32, 12) == bytes_of<float>({0.25, 0.25, 0.25}));
  CHECK(sealed_model(header, tensors) == bytes);
}

TEST_CASE("every cut and every altered byte is rejected") {
  const ScratchDirectory directory;
  save(MockModel::filled(2, 3), directory / "model");
  const auto bytes = contents_of(directory / "model");
  const auto start = bytes.size() - opened_model(bytes).second.size();
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    CHECK_THROWS_CONTAINING(FileError, "data: is truncated",
                            load<MockModel>(directory.file(bytes.substr(0, at))));
    auto altered = bytes;
    altered[at] ^= 1;
    CHECK_THROWS_CONTAINING(FileError, (at < start ? "data: " : "data: was altered"),
                            load<MockModel>(directory.file(altered)));
  }
  CHECK_THROWS_CONTAINING(FileError, "was altered", load<MockModel>(directory.file(bytes + "x")));
  CHECK_THROWS_CONTAINING(FileError, "is not a saved model",
                          load<MockModel>(directory.file(npy_list({1}))));
}

TEST_CASE("a file with a right checksum must still fit the model") {
  const ScratchDirectory directory;
  save(MockModel::filled(2, 3), directory / "model");
  const auto parts = opened_model(contents_of(directory / "model"));
  const auto check_throws = [&](const std::string& from, const std::string& to, const char* words) {
    auto header = parts.first;
    for (std::size_t at = 0; (at = header.find(from, at)) != std::string::npos; at += to.size()) {
      header.replace(at, from.size(), to);
    }
    auto model = MockModel::filled(1, 1);
    CHECK_THROWS_CONTAINING(FileError, words,
                            load_into(model, directory.file(sealed_model(header, parts.second))));
    CHECK(model.rows == 1);
    CHECK(model.bias.size() == 1);
  };
  check_throws(R"(version":"3")", R"(version":"4")",
               "saved by a newer layerwise, in format version 4");
  check_throws("layerwise:version", "other", "not a model that layerwise saved");
  check_throws("Mock", "Other", "holds another model: 'Other', not 'Mock'");
  check_throws(R"("flag")", R"("extra":"1","flag")", "unexpected key 'extra'");
  check_throws(R"("flag")", R"("flog")", "lacks the value flag");
  check_throws(R"("bias")", R"("base")", "lacks the tensor bias");
  check_throws(R"("0.1")", R"("true")", "rate has a value of the wrong type");
  check_throws(R"("rows":"2")", R"("rows":"-2")", "rows is -2; allowed: at least 0");
  check_throws(R"("rows":"2")", R"("rows":"9000000000")", "but the model needs 'I64' [9000000000]");
  check_throws(R"("cols":"3")", R"("cols":"4")", "its tensor bias is 'F32' [3]");
  check_throws("[0,16]", "[8,24]", "is damaged");

  auto header = parts.first;
  header.replace(header.find(R"("cols":"3")"), 10, R"("cols":"9000000000")");
  header.replace(header.find("[3]"), 3, "[9000000000]");
  CHECK_THROWS_CONTAINING(FileError, "claims the shape [9000000000] in 12 bytes",
                          load<MockModel>(directory.file(sealed_model(header, parts.second))));

  auto model = MockModel::filled(1, 1);
  load_into(model, directory / "model");
  CHECK(model.weights(1, 2) == 5.0F / 7);
}

TEST_CASE("a model that could not be loaded again is not saved") {
  const ScratchDirectory directory;
  const auto path = directory.file("old");
  MockModel model;
  model.note = "\xff";
  CHECK_THROWS_CONTAINING(FileError, "is not UTF-8", save(model, path));
  model.note.reset();
  model.rate = NAN;
  CHECK_THROWS_CONTAINING(FileError, "rate is nan", save(model, path));
  CHECK(contents_of(path) == "old");
}

}  // namespace saved_model_test
