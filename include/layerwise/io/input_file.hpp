#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <memory>
#include <string>
#include <string_view>

#include "layerwise/io/errors.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// An open read-only file descriptor. Failures throw FileError.
class InputFile {
 public:
  explicit InputFile(const Path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) throw_errno_error("cannot be opened");
    if (fstat(descriptor_, &status_) != 0 || S_ISDIR(status_.st_mode)) {
      close(descriptor_);
      throw_file_error({"is a directory, not a file"});
    }
  }
  ~InputFile() { close(descriptor_); }
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  int descriptor() const { return descriptor_; }

  /// 0 for a pipe.
  Index size() const { return S_ISREG(status_.st_mode) ? status_.st_size : 0; }

  void read_at(Index offset, char* out, Index count) const {
    while (count > 0) {
      const auto got = pread(descriptor_, out, static_cast<std::size_t>(count), offset);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw_errno_error("cannot be read");
      if (got == 0) throw_file_error({"is truncated: it ends at byte ", offset});
      out += got;
      offset += got;
      count -= got;
    }
  }

 private:
  int descriptor_;
  struct stat status_{};
};

/// A file's bytes, and the owner of their memory.
struct Contents {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

inline Contents map_file(const InputFile& file) {
  const auto size = static_cast<std::size_t>(file.size());
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) {
    const auto reason = std::generic_category().message(errno);
    throw_file_error({"its ", size, " bytes cannot be mapped: ", reason});
  }
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* memory) { munmap(memory, size); })};
}

/// A byte buffer of unknown final size. realloc grows a large block without copying.
class GrowableBuffer {
 public:
  static constexpr unsigned step = 1U << 16U;

  /// Reserves `size` bytes, which are not resident until they are written.
  void expect(std::size_t size) {
    grow_to(size);
    prefer_huge_pages(bytes_.get(), size);
  }

  /// Returns a pointer to space for `count` more bytes.
  char* prepare(std::size_t count = step) {
    if (size_ + count > capacity_) grow_to(size_ + size_ / 2 + count);
    return bytes_.get() + size_;
  }

  void advance(Index count) { size_ += static_cast<std::size_t>(count); }
  Contents finish() && { return {{bytes_.get(), size_}, std::move(bytes_)}; }

 private:
  void grow_to(std::size_t capacity) {
    if (capacity <= capacity_) return;
    void* grown = std::realloc(bytes_.get(), capacity);
    if (grown == nullptr)
      throw_file_error({"does not fit in memory: it holds over ", size_, " bytes"});
    std::ignore = bytes_.release();
    bytes_.reset(static_cast<char*>(grown));
    capacity_ = capacity;
  }

  std::unique_ptr<char, void (*)(void*)> bytes_{nullptr, std::free};
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Reads to the end through zlib, which passes uncompressed data through.
inline Contents read_stream(const InputFile& file) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzdopen(dup(file.descriptor()), "rb"),
                                                          gzclose);
  if (!stream) throw_errno_error("cannot be read");
  gzbuffer(stream.get(), GrowableBuffer::step / 2);
  GrowableBuffer bytes;
  for (int got = 0; (got = gzread(stream.get(), bytes.prepare(), GrowableBuffer::step)) > 0;) {
    bytes.advance(got);
  }
  int status = Z_OK;
  gzerror(stream.get(), &status);
  if (status == Z_ERRNO) throw_errno_error("cannot be read");
  if (status == Z_BUF_ERROR) throw_file_error({"is truncated: its gzip stream stops early"});
  if (status != Z_OK) throw_file_error({"is damaged: its gzip stream does not decode"});
  return std::move(bytes).finish();
}

/// The contents of a file or a pipe, unzipped if they are gzipped.
inline Contents read_file(const Path& path) {
  const InputFile file(path);
  const Contents mapped = map_file(file);
  return mapped.bytes.empty() || is_gzip(mapped.bytes) ? read_stream(file) : mapped;
}

/// The extension in lower case, looking past a ".gz".
inline std::string extension_of(const Path& path, bool past_gzip = true) {
  const std::string extension = lower_case(path.extension().native());
  return past_gzip && extension == ".gz" ? extension_of(path.stem(), false) : extension;
}

/// svmlight needs a label on every line. This trailing comment marks a placeholder label.
inline constexpr std::string_view unlabelled_mark = " # unlabelled";

inline bool is_svmlight_extension(std::string_view extension) {
  return extension == ".svm" || extension == ".svmlight" || extension == ".libsvm";
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
