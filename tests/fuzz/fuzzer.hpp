#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

// Each program holds several targets, since the headers take long to compile under sanitisers.
// tests/fuzz/run names the target and its directory in the environment.
namespace fuzzer {

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline const std::string target = setting("FUZZ_TARGET");
inline const std::filesystem::path directory = setting("FUZZ_DIRECTORY");

inline std::filesystem::path write(const std::string& name, const std::string& bytes) {
  // Removing first is faster than truncating, which some file systems take as a cue to flush.
  std::filesystem::remove(directory / name);
  std::ofstream(directory / name, std::ios::binary) << bytes;
  return directory / name;
}

inline void add_seeds(const std::vector<std::string>& seeds) {
  for (std::size_t i = 0; i < seeds.size(); ++i) write("corpus/seed" + std::to_string(i), seeds[i]);
}

}  // namespace fuzzer
