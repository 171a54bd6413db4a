#pragma once

#include "io/sample_files.hpp"
#include "layerwise/io.hpp"
#include "support.hpp"

namespace support {

using Numbers = Matrix<double>;

/// A scratch directory, with helpers that write bytes to a file and read it back.
struct ScratchDirectory : Scratch {
  std::filesystem::path file(const std::string& bytes, const std::string& name = "data") const {
    std::ofstream(*this / name, std::ios::binary) << bytes;
    return *this / name;
  }

  std::filesystem::path gzipped(const std::string& bytes) const {
    gzFile out = gzopen((*this / "data.gz").c_str(), "wb");
    gzwrite(out, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(out);
    return *this / "data.gz";
  }

  void check_reads(const std::string& bytes, const Numbers& expected,
                   const layerwise::ReadOptions& options = {}) const {
    CAPTURE(bytes);
    CHECK(largest_difference(layerwise::read_dense<double>(file(bytes), options), expected) == 0);
  }

  void check_read_throws(const std::string& bytes, const std::string& words,
                         const layerwise::ReadOptions& options = {}) const {
    CAPTURE(bytes);
    CHECK_THROWS_CONTAINING(layerwise::FileError, words,
                            layerwise::read_matrix(file(bytes), options));
  }
};

template <class Labels>
std::vector<int> ids_of(const Labels& labels) {
  return {labels.data(), labels.data() + labels.size()};
}

}  // namespace support
