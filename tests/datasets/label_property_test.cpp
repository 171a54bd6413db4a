#include "label_rounds.hpp"

namespace datasets_test {
namespace {

// A person who labels a table over several rounds, and mistreats both files as people do. The
// column x tells the rows apart, so `typed` is by its value.
struct SimulatedUser : Rounds {
  std::map<std::string, std::string> typed;
  Sheet table;
  Index rejection_count = 0;

  explicit SimulatedUser(Index seed) : random_(seed), has_ids_(seed % 2 == 0) {
    table.lines = {has_ids_ ? Strings{"x", "town", "id"} : Strings{"x", "town"}};
    for (int i = 0; i < 24; ++i) insert_row();
    start(table.format());
  }

  void play_round() {
    std::vector<Index> asked;
    for (Index row = 0; row < table.row_count(); ++row) {
      if ((*data.labels)(row) < 0 && draw(5) == 0) asked.push_back(row);
    }
    Sheet output = write_output(asked);
    auto expected = typed;
    const auto is_edited = type_answers(output, expected);
    resave(output, is_edited);
    if (draw(2) == 0) table.shuffle_rows(random_.fork(++position_));
    if (draw(3) == 0) insert_row();
    put(table.format());
    Strings files{output.format(draw(4) == 0 ? ';' : ',')};
    if (draw(4) == 0) files.push_back(files[0]);
    try {
      run_round(files);
      typed = expected;
    } catch (const FileError&) {
      ++rejection_count;
      run_round({});
    }
  }

  std::map<std::string, std::string> list_held_labels() {
    std::map<std::string, std::string> held;
    const auto classes = classes_in(data);
    for (Index row = 0; row < table.row_count(); ++row) {
      if (classes[row] != "-") held[table.at(row, "x")] = classes[row];
    }
    return held;
  }

 private:
  Index draw(Index bound) { return random_.below(bound, ++position_); }

  void insert_row() {
    const Index number = table.row_count();
    Strings cells{text(number, ".25"), number % 3 == 0 ? "Oslo" : "Bern"};
    if (has_ids_) cells.push_back(text("00", 7 * number + 100));
    table.lines.insert(table.lines.begin() + 1 + draw(number + 1), cells);
  }

  std::vector<bool> type_answers(Sheet& output, std::map<std::string, std::string>& expected) {
    const Strings names{"cat", "dog", "+ve", "01", "NA", "-1"};
    std::vector<bool> is_edited(output.row_count());
    for (Index row = 0; row < output.row_count(); ++row) {
      if (draw(output.at(row, "ask").empty() ? 12 : 2) != 0) continue;
      const auto& x = table.at(row, "x");
      const auto& name = names[draw(std::ssize(names))];
      const Index action = draw(4);
      const bool is_shown = text_cell(name) == output.at(row, "class");
      if (action == 0 && !is_shown) {
        expected[x] = output.at(row, "class") = name;
      } else if (action == 1) {
        output.at(row, "label").clear();
        expected.erase(x);
      } else {
        expected[x] = output.at(row, "label") = name;
      }
      is_edited[row] = true;
    }
    return is_edited;
  }

  void resave(Sheet& output, const std::vector<bool>& is_edited) {
    const bool rounds_numbers = draw(2) == 0;
    const bool knows_01 = std::ranges::contains(coding.class_names(), "01");
    for (Index row = 0; row < output.row_count() && rounds_numbers; ++row) {
      auto& confidence = output.at(row, "confidence");
      if (!confidence.empty())
        confidence = text(std::fixed, std::setprecision(2), std::stod(confidence));
      output.at(row, "id") = text(std::stoi(output.at(row, "id")), ".00");
      for (const auto* column : {"class", "label"}) {
        if (knows_01 && output.at(row, column) == "01") output.at(row, column) = "1";
      }
    }
    const bool has_typed_na = std::ranges::any_of(
        output.lines, [](const Strings& line) { return std::ranges::contains(line, "NA"); });
    if (draw(3) == 0 && !has_typed_na) {
      for (auto& line : output.lines) std::ranges::replace(line, "", "NA");
    }
    for (Index row = draw(3) == 0 ? output.row_count() - 1 : 0; row > 0; --row) {
      if (!is_edited[row]) output.lines.erase(output.lines.begin() + row + 1);
    }
    if (draw(2) == 0) output.shuffle_rows(random_.fork(++position_));
    if (draw(4) == 0) output.remove_column(draw(2) == 0 ? "id" : "confidence");
  }

  Random random_;
  Index position_ = 0;
  bool has_ids_;
};

}  // namespace

TEST_CASE("over random rounds, edits and reorderings, the labels held are the labels typed") {
  constexpr Index seed_count = 40;
  constexpr Index round_count = 5;
  Index rejection_count = 0;
  std::size_t label_count = 0;
  for (Index seed = 0; seed < seed_count; ++seed) {
    SimulatedUser user(seed);
    for (Index round = 0; round < round_count; ++round) {
      CAPTURE(seed);
      CAPTURE(round);
      user.play_round();
      REQUIRE(user.list_held_labels() == user.typed);
    }
    rejection_count += user.rejection_count;
    label_count += user.typed.size();
  }
  CHECK(rejection_count < seed_count * round_count / 8);
  CHECK(label_count > 5 * seed_count);
}

}  // namespace datasets_test
