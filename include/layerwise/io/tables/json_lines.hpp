#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "layerwise/io/text/values.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Converts JSON Lines to the records of a CSV file, so that one row parser reads both.
/// A nested object gives the columns "outer.inner". An array of numbers gives "key.0", "key.1" and
/// so on. Any other array gives one field, with its values joined by spaces.
class JsonLinesConverter final : nlohmann::json_sax<nlohmann::json> {
 public:
  static constexpr std::size_t max_depth = 32;

  std::vector<std::string> names;  // in the order of their first occurrence
  std::vector<Index> line_numbers;

  [[gnu::cold]] explicit JsonLinesConverter(std::string_view text)
      : max_byte_count_((std::size_t{1} << 24U) + 64 * text.size()) {
    for (Index line_number = 1; !text.empty(); ++line_number) {
      const auto line = trimmed(take_line(text));
      if (line.empty()) continue;
      line_numbers.push_back(line_number);
      if (line == "{" || !line.starts_with('{')) {
        throw_at_line({excerpt(line), " is not a JSON object; JSON Lines has one object per line"});
      }
      nlohmann::json::sax_parse(line, static_cast<json_sax*>(this));
      row_ends_.push_back(entries_.size());
    }
    if (line_numbers.empty()) throw_file_error({"has no rows"});
  }

  /// Appends a record with a field for each of `names` to `csv` for each row, and returns the
  /// offset at which each ends. An absent key gives an empty field.
  [[gnu::cold]] std::vector<std::size_t> write_records(std::string& csv) const {
    if (names.size() * row_ends_.size() > max_byte_count_) {
      throw_file_error({"has ", names.size(), " different keys in ", row_ends_.size(),
                        " lines, which is too sparse for a table"});
    }
    std::vector<std::size_t> record_ends;
    std::vector<std::string_view> fields;
    std::size_t next = 0;
    for (const std::size_t row_end : row_ends_) {
      fields.assign(names.size(), {});
      for (; next < row_end; ++next) {
        const std::size_t begin = next == 0 ? 0 : entries_[next - 1].end;
        fields[entries_[next].column] =
            std::string_view(values_).substr(begin, entries_[next].end - begin);
      }
      for (std::size_t c = 0; c < fields.size(); ++c)
        csv.append(c > 0 ? "," : "").append(fields[c]);
      record_ends.push_back(csv.size());
      csv += '\n';
    }
    return record_ends;
  }

 private:
  struct Entry {
    std::size_t column;
    std::size_t end;  // of its field in `values_`
  };

  [[noreturn]] void throw_at_line(messages::FormatArguments words) const {
    throw_file_error({"line ", line_numbers.back(), ": ", messages::concatenate(words)});
  }

  void add_field(const std::string& name, std::string_view value) {
    const auto [entry, is_new] = columns_.try_emplace(name, names.size());
    if (is_new) {
      name_byte_count_ += name.size();
      if (name_byte_count_ > max_byte_count_) throw_at_line({"the nested keys are too long"});
      names.push_back(name);
      last_lines_.push_back(0);
    }
    if (std::exchange(last_lines_[entry->second], line_numbers.back()) == line_numbers.back()) {
      throw_at_line({"the key ", excerpt(name), " occurs twice"});
    }
    const bool needs_quotes = value.find_first_of(",\"\r\n") != npos;
    values_.append(needs_quotes ? 1 : 0, '"');
    for (const char c : value) values_.append(c == '"' ? 2 : 1, c);
    values_.append(needs_quotes ? 1 : 0, '"');
    entries_.push_back({entry->second, values_.size()});
  }

  bool add_scalar(std::string value, bool is_number) {
    if (array_depth_ == 0) {
      add_field(path_, value);
    } else {
      is_numeric_array_ = is_numeric_array_ && is_number;
      elements_.push_back(std::move(value));
    }
    return true;
  }

  void check_depth() const {
    if (prefix_sizes_.size() + array_depth_ <= max_depth) return;
    throw_at_line({"values are nested over ", max_depth, " levels deep"});
  }

  bool null() override { return add_scalar("", true); }
  bool boolean(bool value) override { return add_scalar(value ? "true" : "false", true); }
  bool number_integer(number_integer_t value) override {
    return add_scalar(std::to_string(value), true);
  }
  bool number_unsigned(number_unsigned_t value) override {
    return add_scalar(std::to_string(value), true);
  }
  bool number_float(double /*value*/, const std::string& spelling) override {
    std::string digits = spelling;  // with the decimal mark of the C locale
    std::ranges::replace(digits, ',', '.');
    return add_scalar(std::move(digits), true);
  }
  bool string(std::string& value) override { return add_scalar(value, false); }
  bool binary(binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override {
    if (prefix_sizes_.empty()) path_.clear();
    if (!prefix_sizes_.empty() && array_depth_ == 0) path_ += '.';
    prefix_sizes_.push_back(path_.size());
    is_numeric_array_ = false;
    check_depth();
    return true;
  }

  bool key(std::string& name) override {
    if (array_depth_ == 0) path_.replace(prefix_sizes_.back(), npos, name);
    return true;
  }

  bool end_object() override {
    prefix_sizes_.pop_back();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (array_depth_++ == 0) is_numeric_array_ = true;
    check_depth();
    return true;
  }

  bool end_array() override {
    if (--array_depth_ > 0) return true;
    std::string joined;
    for (std::size_t i = 0; i < elements_.size(); ++i) {
      if (is_numeric_array_) add_field(path_ + '.' + std::to_string(i), elements_[i]);
      if (!is_numeric_array_) joined.append(i > 0 ? " " : "").append(elements_[i]);
    }
    if (!is_numeric_array_) add_field(path_, joined);
    elements_.clear();
    return true;
  }

  bool parse_error(std::size_t position, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    const auto last = std::string_view(token).substr(token.size() - std::min(token.size(), 30UZ));
    throw_at_line({"invalid JSON at character ", position, ", after ", excerpt(last),
                   "; JSON Lines has one object per line, in UTF-8, with null for NaN"});
  }

  std::size_t max_byte_count_;  // keeps memory proportional to the file
  std::size_t name_byte_count_ = 0;
  std::unordered_map<std::string, std::size_t> columns_;
  std::vector<Index> last_lines_;  // by column: the last line that had its key
  std::string values_;             // all fields, quoted for CSV
  std::vector<Entry> entries_;
  std::vector<std::size_t> row_ends_;  // indices into `entries_`

  std::string path_;                       // the current key, after those of the enclosing objects
  std::vector<std::size_t> prefix_sizes_;  // by open object: where its keys start in `path_`
  std::size_t array_depth_ = 0;
  bool is_numeric_array_ = false;
  std::vector<std::string> elements_;
};

/// Whether a file without a telling extension starts as a JSON object does.
inline bool looks_like_json_lines(std::string_view text) {
  const auto start = text.find_first_not_of(" \t\r\n");
  if (start == npos || text[start] != '{') return false;
  const auto key = text.find_first_not_of(" \t\r\n", start + 1);
  return key != npos && text[key] == '"';
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
