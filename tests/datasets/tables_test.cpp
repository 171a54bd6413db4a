// How tables are laid out, matched to each other, and labelled.

#include <random>

#include "datasets/files.hpp"

namespace datasets_test {

namespace {

const std::string shop =
    "name,town,mass,kind\nn1,Zürich,1.5,cat\nn2,New York,,dog\nn3,Zürich,4.5,\n"
    "n4,New York,2.5,cat\n";
const ReadOptions shop_options{.label = "kind", .id = "name"};
const Matrix<float> shop_rows{{1.5, 0, 1}, {2.5, 1, 0}, {4.5, 0, 1}, {2.5, 1, 0}};

std::string replaced(std::string words, const std::string& from, const std::string& to) {
  for (auto at = words.find(from); at != std::string::npos; at = words.find(from, at + to.size())) {
    words.replace(at, from.size(), to);
  }
  return words;
}

}  // namespace

TEST_CASE_FIXTURE(Files, "a table as spreadsheets and Windows save it gives the clean result") {
  const std::u16string wide =
      std::filesystem::path("\ufeff" + replaced(shop, ",", "\t")).u16string();
  for (const std::string& form :
       {shop, "\ufeff" + replaced(shop, "\n", "\r\n"), replaced(shop, "\n", ",\n") + ",,,,\n",
        "sep=;\n" + replaced(replaced(shop, ",", ";"), ".", ","),
        "Our shop,,,\nSaved:,2024-05-01,,\n,,,\n" + shop, replaced(shop, "kind\n", "kind\n,,kg,\n"),
        replaced(shop, "name,town,mass,kind", "Name ,TOWN,Mass,Kind"),
        replaced(shop, ",,", ",#REF!,"),
        std::string(reinterpret_cast<const char*>(wide.data()), 2 * wide.size())}) {
    CAPTURE(form);
    const auto data = fit(form, shop_options);
    CHECK(max_difference_from(data, shop_rows) == 0);
    CHECK(data.ids == Strings{"n1", "n2", "n3", "n4"});
    CHECK(classes_in(data) == Strings{"cat", "dog", "-", "cat"});
  }
  auto options = shop_options;
  options.encoding = "windows-1252";
  fit(replaced(shop, "ü", "\xfc"), options);
  CHECK(coding.feature_names()[2] == "town=Zürich");
  CHECK(is_noted(fit(replaced(shop, "kind\n", "kind\n,,kg,\n")), "a row of units (line 2"));
  CHECK(is_noted(fit("Our shop,,,\n" + shop), "skipped 1 title or comment line"));
}

TEST_CASE_FIXTURE(Files,
                  "no row of a seeded table is lost or moved, with missing values or threads") {
  const detail::ForcedTeams teams(3);
  std::mt19937 random(5);
  const Strings colours{"dark red", "\"green, pale\"", "\"sky\n\"\"blue\"\"\""};
  for (int round = 0; round < 60; ++round) {
    const char delimiter = ",;\t"[round % 3];
    const bool has_header = round % 2 == 0;
    const Index rows = 30 + Index(random() % 20);
    std::string table = has_header ? text("colour", delimiter, "x", delimiter, "y\n") : "";
    Matrix<float> expected = xt::zeros<float>({rows, Index{4}});
    for (Index r = 0; r < rows; ++r) {
      const auto colour = r < 3 ? r : random() % 4;
      expected(r, 0) = float(random() % 99) / 4;
      if (colour < 3) expected(r, 1 + colour) = 1;
      const auto y = random() % 3 == 0 ? "" : text(random() % 9);
      table +=
          text(colour < 3 ? colours[colour] : "", delimiter, expected(r, 0), delimiter, y, '\n');
    }
    CAPTURE(table);
    const auto x = materialize(fit(table, {.ignore = {-1}}).rows);
    CHECK(largest_difference(to_matrix(block_of(x).col_range({0, 4})), expected) == 0);
  }
}

TEST_CASE_FIXTURE(Files,
                  "blanks, commas and stray quotes in prose part no cells and join no rows") {
  CHECK(fit("text\nhello there my friend\nhello you, my dear\nthere you are 2 now\n").rows.rows() ==
        3);
  CHECK(coding.content() == Content::words);
  CHECK(fit("n,text\n1,say \"hi there now\n2,foo bar baz\n3,foo \"x\" baz\n", {.id = "n"}).ids ==
        Strings{"1", "2", "3"});
  CHECK(max_difference_from(fit("a b c\n1 NA x\n4 5 y\n7 8 x\n"),
                            {{1, 8, 1, 0}, {4, 5, 0, 1}, {7, 8, 1, 0}}) == 0);
}

TEST_CASE_FIXTURE(Files, "a later table is matched by name, and may have new and missing values") {
  fit(shop, shop_options);
  const Coding saved = reloaded();
  CHECK(saved.summary() == coding.summary());
  CHECK(saved.class_names() == Strings{"cat", "dog"});
  CHECK(max_difference_from(saved.read(put("mass,Town\n4.5,zürich\n")), {{4.5, 0, 1}}) == 0);
  CHECK(max_difference_from(saved.read(put("town,mass\nZürich,\n")), {{2.5, 0, 1}}) == 0);

  const auto data = saved.read(put("kind,more,town,mass,name\nDOG,1,Paris,3,p\nant,2,,NA,q\n"));
  CHECK(max_difference_from(data, {{3, 0, 0}, {2.5, 0, 0}}) == 0);
  CHECK(data.ids == Strings{"p", "q"});
  CHECK(data.class_names == Strings{"cat", "dog", "ant"});
  CHECK(classes_in(data) == Strings{"dog", "ant"});
  CHECK(is_noted(data, "such as 'Paris', in 1 row"));
  CHECK(is_noted(data, "the extra column 'more'"));

  CHECK_THROWS_CONTAINING(FileError, "t.csv: lacks the column 'mass'",
                          saved.read(put("town,name\nBern,a\n")));
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 2", saved.read(put("town,mass\nBern,much\n")));
  CHECK_THROWS_CONTAINING(FileError, "Coding::load", reading_for(*this / "model"));
  CHECK_THROWS_CONTAINING(NotFitted, "call fit", Coding().read(put(shop)));
}

TEST_CASE_FIXTURE(Files, "plain numbers are read as before, with a coding or without") {
  fit("a,b\n1,2\n3,5\n");
  const auto later = put("b,a\n7,6\n", "later.csv");
  CHECK(max_difference_from(reloaded().read(later), {{6, 7}}) == 0);
  CHECK(read_dense(later, reading_for(*this / "model"))(0, 0) == 6);

  struct Old {
    static std::string name() { return "Old"; }
    void describe_all(Fields& /*fields*/) {}
  };
  save(Old{}, *this / "old", Columns{{"a", "b"}});
  CHECK(max_difference_from(Coding::load(*this / "old").read(later), {{6, 7}}) == 0);
  CHECK_THROWS_CONTAINING(InvalidInput, "NaN", Coding::load(*this / "old").read(put("a,b\n1,?\n")));

  const auto sets = coding.fit({put("1 2:5\n", "a.svm"), put("-1 1:3 4:1\n1 1:2\n", "b.svm")});
  CHECK(max_difference_from(sets[0], {{0, 5, 0, 0}}) == 0);
  CHECK(classes_in(sets[1]) == Strings{"-1", "1"});
  CHECK_THROWS_CONTAINING(FileError, "must match", coding.fit({put(shop), *this / "a.svm"}));
}

TEST_CASE_FIXTURE(Files, "added labels join a table's own, and win") {
  const std::string table = "id,x,y\na,5,ox\nb,6,ox\nc,8,\n";
  auto data = fit(table, {.label = "y", .id = "id"});
  coding.add_labels(data, put("id,y\nb,bee\n", "labels.csv"));
  CHECK(classes_in(data) == Strings{"ox", "bee", "-"});
  data = fit(table, {.ignore = {"y"}, .id = "id"});
  coding.add_labels(data, "");
  CHECK(classes_in(data) == Strings(3, "-"));
}

TEST_CASE_FIXTURE(Files, "ids and classes reach the outputs as text") {
  const auto data = fit("id,x,y\n=1+1,5,\"a,\"\"b\"\"\"\n-7,6,\n", {.label = "y", .id = "id"});
  write_features(*this / "out.csv", data.rows, data);
  CHECK(text_in(*this / "out.csv") == "id,class,f0\n'=1+1,\"a,\"\"b\"\"\",5\n-7,,6\n");
  CHECK(class_table(data) == std::vector<Strings>{{"Class", "Rows", "First ids"},
                                                  {"a,\"b\"", "1", "=1+1"},
                                                  {"(none)", "1", "-7"}});
  auto again = data;
  coding.read_labels(again, *this / "out.csv");
  CHECK(classes_in(again) == classes_in(data));

  const Dataset unnamed{.path = "", .rows = data.rows, .labels = filled_vector(2, 7)};
  CHECK(class_table(unnamed)[1] == Strings{"7", "2", "0, 1"});
}

}  // namespace datasets_test
