#pragma once

#include <string_view>

#include "layerwise/io/input_file.hpp"
#include "layerwise/io/text/classes.hpp"
#include "layerwise/io/text/tokens.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Whether the first line with several fields starts as "label index:value" does.
[[gnu::cold]] inline bool looks_like_svmlight(const Text& text) {
  auto rest = text.all();
  for (int seen = 0; seen < 1000 && !rest.empty(); ++seen) {
    Tokens tokens(text, take_line(rest), '#');
    const auto label = tokens.take();
    if (!label.empty() && !number_in(label.substr(0, label.find(',')))) return false;
    if (!tokens.more()) continue;
    const auto pair = tokens.take();
    const auto colon = pair.find(':');
    return colon != npos && number_in(pair.substr(colon + 1)) &&
           (pair.starts_with("qid:") || number_in(pair.substr(0, colon)));
  }
  return false;
}

/// Each of `labels` starts a line of `body`. A line that ends in `unlabelled_mark` has none.
[[gnu::cold]] inline void read_svmlight_labels(std::vector<std::string_view>& labels,
                                               std::string_view body, const ReadOptions& options,
                                               Destination& out) {
  std::set<double> values;
  for (auto& label : labels) {
    auto rest = body.substr(label.data() - body.data());
    if (trimmed(take_line(rest)).ends_with(unlabelled_mark)) label = "";
    if (!label.empty()) values.insert(*number_in(label));
  }
  LabelContext context{options.missing_labels};
  // -1 is the usual negative class. It marks unlabelled rows only beside class ids above 1.
  if (!values.empty() && *values.rbegin() <= 1) context.known_classes = {"-1"};
  number_classes(labels, '.', context, out);
  // SVMlight's transductive mode gives unlabelled rows the label 0 (Joachims 1999).
  if (!options.missing_labels && values == std::set{-1.0, 0.0, 1.0}) {
    out.label_error = describe_ambiguous_label("0");
  }
}

inline void read_svmlight(const Text& text, const ReadOptions& options, Destination& out) {
  const Index min_value = options.first_index;
  const Index max_value = options.width().value_or(max_sparse_size) - 1 + min_value;
  const auto parse = [&](Tokens& tokens, Lines& lines) {
    const auto label = tokens.take();
    tokens.number(label, HUGE_VAL);
    for (Index previous = -1; tokens.more();) {
      const auto pair = tokens.take();
      const auto colon = pair.find(':');
      if (colon == npos)
        tokens.throw_file_error({excerpt(pair), " is not of the form index:value"});
      const auto key = pair.substr(0, colon);
      if (key == "qid") continue;
      const Index index = tokens.integer(
          key, "the index", min_value, max_value,
          key == "0" ? "; if this file counts from 0, set the option `first_index` to 0" : "");
      if (index <= previous) {
        tokens.throw_file_error(
            {"index ", index, " follows index ", previous, "; indices must be increasing"});
      }
      previous = index;
      lines.entries.add(std::ssize(lines.labels), index - min_value,
                        tokens.number(pair.substr(colon + 1), out.too_large));
    }
    lines.labels.push_back(label);
  };
  const auto body = text.all();
  Lines lines = parse_lines(text, body, '#', std::ssize(body) / 16, parse);
  if (lines.labels.empty()) throw_file_error({"has no rows"});
  if (out.wants_labels) read_svmlight_labels(lines.labels, body, options, out);
  out.width_is_known = options.width().has_value();
  const Index cols = options.width().value_or(get_index_bound(lines.entries.columns));
  out.take(compress(std::move(lines.entries), std::ssize(lines.labels), cols));
}

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
