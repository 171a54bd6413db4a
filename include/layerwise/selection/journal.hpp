#pragma once

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "layerwise/selection/trial_json.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail {

// An append-only JSON Lines file: the search's identity, then each trial as it finishes.
class SearchJournal {
 public:
  // Opens and locks the file. Throws FileError, without modifying it, if it belongs to another
  // search or is locked.
  SearchJournal(std::filesystem::path path, const nlohmann::json& search)
      : path_(std::move(path)), file_(std::fopen(path_.c_str(), "ae"), std::fclose) {
    if (!file_) throw_system_error("cannot be opened");
    if (!std::filesystem::is_regular_file(path_)) throw_file_error("is not a regular file");
    if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw_file_error("is in use by another search");
    }
    if (!read(search)) append(json_line(search));
  }

  const std::vector<Trial>& trials() const { return trials_; }

  // Appends `line` and syncs it to disk. After a write error, nothing more is appended.
  void append(const std::string& line) {
    if (std::ferror(file_.get()) != 0 || std::fputs(line.c_str(), file_.get()) < 0 ||
        std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0) {
      throw_system_error("cannot be written");
    }
  }

  [[noreturn]] void throw_identity_mismatch(const std::string& difference) const {
    throw_file_error("is not the journal of this search: " + difference +
                     ". Remove it, or name another file");
  }

 private:
  // Reads the existing trials, and returns whether the identity line is present.
  bool read(const nlohmann::json& search) {
    std::ifstream in(path_, std::ios::binary);
    if (!in) throw_system_error("cannot be read");
    bool has_header = false;
    std::uintmax_t complete_bytes = 0;  // bytes in complete lines
    std::string line;
    for (Index number = 1; std::getline(in, line); ++number, complete_bytes += line.size() + 1) {
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      const bool is_truncated =
          has_header ? !nlohmann::json::accept(line) : json_line(search).starts_with(line);
      if (in.eof() && is_truncated) {
        std::filesystem::resize_file(path_, complete_bytes);
        break;
      }
      std::exchange(has_header, true) ? read_trial(line, number) : check_header(line, search);
      if (in.eof()) append("\n");
    }
    if (in.bad()) throw_system_error("cannot be read");
    return has_header;
  }

  void check_header(const std::string& line, const nlohmann::json& search) const {
    const auto found = nlohmann::json::parse(line, nullptr, false);
    for (const auto& item : search.items()) {
      if (!found.contains(item.key()))
        throw_identity_mismatch("its first line has no " + item.key());
      if (found.at(item.key()) != item.value()) {
        throw_identity_mismatch(text("its \"", item.key(), "\" is not ", item.value()));
      }
    }
  }

  void read_trial(const std::string& line, Index number) {
    try {
      trials_.push_back(parse_trial(line));
    } catch (const std::exception& error) {
      throw_file_error(
          text("line ", number, " is not a trial: ", std::string(error.what()).substr(0, 200)));
    }
  }

  [[noreturn]] void throw_file_error(const std::string& reason) const {
    throw FileError(path_.native(), ": ", reason);
  }

  [[noreturn]] void throw_system_error(const std::string& what) const {
    throw_file_error(what + ": " + std::generic_category().message(errno));
  }

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<Trial> trials_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail
