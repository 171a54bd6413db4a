#pragma once

#include <bit>
#include <string>
#include <vector>

#include "layerwise/io/datasets/ngram_code.hpp"
#include "layerwise/kernels/parallel/large_vector.hpp"
#include "layerwise/kernels/parallel/row_subset.hpp"
#include "layerwise/layers/linear/pca.hpp"
#include "layerwise/layers/scaling/tf_idf.hpp"
#include "layerwise/model/join_columns.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Counts words against a vocabulary, and the n-grams of short texts. Beside other columns, which
/// thousands of counts would dominate, it gives their leading principal components, the topics.
class WordCode {
 public:
  std::vector<std::string> vocabulary;  // sorted
  NgramCode ngrams;

  void learn(const std::vector<RawRows>& sets) {
    constexpr Index max_word_count = Index{1} << 18;
    RowCounts row_counts;
    for (const auto& set : sets) {
      for (const auto& bags : set.words) {
        for (Index w = 0; w < bags.words().size(); ++w) {
          row_counts[bags.words()[w]] += bags.rows_with(w);
        }
      }
    }
    // A word in only one row contributes to no similarity.
    vocabulary = select_terms(row_counts, 2, max_word_count);
    if (vocabulary.empty()) vocabulary = select_terms(row_counts, 1, max_word_count);
    ngrams.learn(sets, row_counts);
  }

  Index get_term_count() const { return std::ssize(vocabulary) + ngrams.get_width(); }

  std::vector<std::string> list_terms() const {
    auto terms = vocabulary;
    for (const auto& ngram : ngrams.character_ngrams) terms.push_back('[' + ngram + ']');
    terms.append_range(ngrams.word_bigrams);
    return terms;
  }

  /// The topic count is a compromise. Short texts need dozens to separate their classes, but each
  /// topic of an irrelevant text is a column of noise.
  void learn_topics(const Rows<float>& counts, Index max_topic_count = 32) {
    constexpr Index min_rows_per_topic = 10;
    const auto sample = damp_counts(random_rows(counts, 20'000, Random()));
    if (sample.rows() < 3 || sample.cols() == 0) return;
    const Index limit = std::clamp<Index>(sample.rows() / min_rows_per_topic, 2, max_topic_count);
    topics_ = PCA{{.limit = limit}};
    topics_.fit(weights_.fit(sample).apply(sample));
  }

  Index topics() const { return topics_.fitted() ? topics_.outputs() : 0; }

  /// They refer to this object.
  Rows<float> topics_of(const Rows<float>& counts) const {
    return topics_.apply(weights_.apply(damp_counts(counts)));
  }

  /// Returns a column for each of `list_terms`. Other words are not counted.
  SparseMatrix count_terms(const std::vector<Bags>& chunks) const {
    if (ngrams.get_width() == 0) return count_words(chunks);
    return join_sparse_columns<float>(
        {Rows<float>(count_words(chunks)), Rows<float>(ngrams.count_ngrams(chunks))});
  }

  void describe(Fields& fields) {
    describe_words(fields, "vocabulary", vocabulary);
    ngrams.describe(fields);
    if (fields.loads()) takes_roots_ = false;
    if (fields.has("takes_roots", takes_roots_)) fields.learned("takes_roots", takes_roots_);
    fields.group("weights", [&] { weights_.describe_all(fields); });
    fields.group("topics", [&] { topics_.describe_all(fields); });
  }

 private:
  Rows<float> damp_counts(const Rows<float>& counts) const {
    if (!takes_roots_) return counts;
    std::vector<float> roots(std::from_range, counts.sparse().values());
    for (float& value : roots) value = std::sqrt(value);
    return Rows<float>(counts.sparse().with_values(std::move(roots)));
  }

  SparseMatrix count_words(const std::vector<Bags>& chunks) const {
    const Index parts = std::ssize(chunks);
    std::vector<std::vector<std::int32_t>> columns_of(parts);
    std::vector<Index> first_row(parts + 1);
    std::vector<Index> first_entry(parts + 1);
    parallel_ranges(parts, min_work_per_thread, [&](Range local_range) {
      for (Index p = local_range.begin; p < local_range.end; ++p) {
        columns_of[p] = look_up(chunks[p], first_entry[p + 1]);
        first_row[p + 1] = chunks[p].rows();
      }
    });
    std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());
    std::partial_sum(first_entry.begin(), first_entry.end(), first_entry.begin());
    std::vector<Index> offsets(first_row.back() + 1);
    auto columns = large_vector<std::int32_t>(first_entry.back());
    auto values = large_vector<float>(first_entry.back());
    parallel_ranges(parts, min_work_per_thread, [&](Range local_range) {
      std::vector<std::uint64_t> row;  // a column above its count's bits, to sort as one number
      for (Index p = local_range.begin; p < local_range.end; ++p) {
        for (Index r = 0, at = first_entry[p]; r < chunks[p].rows(); ++r) {
          row.clear();
          for (const auto [word, times] : chunks[p].row(r)) {
            const auto column = columns_of[p][word];
            if (column < 0) continue;
            row.push_back(std::uint64_t(column) << 32U | std::bit_cast<std::uint32_t>(times));
          }
          std::sort(row.begin(), row.end());
          for (const auto entry : row) {
            columns[at] = std::int32_t(entry >> 32U);
            values[at++] = std::bit_cast<float>(std::uint32_t(entry));
          }
          offsets[first_row[p] + r + 1] = at;
        }
      }
    });
    return {std::ssize(vocabulary), std::move(offsets), std::move(columns), std::move(values)};
  }

  /// The column of each of the bags' words, or -1. Adds the count of entries that will be kept.
  std::vector<std::int32_t> look_up(const Bags& bags, Index& entries) const {
    std::vector<std::int32_t> columns(bags.words().size(), -1);
    for (Index w = 0; w < std::ssize(columns); ++w) {
      const auto found = std::lower_bound(vocabulary.begin(), vocabulary.end(), bags.words()[w]);
      if (found == vocabulary.end() || *found != bags.words()[w]) continue;
      columns[w] = std::int32_t(found - vocabulary.begin());
      entries += bags.rows_with(w);
    }
    return columns;
  }

  bool takes_roots_ = true;  // older codings take logarithms, through the options of `weights_`
  TfIdf weights_{{.offset = 1e-3}};
  PCA topics_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
