#pragma once

#include <array>
#include <bit>
#include <string>
#include <unordered_map>
#include <vector>

#include "layerwise/io/datasets/raw_rows.hpp"
#include "layerwise/io/datasets/saved_lists.hpp"
#include "layerwise/io/words/select_terms.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Counts the character 4-grams and the word bigrams of short texts, which have too few words in
/// common. 4-grams match inflections and misspellings, and bigrams keep some of the word order.
///
/// A text is short if it has at most 64 distinct words on average. Of each kind, the 4,096 most
/// frequent n-grams that occur in five rows or more are kept. An occurrence of a 4-gram adds 0.25,
/// and one of a bigram among a row's first 64 words 0.5. N-grams multiply the non-zeros by about
/// four, so they are omitted beyond 8 million words in all.
class NgramCode {
 public:
  /// Spelled as "<ref", "fund" or "und>" for 4-grams, and "how many" or "^ how" for bigrams.
  std::vector<std::string> character_ngrams;
  std::vector<std::string> word_bigrams;

  /// `word_row_counts` has every word of `sets`.
  void learn(const std::vector<RawRows>& sets, const RowCounts& word_row_counts) {
    Index row_count = 0;
    for (const auto& set : sets) row_count += set.rows;
    Index entry_count = 0;
    for (const auto& entry : word_row_counts) entry_count += entry.second;
    if (entry_count > std::min(max_entry_count, Bags::max_leading_words * row_count)) return;
    learn_character_ngrams(word_row_counts);
    learn_word_bigrams(sets, divide_up(entry_count + 1, max_sampled_entry_count));
  }

  Index get_width() const { return std::ssize(character_ngrams) + std::ssize(word_bigrams); }

  /// Returns weighted counts: the columns of `character_ngrams`, then those of `word_bigrams`.
  SparseMatrix count_ngrams(const std::vector<Bags>& chunks) const {
    std::unordered_map<std::string_view, Index> columns;
    for (const auto& ngram : character_ngrams) columns.emplace(ngram, columns.size());
    for (const auto& bigram : word_bigrams) columns.emplace(bigram, columns.size());
    SparseBuilder<float> builder;
    std::vector<float> sums(get_width());
    // A bit for each non-zero of `sums`. Scanning them is faster than sorting the columns.
    std::vector<std::uint64_t> masks(divide_up(get_width(), 64));
    const auto add = [&](Index column, float value) {
      masks[column / 64] |= std::uint64_t{1} << std::uint64_t(column % 64);
      sums[column] += value;
    };
    const auto move_sums_to_row = [&] {
      for (Index index = 0; index < std::ssize(masks); ++index) {
        for (auto& mask = masks[index]; mask != 0; mask &= mask - 1) {
          const Index column = 64 * index + std::countr_zero(mask);
          builder.add(column, std::exchange(sums[column], 0));
        }
      }
      builder.end_row();
    };
    for (const Bags& bags : chunks) {
      std::vector<std::vector<Index>> columns_of_word(bags.words().size());
      for (Index word = 0; word < bags.words().size(); ++word) {
        visit_character_ngrams(bags.words()[word], [&](std::string_view ngram) {
          const auto found = columns.find(ngram);
          if (found != columns.end()) columns_of_word[word].push_back(found->second);
        });
      }
      for (Index row = 0; row < bags.rows(); ++row) {
        for (const auto [word, count] : bags.row(row)) {
          for (const Index column : columns_of_word[word]) add(column, character_weight * count);
        }
        visit_word_bigrams(bags, row, [&](std::string_view bigram) {
          if (const auto found = columns.find(bigram); found != columns.end()) {
            add(found->second, bigram_weight);
          }
        });
        move_sums_to_row();
      }
    }
    return std::move(builder).finish(get_width());
  }

  void describe(Fields& fields) {
    if (!fields.has("character_ngrams_count", get_width() > 0)) return;
    describe_words(fields, "character_ngrams", character_ngrams);
    describe_words(fields, "word_bigrams", word_bigrams);
  }

 private:
  using Visit = FunctionRef<void(std::string_view)>;

  // N-grams multiply the non-zeros by about 4, so a corpus with more than this gets none.
  static constexpr Index max_entry_count = Index{1} << 23;
  static constexpr Index max_sampled_entry_count = Index{1} << 18;
  static constexpr Index max_ngram_count = 4096;  // of each kind
  static constexpr Index min_row_count = 5;
  // A word has several 4-grams, which together should weigh about as much as the word.
  static constexpr float character_weight = 0.25;
  static constexpr float bigram_weight = 0.5;

  /// Visits each run of 4 code points in "<word>".
  static void visit_character_ngrams(std::string_view word, Visit visit) {
    const std::string padded = '<' + std::string(word) + '>';
    std::array<std::size_t, 4> starts{};
    for (std::size_t offset = 0, index = 0; offset <= padded.size(); ++offset) {
      if (U8_IS_TRAIL(padded[offset])) continue;
      std::size_t& start = starts[index % starts.size()];
      if (index++ >= starts.size()) visit(std::string_view(padded).substr(start, offset - start));
      start = offset;
    }
  }

  static void visit_word_bigrams(const Bags& bags, Index row, Visit visit) {
    std::string bigram;
    std::string_view previous = "^";
    for (const auto word : bags.get_leading_words(row)) {
      visit(bigram.assign(previous).append(1, ' ').append(bags.words()[word]));
      previous = bags.words()[word];
    }
  }

  /// A 4-gram that only one word has would repeat that word's column, and is left out.
  void learn_character_ngrams(const RowCounts& word_row_counts) {
    struct Counts {
      Index word_count = 0;
      Index row_count = 0;
    };
    Vocabulary ngrams;
    std::vector<Counts> counts;
    for (const auto& [word, row_count] : word_row_counts) {
      visit_character_ngrams(word, [&](std::string_view ngram) {
        const auto index = ngrams.intern_word(ngram);
        counts.resize(ngrams.size());
        ++counts[index].word_count;
        counts[index].row_count += row_count;
      });
    }
    RowCounts row_counts;
    for (Index index = 0; index < ngrams.size(); ++index) {
      if (counts[index].word_count > 1) row_counts[ngrams[index]] = counts[index].row_count;
    }
    character_ngrams = select_terms(row_counts, min_row_count, max_ngram_count);
  }

  /// Counts the bigrams of every `row_stride`-th row.
  void learn_word_bigrams(const std::vector<RawRows>& sets, Index row_stride) {
    Bags bigrams;
    Index position = 0;
    for (const auto& set : sets) {
      for (const Bags& bags : set.words) {
        for (Index row = 0; row < bags.rows(); ++row) {
          if (position++ % row_stride != 0) continue;
          visit_word_bigrams(bags, row, [&](std::string_view bigram) { bigrams.add_word(bigram); });
          bigrams.end_row();
        }
      }
    }
    RowCounts row_counts;
    for (Index index = 0; index < bigrams.words().size(); ++index) {
      const Index row_count = bigrams.rows_with(index);
      if (row_count >= min_row_count) row_counts[bigrams.words()[index]] = row_count;
    }
    word_bigrams = select_terms(row_counts, min_row_count, max_ngram_count);
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
