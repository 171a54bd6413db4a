#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI {

namespace detail::io {

/// Returns N if the resolved `path` is /dev/fd/N, or else -1.
inline int parse_descriptor_path(const Path& path) {
  std::error_code error;
  int descriptor = -1;
  const std::string name = path.filename().native();
  if (path.parent_path() != std::filesystem::canonical("/dev/fd", error)) return -1;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data(), end, descriptor).ptr == end ? descriptor : -1;
}

/// Returns the canonical path of `path`, which need not exist. It does not resolve /dev/fd/N.
inline Path resolve_symlinks(const Path& path) {
  constexpr int max_links = 40;
  std::error_code error;
  Path target = std::filesystem::absolute(path, error);
  for (int link = 0; link < max_links; ++link) {
    const Path directory = std::filesystem::canonical(target.parent_path(), error);
    if (error) break;
    target = directory / target.filename();
    if (parse_descriptor_path(target) >= 0 || !std::filesystem::is_symlink(target, error)) break;
    target = directory / std::filesystem::read_symlink(target, error);
  }
  return target;
}

/// Returns why `rename` could not replace the writable regular file `path`, or null if it could.
inline const char* find_rename_obstacle([[maybe_unused]] const Path& path) {
#ifdef __linux__
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, 0, &status) == 0 &&
      (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
    return "it is a mount point; mount its directory instead";
  }
  // rmdir fails on any regular file, but first makes the same permission check as rename.
  if (rmdir(path.c_str()) != 0 && errno == EPERM) {
    return "another user owns it in a sticky directory, or it is append-only; choose another name";
  }
#endif
  return nullptr;
}

/// Opens a file in `directory` that has no name until `link_descriptor` gives it one, so that it
/// cannot outlive the process. Returns -1 where that is unsupported, as on NFS or without /proc.
inline int open_unnamed_file([[maybe_unused]] const Path& directory, [[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
#endif
  return -1;
}

/// Returns whether it succeeded, and sets errno if not.
inline bool link_descriptor(int descriptor, const Path& path) {
  const std::string source = "/proc/self/fd/" + std::to_string(descriptor);
  return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace detail::io

/// Writes a file atomically: the bytes go to a temporary file in the same directory, which `commit`
/// renames to `path`. Until then, and after any failure, the old file is unchanged. Symbolic links
/// are followed, and permissions preserved. Pipes, devices and open descriptors such as /dev/stdout
/// are written directly. Failures throw FileError.
///
/// On Linux, the temporary file has no name until it is complete. Without O_TMPFILE, as on NFS or
/// macOS, a killed process leaves a `.layerwise-*` file. A path that a rename cannot replace is
/// rejected: a bind mount, or another user's file in a sticky directory.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path)
      : path_(std::move(path)), target_(detail::io::resolve_symlinks(path_)) {
    if (const int shared = detail::io::parse_descriptor_path(target_); shared >= 0) {
      descriptor_ = fcntl(shared, F_DUPFD_CLOEXEC, 0);
      if (descriptor_ < 0) throw_write_error();
      return;
    }
    struct stat old{};
    const bool exists = stat(path_.c_str(), &old) == 0;
    if (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT) throw_write_error();
    if (exists && !S_ISREG(old.st_mode)) {
      descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    } else {
      if (const char* obstacle = exists ? detail::io::find_rename_obstacle(target_) : nullptr) {
        detail::io::throw_file_error({path_.native(), ": cannot be replaced: ", obstacle});
      }
      create_temporary(exists ? S_IRUSR | S_IWUSR : 0666);
    }
    if (descriptor_ < 0) throw_write_error();
    if (exists && is_temporary_) {
      // Best effort: only root may change the owner, and some file systems have no permissions.
      std::ignore = fchown(descriptor_, old.st_uid, old.st_gid) == 0 ||
                    fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid) == 0;
      fchmod(descriptor_, old.st_mode & 07777U);
    }
  }

  ~AtomicFile() { discard(); }
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  /// Throws FileError if `path` could not be opened for writing. It modifies nothing.
  static void check(const std::filesystem::path& path) {
    std::error_code ignored_error;
    // The reader of a named pipe would see closing it as end of file.
    if (std::filesystem::is_fifo(path, ignored_error) && access(path.c_str(), W_OK) == 0) return;
    AtomicFile file(path);
    if (::write(file.descriptor_, "", 0) < 0) file.throw_write_error();
  }

  void write(std::string_view bytes) {
    constexpr std::size_t buffer_size = 1U << 18U;
    if (pending_.size() + bytes.size() > buffer_size) flush();
    if (bytes.size() > buffer_size) return write_all(bytes);
    pending_ += bytes;
  }

  /// Syncs the data to disk, and renames the temporary file to the target.
  void commit() {
    flush();
    if (is_temporary_ && fsync(descriptor_) != 0) throw_write_error();
    if (is_temporary_ && temporary_.empty()) {
      claim_temporary_name(
          [&](const auto& name) { return detail::io::link_descriptor(descriptor_, name); });
    }
    if (close(std::exchange(descriptor_, -1)) != 0) throw_write_error();
    if (!is_temporary_) return;
    if (rename(temporary_.c_str(), target_.c_str()) != 0) throw_write_error();
    temporary_.clear();
    const int directory = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (directory < 0) return;
    fsync(directory);
    close(directory);
  }

 private:
  void create_temporary(mode_t mode) {
    is_temporary_ = true;
    descriptor_ = detail::io::open_unnamed_file(target_.parent_path(), mode);
    if (descriptor_ >= 0) return;
    claim_temporary_name([&](const auto& name) {
      descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      return descriptor_ >= 0;
    });
  }

  // Sets `temporary_` to the first name for which `create` succeeds.
  void claim_temporary_name(std::predicate<const std::filesystem::path&> auto create) {
    for (int attempt = 0; temporary_.empty(); ++attempt) {
      auto name =
          target_.parent_path() / messages::concatenate({".layerwise-", getpid(), "-", attempt});
      if (create(name)) {
        temporary_ = std::move(name);
      } else if (errno != EEXIST) {
        throw_write_error();
      }
    }
  }

  void flush() {
    write_all(pending_);
    pending_.clear();
  }

  void write_all(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) throw_write_error();
      if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
  }

  void discard() {
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
    if (!temporary_.empty()) unlink(temporary_.c_str());
    temporary_.clear();
  }

  // Discards the temporary file first, so that a caller who catches the error cannot commit a
  // partial file.
  [[noreturn, gnu::cold]] void throw_write_error() {
    const auto reason = std::generic_category().message(errno);
    discard();
    detail::io::throw_file_error({path_.native(), ": cannot be written: ", reason});
  }

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty while the temporary file has no name
  std::string pending_;
  int descriptor_ = -1;
  bool is_temporary_ = false;  // whether `descriptor_` is a temporary file, and not the target
};

/// Replaces a file's contents atomically.
inline void write_file(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

}  // namespace layerwise::inline LAYERWISE_ABI
