#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "layerwise/datasets.hpp"
#include "layerwise/io.hpp"
#include "support.hpp"

namespace datasets_test {

using namespace layerwise;
using namespace support;
using Strings = std::vector<std::string>;

/// A scratch directory, and the Coding that was last fitted in it.
struct Files : Scratch {
  Coding coding;

  std::filesystem::path put(const std::string& bytes, const std::string& name = "t.csv") const {
    std::filesystem::create_directories((*this / name).parent_path());
    std::ofstream(*this / name, std::ios::binary) << bytes;
    return *this / name;
  }

  Dataset fit(const std::string& table, const ReadOptions& options = {}) {
    return coding.fit({put(table)}, options)[0];
  }

  Dataset fit_directory(const std::string& name, const ReadOptions& options = {}) {
    return coding.fit({*this / name}, options)[0];
  }

  /// The Coding as another program would get it.
  Coding reloaded() const {
    struct NoModel {
      static std::string name() { return "NoModel"; }
      void describe_all(Fields& /*fields*/) {}
    };
    save(NoModel{}, *this / "model", coding);
    load<NoModel>(*this / "model");
    return Coding::load(*this / "model");
  }
};

inline std::string text_in(const std::filesystem::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline double max_difference_from(const Dataset& data, const Matrix<float>& expected) {
  return largest_difference(materialize(data.rows), expected);
}

inline Matrix<float> row_in(const Dataset& data, Index row) {
  const auto all = materialize(data.rows);
  return to_matrix(block_of(all).row_range({row, row + 1}));
}

/// The name of each row's class, or "-".
inline Strings classes_in(const Dataset& data) {
  Strings names;
  for (const int label : data.labels.value().storage()) {
    names.push_back(label < 0 ? "-" : data.class_names[label]);
  }
  return names;
}

inline bool is_noted(const Dataset& data, const std::string& words) {
  return std::any_of(data.notes.begin(), data.notes.end(),
                     [&](const auto& note) { return note.contains(words); });
}

}  // namespace datasets_test
