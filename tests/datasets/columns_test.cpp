// How each kind of column becomes features.

#include "datasets/files.hpp"

namespace datasets_test {

TEST_CASE_FIXTURE(
    Files, "numbers, truth values and categories are coded, and missing values are imputed") {
  const auto data = fit("size,town,paid\n1,Oslo,yes\n?,oslo ,No\n7,Bern,TRUE\n3,,null\n");
  CHECK(coding.feature_names() == Strings{"size", "town=Bern", "town=Oslo", "paid"});
  CHECK(max_difference_from(data, {{1, 0, 1, 1}, {3, 0, 1, 0}, {7, 1, 0, 1}, {3, 0, 0, 1}}) == 0);
  CHECK(coding.summary() == "'size': numbers\n'town': 2 categories\n'paid': true or false");
  CHECK(coding.content() == Content::table);
  CHECK(is_noted(data, "filled 3 missing values"));
}

TEST_CASE_FIXTURE(Files,
                  "every spelling of a missing value is read, and frequent ones get an indicator") {
  for (const std::string difference :
       {"", "?", "NA", "NaN", "null", "#N/A", "#DIV/0!", "#NAME?", "Err:502"}) {
    CAPTURE(difference);
    const auto data = fit(text("a,b\n", difference, ",1\n2,5\n4,1\n", difference, ",3\n9,1\n"));
    CHECK(max_difference_from(data, {{4, 1, 1}, {2, 5, 0}, {4, 1, 0}, {4, 3, 1}, {9, 1, 0}}) == 0);
    CHECK_THROWS_CONTAINING(FileError, "a value is missing", read_matrix(*this / "t.csv"));
  }
}

TEST_CASE_FIXTURE(Files, "NaN in an array is a missing value, and infinity is rejected") {
  Matrix<float> x{{1, 2}, {NAN, 4}, {5, 6}, {2, 8}};
  write_matrix(*this / "x.npy", x);
  CHECK(max_difference_from(fit_directory("x.npy"), {{1, 2}, {2, 4}, {5, 6}, {2, 8}}) == 0);
  x(1, 0) = INFINITY;
  write_matrix(*this / "x.npy", x);
  CHECK_THROWS_CONTAINING(FileError, "row 1, column 0", fit_directory("x.npy"));
}

TEST_CASE_FIXTURE(Files, "large numbers keep their small differences beside categories") {
  const auto data = fit("t,k\n1000000001,a\n1000000002,b\n1000000004,a\n");
  CHECK(max_difference_from(data, {{-1, 1, 0}, {0, 0, 1}, {2, 1, 0}}) == 0);
  CHECK(max_difference_from(reloaded().read(put("t,k\n1000000007,b\n")), {{5, 0, 1}}) == 0);
}

TEST_CASE_FIXTURE(Files, "ids and rare levels are left out, unless an option keeps them") {
  std::string table = "code,row,order_id,zip,x\n";
  for (int r = 0; r < 600; ++r) {
    table +=
        text("k", r, ',', r * 7 % 600, ',', r * r + 5, ",z", r % 2 == 0 ? 0 : r, ',', r % 3, '\n');
  }
  fit(table);
  CHECK(coding.feature_names() == Strings{"x", "zip=z0"});
  fit(table, {.category = {"x"}, .number = {"row"}});
  CHECK(coding.feature_names() == Strings{"row", "zip=z0", "x=0", "x=1", "x=2"});
}

TEST_CASE_FIXTURE(Files, "dates are read in their usual forms") {
  // The days from the first of each pair to the second, by Python's datetime.
  const std::vector<std::tuple<std::string, std::string, float>> pairs{
      {"2023-12-31", "2024-03-01", 61},
      {"31/12/2023", "01/03/2024", 61},
      {"12/31/23", "3/1/24", 61},
      {"31.12.2023", "1 Mar 2024", 61},
      {"2023-12-14", "13/02/2024", 61},
      {"\"December 31, 2023\"", "2024/03/01", 61},
      {"1969-12-31T18:00:00Z", "1970-01-01 05:30:00+05:30", 0.25},
      {"2024-01-01 11:00 PM", "2024-01-02T05:00:00.000", 0.25},
      {"06:00", "18:00:00", 0.5}};
  for (const auto& [first, second, days] : pairs) {
    const auto table = text("x,when\n1,", first, "\n2,", second, '\n');
    CAPTURE(table);
    const auto x = materialize(fit(table).rows);
    CHECK(x(1, 1) - x(0, 1) == days);
  }
  const auto data = fit("when\n2020-01-01 06:00\n2022-07-04 12:00\n2024-12-31 18:00\n");
  CHECK(max_difference_from(
            data, {{-915.25, 0.25, 3, 1}, {0, 0.5, 1, 185}, {911.25, 0.75, 2, 366}}) == 0);
}

TEST_CASE_FIXTURE(Files, "the order of days and months is shown, given or remembered") {
  const std::string open = "x,day\n1,01/01/2024\n2,01/02/2024\n";
  CHECK_THROWS_CONTAINING(FileError, "line 3, column 2: '01/02/2024' leaves open", fit(open));
  CHECK(row_in(fit(open, {.day_first = true}), 0)(0, 1) == -31);
  CHECK(row_in(fit(open, {.day_first = false}), 0)(0, 1) == -1);
  CHECK(row_in(fit(open + "3,13/02/2024\n"), 0)(0, 1) == -31);
  CHECK(row_in(reloaded().read(put("x,day\n5,10/02/2024\n")), 0)(0, 1) == 9);
  CHECK_THROWS_CONTAINING(FileError, "line 5, column 2",
                          fit(open + "3,13/02/2024\n4,02/14/2024\n"));
  CHECK_THROWS_CONTAINING(FileError, "'2023-02-29' is not a date",
                          fit("x,day\n1,2023-02-27\n2,2023-02-28\n3,2023-02-29\n"));
}

TEST_CASE_FIXTURE(Files, "text is counted as Unicode words without case") {
  const auto data =
      fit("note\n\"Straße, STRASSE: don't\"\ncafe\u0301 ДОМ 我们喜欢音乐\n"
          "don\u2019t CAFÉ strasse дом alone 音乐\n",
          {.text = {"note"}});
  CHECK(coding.feature_names() == Strings{"café", "don", "strasse", "t", "дом", "音乐"});
  CHECK(data.rows.is_sparse());
  CHECK(max_difference_from(data, {{0, 1, 2, 1, 0, 0}, {1, 0, 0, 0, 1, 1}, {1, 1, 1, 1, 1, 1}}) ==
        0);
  CHECK(max_difference_from(reloaded().read(put("note\nnew Café\n")), {{1, 0, 0, 0, 0, 0}}) == 0);
}

TEST_CASE_FIXTURE(Files, "a table's scaled columns can follow a model's features") {
  const auto data = fit("x,k\n1000,a\n2000,b\n3000,a\n4000,b\n");
  const auto both = materialize(
      reloaded().with_columns(Rows<float>(Matrix<float>{{7}, {8}, {9}, {10}}), data.rows));
  REQUIRE(both.shape()[1] == 4);
  CHECK(both(3, 0) == 10);
  CHECK(both(3, 1) - both(0, 1) == doctest::Approx(1.9).epsilon(0.1));
  CHECK(both(0, 2) - both(1, 2) == doctest::Approx(2));
  const auto plain = fit("x,y\n1,5\n3,2\n");
  CHECK(coding.with_columns(Rows<float>(Matrix<float>{{7}, {8}}), plain.rows).cols() == 1);
}

TEST_CASE_FIXTURE(Files, "a bad cell is named by its file, line and column") {
  CHECK_THROWS_CONTAINING(FileError, "t.csv: line 3, column 2: 'heavy' is not a number",
                          fit("k,x\na,1\nb,heavy\na,3\nb,4\n"));
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 2: 'heavy'",
                          fit("k,x\nc,heavy\nb,1\na,3\nb,4\n"));
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 1: 'heavy'",
                          fit("x,y\nheavy,\n2,1\n3,4\n5,5\n"));
  CHECK_THROWS_CONTAINING(FileError, "without units", fit("k,x\na,$1.50\nb,$2.25\na,$9.00\n"));
  CHECK_THROWS_CONTAINING(FileError, "line 3, column 3: the row has 2 values",
                          fit("k,j,x\na,c,1\nb,d\nb,d,2\n"));
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 1: this is not UTF-8",
                          fit("k,x\nZ\xfcrich,1\nBern,2\n"));
  CHECK_THROWS_CONTAINING(FileError, "has no column named 'kind'",
                          fit("k,x\na,1\n", {.label = "kind"}));
  CHECK_THROWS_CONTAINING(FileError, "has no column to learn from", fit("k\na1\na2\na3\na4\na5\n"));
}

}  // namespace datasets_test
