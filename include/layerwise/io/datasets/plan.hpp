#pragma once

#include <string>
#include <vector>

#include "layerwise/io/datasets/category_code.hpp"
#include "layerwise/io/datasets/date_code.hpp"
#include "layerwise/io/datasets/number_code.hpp"
#include "layerwise/io/datasets/word_code.hpp"
#include "layerwise/io/tables/column_mapping.hpp"
#include "layerwise/layers/robust/balance.hpp"
#include "layerwise/model/join_columns.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// The learned state of a Coding. The features are the numbers, their missing-value indicators, the
/// categories, the dates and the text, in that order.
class Plan {
 public:
  Schema schema;
  std::optional<ImageShape> image;
  bool exact = false;
  bool parses_markup = true;                  // older codings counted the words of undecoded mail
  std::optional<Index> embedded_topic_count;  // the maximum; set if there is a pretrained encoder
  NumberCode numbers;
  std::vector<CategoryCode> categories;
  std::vector<DateCode> dates;
  std::optional<WordCode> words;

  /// Gives the rows of each set, whose words it takes.
  std::vector<Rows<float>> learn(std::vector<RawRows>& sets) {
    numbers.learn(sets, !image);
    categories = learn_categories(sets);
    dates.resize(sets[0].dates.size());
    for (Index c = 0; c < std::ssize(dates); ++c) dates[c].learn(sets, c);
    std::vector<Rows<float>> counts;
    if (!sets[0].words.empty()) {
      words.emplace().learn(sets);
      for (auto& set : sets) counts.emplace_back(words->count_terms(std::exchange(set.words, {})));
      if (embedded_topic_count > 0) words->learn_topics(join(counts), *embedded_topic_count);
      if (!embedded_topic_count && !is_words()) words->learn_topics(join(counts));
    }
    if (outputs() == 0 && sets[0].image_files.empty()) {
      throw_file_error(
          {sets[0].path.native(), ": gives no features: ",
           words ? "its text has no words" : "no category occurs in more than one row"});
    }
    std::vector<Rows<float>> rows;
    for (std::size_t s = 0; s < sets.size(); ++s) {
      rows.push_back(coded(sets[s], words ? &counts[s] : nullptr));
    }
    if (is_mixed()) scales_.fit(join(rows));
    return rows;
  }

  Rows<float> code(RawRows& raw) const {
    if (!words) return coded(raw, nullptr);
    const Rows<float> counts(words->count_terms(std::exchange(raw.words, {})));
    return coded(raw, &counts);
  }

  /// Whether the features are just the numbers of the files.
  bool is_plain() const {
    return numbers.flagged.empty() && categories.empty() && dates.empty() && !words;
  }

  bool is_words() const { return words && outputs_beside_text() == 0; }

  bool is_mixed() const {
    return !is_words() && outputs() > numbers.width + std::ssize(numbers.flagged);
  }

  /// Coded rows, scaled so that each column of the file counts about as much as one measurement.
  /// They refer to this object.
  Rows<float> scale_columns(const Rows<float>& x) const {
    // The model's own features hold much of the numbers already.
    std::vector<float> weights(numbers.width + numbers.flagged.size(), 0.7F);
    const auto share = [&](Index width) {
      weights.insert(weights.end(), width, std::sqrt(1 / float(std::max<Index>(width, 1))));
    };
    for (const auto& code : categories)
      weights.insert(weights.end(), code.width(), code.get_weight());
    for (const auto& code : dates) share(code.width());
    if (words) share(words->topics());
    return {x.rows(), x.cols(),
            [weights, scaled = scales_.apply(x)](Selection rows, Block<float> out) {
              scaled.read(rows, out);
              for (Index r = 0; r < out.rows; ++r) {
                for (Index c = 0; c < out.cols; ++c) out(r, c) *= weights[c];
              }
            }};
  }

  Index outputs() const {
    if (is_words()) return words->get_term_count();
    return outputs_beside_text() + (words ? words->topics() : 0);
  }

  Names feature_names() const {
    if (is_words()) return words->list_terms();
    auto names = schema.get_titles(ColumnKind::number);
    for (Index c = std::ssize(names); c < numbers.width; ++c) names.push_back(text("column ", c));
    for (const Index c : numbers.flagged) names.push_back(names[c] + " is missing");
    auto titles = schema.get_titles(ColumnKind::category);
    for (std::size_t c = 0; c < titles.size(); ++c) categories[c].name_features(titles[c], names);
    titles = schema.get_titles(ColumnKind::date);
    for (Index c = 0; c < std::ssize(titles); ++c) dates[c].name_features(titles, c, names);
    for (Index t = 0; words && t < words->topics(); ++t) names.push_back(text("topic ", t));
    return names;
  }

  [[gnu::cold]] std::string summary() const {
    constexpr Index max_listed = 30;
    std::string lines;
    const auto add_line = [&](const std::string& title, const std::string& how) {
      if (!title.empty()) lines += text(lines.empty() ? "" : "\n", excerpt(title), ": ", how);
    };
    const bool lists_numbers = !image && !schema.columns.empty() && numbers.width <= max_listed;
    if (image) lines = text("images of ", *image);
    if (!image && !lists_numbers && numbers.width > 0)
      lines = counted(numbers.width, "column") + " of numbers";
    if (words && schema.count_columns(ColumnKind::text) == 0) lines = text_summary();
    auto category = categories.begin();
    auto date = dates.begin();
    for (const auto& column : schema.columns) {
      const auto title = column.get_title();
      if (column.kind == ColumnKind::number && lists_numbers) add_line(title, "numbers");
      if (column.kind == ColumnKind::category) add_line(title, category++->summary());
      if (column.kind == ColumnKind::date)
        add_line(title, date++->summary() + format_date_settings(column.date_format));
      if (column.kind == ColumnKind::text) add_line(title, text_summary());
      if (column.kind == ColumnKind::id)
        add_line(title, "left out, since its values look like ids");
      if (column.kind == ColumnKind::empty) add_line(title, "left out, since it is empty");
    }
    add_line(schema.id, "the rows' ids");
    add_line(schema.label, "the classes");
    for (const auto& name : schema.ignored) add_line(name, "left out, as asked");
    return lines;
  }

  [[gnu::cold]] void describe(Fields& fields) {
    bool plain = is_plain() && !embedded_topic_count;
    fields.learned("plain", plain);
    fields.learned("exact", exact);
    if (fields.loads()) parses_markup = false;
    if (fields.has("parses_markup", true)) fields.learned("parses_markup", parses_markup);
    describe_schema(fields);
    describe_optional(fields, "image", image);
    describe_optional(fields, "words", words);
    fields.part("numbers", numbers);
    if (fields.loads()) categories.resize(schema.count_columns(ColumnKind::category));
    if (fields.loads()) dates.resize(schema.count_columns(ColumnKind::date));
    for (std::size_t c = 0; c < categories.size(); ++c)
      fields.part(text("categories.", c), categories[c]);
    for (Index c = 0; c < std::ssize(dates); ++c) {
      fields.part(text("dates.", c), dates[c]);
      check_loaded(dates[c].get_reference() < c, "each date to refer to an earlier date column");
    }
    if (is_mixed()) fields.group("scales", [&] { scales_.describe_all(fields); });
    check_loaded(!is_mixed() || scales_.inputs() == outputs(), "one scale per output feature");
    check_loaded(
        schema.columns.empty() || schema.count_columns(ColumnKind::number) == numbers.width,
        "the schema's numeric column count to equal the saved width");
  }

 private:
  static constexpr Index max_dense_one_hot_width = 128;

  Index outputs_beside_text() const {
    Index count = numbers.width + std::ssize(numbers.flagged);
    for (const auto& code : categories) count += code.width();
    for (const auto& code : dates) count += code.width();
    return count;
  }

  Rows<float> coded(RawRows& raw, const Rows<float>* counts) const {
    note_missing_values(raw);
    if (is_words()) return *counts;
    auto filled = numbers.filled(raw);
    if (is_plain()) return filled;
    std::vector<ColumnPart<float>> parts;
    Index one_hot_width = 0;
    for (const auto& code : categories) one_hot_width += code.width();
    // Wide one-hot columns stay lazy. The other parts are then copied, since they refer to `raw`.
    const bool is_lazy = one_hot_width > max_dense_one_hot_width;
    const auto add = [&](const Rows<float>& part) {
      if (part.cols() == 0) return;
      parts.push_back(weighted_columns(is_lazy ? Rows<float>(materialize(part)) : part));
    };
    // Subtracting the medians preserves small differences between large values in `float`.
    add(exact && !numbers.medians.empty() ? filled.less(numbers.medians) : filled);
    add(numbers.flags(raw));
    const auto titles = schema.get_titles(ColumnKind::category);
    for (std::size_t c = 0; c < categories.size(); ++c) {
      const auto part = categories[c].rows(raw.categories[c], titles[c], raw.notes);
      if (part.cols() > 0) parts.push_back(weighted_columns(part));
    }
    for (Index c = 0; c < std::ssize(dates); ++c) add(dates[c].rows(raw.dates, c));
    if (words && words->topics() > 0) add(words->topics_of(*counts));
    if (is_lazy) return join_columns(raw.rows, std::move(parts), 0);
    check_fits_memory(raw.rows, outputs(), "leave some columns out with the option `ignore`");
    return Rows<float>(materialize(join_columns(raw.rows, std::move(parts), 0)));
  }

  static void note_missing_values(RawRows& raw) {
    Index missing_count =
        std::accumulate(raw.missing_counts.begin(), raw.missing_counts.end(), Index{0});
    for (const auto& column : raw.categories) missing_count += column.count_missing();
    for (const auto& column : raw.dates) {
      missing_count +=
          std::count_if(column.begin(), column.end(), [](double at) { return std::isnan(at); });
    }
    if (missing_count > 0) raw.notes.push_back("filled " + counted(missing_count, "missing value"));
  }

  std::string text_summary() const {
    const Index ngram_count = words->ngrams.get_width();
    return text("text, counted against ", counted(std::ssize(words->vocabulary), "word"),
                ngram_count == 0 ? "" : " and " + counted(ngram_count, "n-gram"),
                words->topics() == 0 ? "" : ", reduced to " + counted(words->topics(), "topic"));
  }

  static std::string format_date_settings(DateFormat format) {
    std::string settings;
    if (format.order == DateOrder::day_first) settings = "; days come first";
    if (format.order == DateOrder::month_first) settings = "; months come first";
    if (format.min_year == 0) return settings;
    return text(settings, "; two-digit years are ", format.min_year, " to ", format.min_year + 99);
  }

  template <class Part>
  static void describe_optional(Fields& fields, const std::string& name,
                                std::optional<Part>& part) {
    bool is_present = part.has_value();
    fields.learned("has_" + name, is_present);
    if (is_present) fields.part(name, part ? *part : part.emplace());
  }

  void describe_schema(Fields& fields) {
    Names names;
    std::vector<Index> kinds;
    std::vector<Index> orders;
    std::vector<Index> indices;
    std::vector<Index> min_years;
    for (const auto& column : schema.columns) {
      names.push_back(column.name);
      kinds.push_back(Index(column.kind));
      orders.push_back(Index(column.date_format.order));
      indices.push_back(column.index);
      min_years.push_back(column.date_format.min_year);
    }
    describe_words(fields, "names", names);
    describe_list(fields, "kinds", kinds);
    describe_list(fields, "orders", orders);
    describe_list(fields, "places", indices);
    if (fields.has("min_years_count", true)) {
      describe_list(fields, "min_years", min_years);
      describe_words(fields, "missing_values", schema.missing_values);
    } else {
      // Models without these fields were learned with these fixed rules.
      min_years.assign(names.size(), posix_min_year);
      schema.missing_values = {"Na", "Nan"};
    }
    describe_words(fields, "ignored", schema.ignored);
    fields.learned("label", schema.label);
    fields.learned("id", schema.id);
    check_loaded(kinds.size() == names.size() && orders.size() == names.size() &&
                     indices.size() == names.size() && min_years.size() == names.size(),
                 "schema lists of equal length");
    for (std::size_t c = 0; c < names.size() && fields.loads(); ++c) {
      check_loaded(kinds[c] >= 0 && kinds[c] <= Index(ColumnKind::empty) && orders[c] >= 0 &&
                       orders[c] <= Index(DateOrder::month_first) && min_years[c] >= 0 &&
                       min_years[c] < 10'000,
                   "a valid column kind, date order and min_year");
      schema.columns.push_back(
          {names[c], ColumnKind(kinds[c]), {DateOrder(orders[c]), int(min_years[c])}, indices[c]});
    }
  }

  Balance scales_{{.lone_weight = 1, .flag_step = 2}};
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
