#pragma once

#include <set>

#include "layerwise/kernels/stats/hash.hpp"
#include "layerwise/report/labelling/row_content.hpp"
#include "layerwise/report/labelling/script.hpp"
#include "layerwise/report/labelling/style.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

/// Renders a card for each asked or doubted row, and the controls for labelling them. The script
/// is constant and reads its data from the elements, so no input is ever parsed as code.
class LabellingForm {
 public:
  /// The arguments must have passed `check_round`.
  LabellingForm(const Rows<float>& x, const Prediction& prediction,
                const std::vector<Doubt>& doubts, const LabellingView& view)
      : x_(x), prediction_(prediction), view_(view) {
    for (Index i = 0; i < std::ssize(view.asked); ++i) add_asked_row(view.asked[i], i + 1);
    for (const Doubt& doubt : doubts) add_doubted_row(doubt);
  }

  /// Returns no markup if no row is asked or doubted.
  std::string render() const {
    if (shown_rows_.empty()) return "";
    return text("<style>", labelling_style, "</style>\n<section class='labelling'",
                attribute("data-round", text(std::hex, round_hash_.value())),
                attribute("data-case", view_.case_sensitive_labels ? "significant" : "ignored"),
                ">\n<div class='rows'>\n", render_group("The rows to label next", asked_cards_),
                render_group("Labels that look wrong", doubted_cards_), "</div>\n", render_panel(),
                "<script>", labelling_script, "</script>\n</section>\n");
  }

 private:
  static std::string render_group(std::string_view heading, const std::string& cards) {
    if (cards.empty()) return "";
    return text(element("h2", heading), "<div class='cards'>\n", cards, "</div>\n");
  }

  std::string render_class(std::string_view prefix, int id, float confidence) const {
    return text("<small>", prefix, element("bdi", get_name(view_.class_names, id)), '(',
                format_confidence(confidence), ")</small>");
  }

  void add_asked_row(Index row, Index ask_number) {
    const std::string note =
        prediction_.classes.size() == 0
            ? ""
            : render_class("Predicted: ", prediction_.classes(row), prediction_.confidences(row));
    asked_cards_ += render_card(row, text(ask_number), "", note);
  }

  void add_doubted_row(const Doubt& doubt) {
    doubted_cards_ +=
        render_card(doubt.row, "", get_name(view_.class_names, doubt.given),
                    render_class("The other labels suggest: ", doubt.likelier, doubt.chance));
  }

  // A row gets one card, since the labels file may not list it twice.
  std::string render_card(Index row, const std::string& ask_number, const std::string& given_label,
                          const std::string& note) {
    if (!shown_rows_.insert(row).second) return "";
    const std::string id = get_name(view_.ids, row);
    // The id is in base64 because a file's name need not be valid UTF-8.
    const std::string attributes =
        attribute("data-id", base64(id)) + attribute("data-ask", ask_number) +
        attribute("data-label", given_label) +
        (view_.get_checksum ? attribute("data-checksum", view_.get_checksum(row)) : "");
    const std::string content = render_row(x_, row, view_);
    round_hash_.add(attributes);
    round_hash_.add(content);
    return text("<article class='card'", attributes, "><header>",
                ask_number.empty() ? "" : element("b", ask_number), element("bdi", id),
                "</header>\n", content,
                "<footer><input autocomplete='off' autocapitalize='off' spellcheck='false'",
                " dir='auto'", attribute("aria-label", "Class of " + id),
                attribute("value", given_label), '>', note, "</footer></article>\n");
  }

  // The classes in use, by id. Before there are any, all of `class_names`.
  std::set<int> collect_class_ids() const {
    std::set<int> ids(view_.labels.begin(), view_.labels.end());
    ids.insert(prediction_.classes.begin(), prediction_.classes.end());
    ids.erase(-1);
    if (!ids.empty()) return ids;
    for (int id = 0; id < std::ssize(view_.class_names); ++id) ids.insert(id);
    return ids;
  }

  std::string render_panel() const {
    std::string classes;
    for (const int id : collect_class_ids()) {
      classes += text("<option", attribute("value", get_name(view_.class_names, id)), "></option>");
    }
    return text(R"(<aside>
<noscript>Labelling needs JavaScript.</noscript>
<div class='progress'><span role='status'></span><progress></progress></div>
<div class='classes' role='group' aria-label='Classes'></div>
<div class='actions'><button name='skip'>Skip</button><button name='clear'>Clear</button>
<button name='undo'>Undo</button><button name='download'>Download labels</button></div>
<small class='storage' role='alert'></small>
<details class='next'><summary>Next round</summary><code)",
                attribute("data-command", view_.next_command),
                R"(></code><button name='copy'>Copy</button></details>
<details class='help'><summary>Keys and options</summary><dl>
<dt><kbd>1</kbd> to <kbd>9</kbd></dt><dd>Pick a class. To type a digit, start with a space.</dd>
<dt><kbd>Enter</kbd></dt><dd>Accept what you typed, or skip the row.</dd>
<dt><kbd>Tab</kbd></dt><dd>Complete a class name.</dd>
<dt><kbd>Esc</kbd></dt><dd>Discard what you typed.</dd>
<dt><kbd>&uarr;</kbd> <kbd>&darr;</kbd></dt><dd>Go to another row.</dd>
<dt><kbd>Ctrl</kbd> <kbd>Z</kbd></dt><dd>Undo.</dd>
</dl><button name='reset'>Clear all answers</button></details>
<datalist>)",
                classes, "</datalist></aside>\n");
  }

  const Rows<float>& x_;
  const Prediction& prediction_;
  const LabellingView& view_;
  std::set<Index> shown_rows_;
  std::string asked_cards_;
  std::string doubted_cards_;
  Hash round_hash_;  // of the cards, without the predictions; it keys the browser's storage
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
