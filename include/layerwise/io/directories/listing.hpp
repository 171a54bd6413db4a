#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/directories/file_types.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The images or the documents under a directory, in the byte order of their paths.
///
/// It skips hidden files, a top-level README or licence, binary files other than images, tables,
/// this library's reports, sidecars of images, and stray files of the other kind: at most two, or a
/// tenth as many as the rows. More of those, or a subdirectory with three of them and no rows, is
/// an error unless the kind is given.
class Listing {
 public:
  FileKind kind = FileKind::unknown;
  std::vector<std::string> names;  // relative to the directory

  /// A file stands for a directory of one. If `expected` is FileKind::unknown, the files decide.
  [[gnu::cold]] Listing(const Path& path, FileKind expected) : root_(path) {
    std::vector<Entry> entries;
    try {
      is_directory_ = std::filesystem::is_directory(path);
      if (is_directory_) {
        list_directory(path, "", {}, entries);
      } else {
        root_ = path.parent_path();
        entries.push_back({path.filename(), get_type(path.filename())});
      }
    } catch (const std::filesystem::filesystem_error& error) {
      throw_file_error({error.path1().native(), " cannot be read: ", error.code().message()});
    }
    std::ranges::sort(entries, {}, &Entry::name);
    kind = expected != FileKind::unknown ? expected : choose_kind(entries);
    for (Entry& entry : entries) {
      if (entry.type.kind != kind) continue;
      if (const auto format = entry.type.unsupported_format; !format.empty()) {
        add_name_context(entry.name, [&] { throw_unsupported_format(kind, format); });
      }
      names.push_back(std::move(entry.name));
    }
    note_skipped_files(entries);
    if (!names.empty()) return;
    throw_file_error({"holds no ",
                      expected == FileKind::unknown ? "images or documents" : get_noun(kind) + "s",
                      notes_.empty() ? "" : "; " + notes_.front()});
  }

  Path get_path(Index row) const { return root_ / names[row]; }

  /// Reads the file of `row` into `buffer`, which is faster than mapping small files, and calls
  /// `visit` on its bytes. An error gets the file's name.
  void visit_file(Index row, Index max_bytes, std::string& buffer,
                  FunctionRef<void(std::string_view)> visit) const {
    add_name_context(names[row], [&] {
      const InputFile file(root_ / names[row]);
      if (file.size() > max_bytes) {
        throw_file_error({"has ", file.size(), " bytes; allowed: at most ", max_bytes});
      }
      if (file.size() > std::ssize(buffer)) buffer.resize(file.size());
      file.read_at(0, buffer.data(), file.size());
      visit({buffer.data(), buffer.data() + file.size()});
    });
  }

  /// Returns rows with ids and notes, and no features yet.
  [[gnu::cold]] RawRows make_rows() const {
    RawRows raw;
    raw.rows = std::ssize(names);
    raw.ids = names;
    raw.notes = notes_;
    return raw;
  }

 private:
  struct Entry {
    std::string name;
    FileType type{};
    bool is_metadata = false;  // hidden, or a description of the directory
  };

  static std::string get_noun(FileKind file_kind) {
    return file_kind == FileKind::image ? "image" : "document";
  }

  void add_name_context(const std::string& name, FunctionRef<void()> action) const {
    is_directory_ ? add_path_context(name, action) : action();
  }

  FileType get_type(const std::string& name) const {
    const auto extension = extension_of(name, false);
    FileType type = get_type_by_extension(extension);
    // Tables, such as labels files and outputs, are often kept beside the documents.
    if (type.kind != FileKind::unknown || has_extension(".csv .tsv ", extension)) return type;
    add_name_context(name, [&] { type = detect_file_type(root_ / name); });
    return type;
  }

  /// Follows symbolic links, but not into one of the `ancestors`.
  void list_directory(const Path& directory, const std::string& prefix, std::vector<Path> ancestors,
                      std::vector<Entry>& entries) const {
    ancestors.push_back(std::filesystem::canonical(directory));
    if (std::ranges::count(ancestors, ancestors.back()) > 1) return entries.push_back({prefix});
    for (const auto& file : std::filesystem::directory_iterator(directory)) {
      const std::string file_name = file.path().filename();
      Entry entry{prefix + file_name};
      entry.is_metadata = file_name.starts_with('.') || file_name == "__MACOSX" ||
                          file_name == "Thumbs.db" || file_name == "desktop.ini";
      if (!entry.is_metadata && file.is_directory()) {
        list_directory(file.path(), entry.name + '/', ancestors, entries);
        continue;
      }
      // A broken link keeps its type, so that reading it is an error.
      if (!entry.is_metadata && (file.is_regular_file() || !file.exists())) {
        entry.type = get_type(entry.name);
      }
      if (prefix.empty() && entry.type.kind == FileKind::document) {
        const auto stem = lower_case(file.path().stem().native());
        entry.is_metadata = stem == "readme" || stem == "license" || stem == "licence";
        if (entry.is_metadata) entry.type = {};
      }
      entries.push_back(std::move(entry));
    }
  }

  /// Returns the kind of the majority. Throws if the minority is more than a few stray files.
  /// A sidecar, which has an image's path with another extension, does not count.
  static FileKind choose_kind(const std::vector<Entry>& entries) {
    constexpr Index max_stray_count = 2;
    const auto remove_extension = [](std::string_view name) {
      return name.substr(0, name.size() - Path(name).extension().native().size());
    };
    const auto has_kind = [&](FileKind file_kind) {
      return std::ranges::contains(entries, file_kind, [](auto& entry) { return entry.type.kind; });
    };
    if (!has_kind(FileKind::image)) return FileKind::document;
    if (!has_kind(FileKind::document)) return FileKind::image;
    std::unordered_set<std::string_view> image_names;
    for (const Entry& entry : entries) {
      if (entry.type.kind != FileKind::image) continue;
      image_names.insert({entry.name, remove_extension(entry.name)});
    }
    using Counts = std::array<Index, 2>;  // of documents and of images
    Counts totals{};
    std::map<std::string, Counts> by_subdirectory;
    for (const auto& [name, type, is_metadata] : entries) {
      const bool is_image = type.kind == FileKind::image;
      if (type.kind == FileKind::unknown) continue;
      if (!is_image && image_names.contains(remove_extension(name))) continue;
      ++totals[Index(is_image)];
      if (name.contains('/')) ++by_subdirectory[name.substr(0, name.find('/'))][Index(is_image)];
    }
    const auto major = Index(totals[1] > totals[0]);
    const Index minor = 1 - major;
    const bool loses_subdirectory = std::ranges::any_of(by_subdirectory, [&](const auto& item) {
      return item.second[major] == 0 && item.second[minor] > max_stray_count;
    });
    if (loses_subdirectory || totals[0] == totals[1] ||
        totals[minor] > std::max(max_stray_count, totals[major] / 10)) {
      throw_file_error(
          {"holds ", counted(totals[1], "image"), " and ", counted(totals[0], "document"),
           ", and only one kind can be read; set the option `file_kind` to images or documents"});
    }
    return major == 1 ? FileKind::image : FileKind::document;
  }

  /// Adds a note for each reason to skip files, with their count and the first few names.
  void note_skipped_files(const std::vector<Entry>& entries) {
    constexpr Index max_name_count = 3;
    std::map<std::string, std::pair<Index, std::string>, std::greater<>> by_reason;
    for (const auto& [name, type, is_metadata] : entries) {
      if (type.kind == kind) continue;
      const auto reason = is_metadata                      ? "hidden or descriptive"
                          : type.kind == FileKind::unknown ? "neither image nor document"
                                                           : "not " + get_noun(kind) + "s";
      auto& [count, list] = by_reason[reason];
      if (++count <= max_name_count) list += (count > 1 ? ", " : "") + excerpt(name, 80);
    }
    for (const auto& [reason, files] : by_reason) {
      notes_.push_back(text("skipped ", counted(files.first, "file"), " (", reason,
                            "): ", files.second, files.first > max_name_count ? ", ..." : ""));
    }
  }

  Path root_;
  bool is_directory_ = false;
  Notes notes_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
