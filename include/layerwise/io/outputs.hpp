#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "layerwise/io/atomic_file.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// Whether two files are the same inode. Character devices, such as terminals and /dev/null, never
/// conflict.
inline bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && !S_ISCHR(a.st_mode);
}

inline bool is_same_file(const Path& a, const Path& b) {
  struct stat first{};
  struct stat second{};
  if (stat(a.c_str(), &first) == 0)
    return stat(b.c_str(), &second) == 0 && is_same_file(first, second);
  return resolve_symlinks(a) == resolve_symlinks(b);
}

inline bool is_open_as(const Path& path, int descriptor) {
  struct stat named{};
  struct stat opened{};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 &&
         is_same_file(named, opened);
}

}  // namespace detail::io

/// Whether `path` is the file or pipe that standard output is redirected to.
inline bool is_standard_output(const std::filesystem::path& path) {
  return detail::io::is_open_as(path, STDOUT_FILENO);
}

/// Throws FileError unless each output can be written, and would replace no other output and no
/// input, under any name. It changes no file, so call it before a long job. Empty paths are
/// skipped.
[[gnu::cold]] inline void check_outputs(const std::vector<std::filesystem::path>& outputs,
                                        const std::vector<std::filesystem::path>& inputs = {}) {
  namespace io = detail::io;
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (output->empty()) continue;
    const auto clashes = [&](const auto& other) {
      return !other.empty() && io::is_same_file(*output, other);
    };
    if (const auto in = std::find_if(inputs.begin(), inputs.end(), clashes); in != inputs.end()) {
      io::throw_file_error({in->native(), ": is an input; it will not be overwritten"});
    }
    if (const auto other = std::find_if(outputs.begin(), output, clashes); other != output) {
      io::throw_file_error({output->native(), ": is the same file as the output ", other->native(),
                            "; use a different path for each output"});
    }
    const bool is_stream = is_standard_output(*output) || io::is_open_as(*output, STDERR_FILENO);
    if (is_stream && io::parse_descriptor_path(io::resolve_symlinks(*output)) < 0) {
      io::throw_file_error(
          {output->native(), ": is also where standard output or standard error goes"});
    }
    AtomicFile::check(*output);
  }
}

}  // namespace layerwise::inline LAYERWISE_ABI
