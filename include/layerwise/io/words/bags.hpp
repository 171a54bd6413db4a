#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "layerwise/io/words/unicode.hpp"
#include "layerwise/io/words/vocabulary.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Bag-of-words counts for a range of rows. Each thread fills its own.
class Bags {
 public:
  static constexpr Index max_leading_words = 64;

  struct Entry {
    std::int32_t word;
    float count;
  };

  /// Adds the words of `passage` to the current row. Returns false at invalid UTF-8.
  [[gnu::hot]] bool add(std::string_view passage) {
    // Most words are ASCII, and need no call of ICU.
    for (const char *at = passage.data(), *end = at + passage.size(); at != end;) {
      const char* start = at;
      unsigned char bits = 0;
      for (; at != end && lowered(*at) != 0; ++at) bits |= static_cast<unsigned char>(*at);
      if (at == start) {
        ++at;
      } else if (bits < 0x80) {
        if (std::ssize(word_) < at - start) word_.resize(at - start);
        std::transform(start, at, word_.begin(), lowered);
        add_word({word_.data(), word_.data() + (at - start)});
      } else if (is_utf8({start, at})) {
        tokenizer_.split_words({start, at}, [&](std::string_view word) { add_word(word); });
      } else {
        return false;
      }
    }
    return true;
  }

  /// Adds `word` to the current row, without tokenizing it.
  [[gnu::hot]] void add_word(std::string_view word) {
    const auto number = words_.intern_word(word);
    if (std::ssize(leading_words_) < leading_offsets_.back() + max_leading_words) {
      leading_words_.push_back(number);
    }
    if (number == std::ssize(seen_)) seen_.emplace_back();
    Seen& seen = seen_[number];
    if (seen.last_entry >= offsets_.back()) return void(++entries_[seen.last_entry].count);
    seen = {std::ssize(entries_), seen.rows + 1};
    entries_.push_back({number, 1});
  }

  void end_row() {
    offsets_.push_back(std::ssize(entries_));
    leading_offsets_.push_back(std::ssize(leading_words_));
  }

  Index rows() const { return std::ssize(offsets_) - 1; }
  const Vocabulary& words() const { return words_; }
  Index rows_with(Index word) const { return seen_[word].rows; }

  std::span<const Entry> row(Index r) const {
    return {entries_.data() + offsets_[r], entries_.data() + offsets_[r + 1]};
  }

  /// Returns the indices of the first `max_leading_words` words of row `r`, in the text's order.
  std::span<const std::int32_t> get_leading_words(Index r) const {
    return {leading_words_.data() + leading_offsets_[r],
            leading_words_.data() + leading_offsets_[r + 1]};
  }

 private:
  struct Seen {
    Index last_entry = -1;
    Index rows = 0;
  };

  /// Returns `byte` in lower case, or 0 if it is a word separator.
  static char lowered(char byte) {
    static constexpr auto table = [] {
      std::array<char, 256> all{};
      for (int c = 0; c < 256; ++c) {
        const bool kept = c >= 0x80 || c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z');
        if (kept) all[c] = static_cast<char>(c);
        if (c >= 'A' && c <= 'Z') all[c] = static_cast<char>(c - 'A' + 'a');
      }
      return all;
    }();
    return table[static_cast<unsigned char>(byte)];
  }

  Vocabulary words_;
  std::vector<Seen> seen_;
  std::vector<Entry> entries_;
  std::vector<Index> offsets_{0};
  std::vector<std::int32_t> leading_words_;
  std::vector<Index> leading_offsets_{0};
  std::string word_;
  Tokenizer tokenizer_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
