// The information that categories, text and dates keep as features.

#include <format>
#include <map>
#include <random>
#include <ranges>

#include "datasets/files.hpp"

namespace datasets_test {

/// Returns the non-zero features of `row`, by name.
inline std::map<std::string, float> name_non_zeros(const Coding& coding, const Dataset& data,
                                                   Index row) {
  const auto names = coding.feature_names();
  const auto values = row_in(data, row);
  std::map<std::string, float> result;
  for (Index c = 0; c < std::ssize(names); ++c) {
    if (values(0, c) != 0) result[names[c]] = values(0, c);
  }
  return result;
}

using NamedValues = std::map<std::string, float>;

TEST_CASE_FIXTURE(Files, "each of hundreds of levels has its own feature") {
  std::string table = "x,shop,day\n";
  for (int r = 0; r < 600; ++r) table += text(r % 7 + 1, ",s", r % 300, ",2024-01-01\n");
  const auto data = fit(table);
  const Coding saved = reloaded();
  coding = Coding();  // the rows must outlive it
  CHECK(data.rows.cols() == 302);
  for (const int r : {0, 299, 417}) {
    CHECK(name_non_zeros(saved, data, r) ==
          NamedValues{{"x", r % 7 + 1}, {text("shop=s", r % 300), 1}});
  }
  CHECK(max_difference_from(saved.read(*this / "t.csv"), materialize(data.rows)) == 0);
}

TEST_CASE_FIXTURE(Files, "columns of many levels share 2,048 features") {
  std::string table = "few,many\n";
  for (int r = 0; r < 4200; ++r) table += text('a', r % 100, ",b", r % 2100, '\n');
  CHECK(fit(table, {.category = {"many"}}).rows.cols() == 2048);
  CHECK(coding.summary().contains("2100 categories, of which 1948 are common"));
}

TEST_CASE_FIXTURE(Files, "an emoji is a word, whatever its skin tone, and a flag is one emoji") {
  const auto data = fit("note\nok👍🏽👍 🇳🇴🇸🇪\n❤️ok 👍 🇳🇴\n❤ 🇸🇪!\n", {.text = {"note"}});
  CHECK(name_non_zeros(coding, data, 0) == NamedValues{{"ok", 1}, {"👍", 2}, {"🇳🇴", 1}, {"🇸🇪", 1}});
  CHECK(name_non_zeros(coding, data, 2) == NamedValues{{"❤", 1}, {"🇸🇪", 1}});
}

TEST_CASE_FIXTURE(Files, "short texts get character 4-grams and word bigrams") {
  const detail::ForcedTeams teams(2);
  std::string table = "note\n";
  for (int r = 0; r < 5; ++r) table += "my café\ncafés my\n";
  const auto data = fit(table, {.text = {"note"}});
  const NamedValues shared{{"[<caf]", 0.25}, {"[café]", 0.25}};
  NamedValues expected{{"my", 1}, {"café", 1}, {"^ my", 0.5}, {"my café", 0.5}};
  expected.insert_range(shared);
  CHECK(name_non_zeros(coding, data, 8) == expected);
  CHECK(name_non_zeros(coding, reloaded().read(put("note\nCafétéria\n")), 0) == shared);

  std::string long_text;
  for (int word = 0; word < 70; ++word) long_text += text(" word", word);
  table = "note\n";
  for (int r = 0; r < 5; ++r) table += long_text + '\n';
  CHECK(fit(table, {.text = {"note"}}).rows.cols() == 70);
}

TEST_CASE_FIXTURE(Files,
                  "the topics of short texts tell more classes apart than a text has words") {
  constexpr int class_count = 12;
  constexpr int row_count = 120;
  std::mt19937 generator(1);
  std::string table = "x,note\n";
  for (int r = 0; r < row_count; ++r) {
    table += text(r % 7, ',');
    for (int i = 0; i < 4; ++i) table += text(' ', char('a' + r % class_count), generator() % 3);
    table += '\n';
  }
  const auto x = materialize(fit(table).rows);
  const auto measure_distance = [&](int a, int b) {
    float sum = 0;
    for (Index c = 1; c < block_of(x).cols; ++c) sum += (x(a, c) - x(b, c)) * (x(a, c) - x(b, c));
    return sum;
  };
  // The first row of each class is its only example.
  int error_count = 0;
  for (int r = class_count; r < row_count; ++r) {
    const auto nearest = std::ranges::min(std::views::iota(0, class_count), {}, [&](int example) {
      return measure_distance(r, example);
    });
    error_count += int(nearest != r % class_count);
  }
  CHECK(error_count <= row_count / 20);
  CHECK(coding.get_topic_count() == block_of(x).cols - 1);
  CHECK(max_difference_from(reloaded().read(*this / "t.csv"), x) == 0);
}

TEST_CASE_FIXTURE(Files, "a later date is clamped, and keeps its weekday and its interval") {
  std::string table = "ordered,delivered\n";
  for (int day = 1; day <= 21; ++day) {
    table += std::format("2024-01-{:02},2024-01-{:02}\n", day, day + 1 + day % 2);
  }
  fit(table);
  // 3 June 2024 was a Monday. The medians are 11 and 13 January.
  const auto later = reloaded().read(put("ordered,delivered\n2024-06-03,2024-06-12\n"));
  CHECK(name_non_zeros(coding, later, 0) == NamedValues{{"ordered", 10},
                                                        {"ordered: day of the week", 1},
                                                        {"delivered", 10},
                                                        {"delivered: day of the week", 3},
                                                        {"delivered: days since ordered", 9}});
}

}  // namespace datasets_test
