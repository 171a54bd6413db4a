#include <random>

#include "io/scratch_directory.hpp"

namespace header_test {

using namespace layerwise;
using namespace support;
using Names = std::vector<std::string>;

/// Lines of whole numbers from 0 to 15, each followed by `tail`.
std::string random_lines(int rows, int cols, const std::string& tail = "", unsigned seed = 1) {
  std::mt19937 random(seed);
  std::string lines;
  for (int cell = 1; cell <= rows * cols; ++cell) {
    lines += text(random() % 16, tail, cell % cols == 0 ? "\n" : ",");
  }
  return lines;
}

TEST_CASE("a header of numbers never becomes a row") {
  const ScratchDirectory directory;
  for (const std::string header :
       {"2001,2002,2003,2004,2005,2006,2007,2008,2009", "2019,2020,2021", "1990,2020",
        "400.5,402.25,407.1,411,415.9", "4000,3998,3996,3994", "0,1,2", "1,2,3,4", "10,20,30,40",
        "0,1,2,3,4,5,6,7,8,9", "0,1,2,3,4,5,6,7,8,0", "0.5,1,2,3,5,8,10,12", "7157,672,1956,348",
        R"("3","1","2")"}) {
    for (const char* tail : {"", ".5"}) {
      CAPTURE(header);
      const auto cols = static_cast<int>(std::count(header.begin(), header.end(), ',') + 1);
      const auto path = directory.file(header + '\n' + random_lines(50, cols, tail));
      try {
        const Index rows = read_matrix(path).rows();
        CHECK(rows == 50);
      } catch (const FileError& error) {
        CHECK(std::string(error.what()).ends_with("set the option `header`"));
      }
      CHECK(read_matrix(path, {.header = true}).rows() == 50);
      CHECK(read_matrix(path, {.header = false}).rows() == 51);
    }
  }
  directory.check_read_throws("0,1\n" + random_lines(20, 2, ".5"), "a header or data");
  directory.check_read_throws("0\n" + random_lines(20, 1, ".5"), "a header or data");
  directory.check_read_throws("2019,2020\n1,5\n", "a header or data");
  const auto years = directory.file("2019,2020,2021\n" + random_lines(9, 3));
  CHECK(read_table(years, {.ignore = {2020}}).column_names == Names{"2019", "2021"});
  directory.check_reads("2019,2020\n1,5\n", {{5, 1}}, {.column_names = {"2020", "2019"}});
}

TEST_CASE("an ordinary first row is seldom doubted, and never dropped") {
  const ScratchDirectory directory;
  int doubted = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    try {
      const Data x = read_matrix(directory.file(random_lines(30, 1 + seed % 10, "", seed)));
      CHECK(x.rows() == 30);
    } catch (const FileError&) {
      ++doubted;
    }
  }
  CHECK(doubted <= 3);
  CHECK(read_matrix(directory.file("9999,9999,9999\n" + random_lines(30, 3))).rows() == 31);
}

TEST_CASE("the names of rows are no feature") {
  const ScratchDirectory directory;
  for (const std::string table :
       {"\"a\" \"b\"\n\"1\" 5.5 3\n\"2\" 4 7\n", "\"a\" \"b\"\n\"17\" 5.5 3\n\"4\" 4 7\n",
        "a b\n1 5.5 3\n2 4 7\n", " a b\n0 5.5 3\n1 4 7\n", "a b\nx 5.5 3\ny 4 7\n",
        "\"\" \"a\" \"b\"\n\"1\" 5.5 3\n\"2\" 4 7\n"}) {
    for (const char delimiter : {' ', '\t', ',', ';'}) {
      auto bytes = table;
      std::replace(bytes.begin(), bytes.end(), ' ', delimiter);
      directory.check_reads(bytes, {{5.5, 3}, {4, 7}});
      CHECK(read_table(directory / "data").column_names == Names{"a", "b"});
    }
  }
  directory.check_reads("\"2001\" \"2002\"\n\"1\" 5.5 3\n\"2\" 4 7\n", {{5.5, 3}, {4, 7}});
  directory.check_reads("\"1\" 5.5 3\n\"2\" 4 7\n", {{5.5, 3}, {4, 7}});
  directory.check_reads("\"5,5\",\"0,5\"\n4,7\n", {{5.5, 0.5}, {4, 7}});
  directory.check_reads(",Unnamed: 0,a\n0,7,5.5\n1,9,4\n", {{5.5}, {4}});
  directory.check_reads(",0\n0,5.5\n1,4\n", {{5.5}, {4}});
  const std::string either = "my data\n17 5.5 3\n4 4 7\n";
  directory.check_read_throws(either, "may be a title, or a header");
  directory.check_reads(either, {{5.5, 3}, {4, 7}}, {.header = true});
  directory.check_reads(either, {{17, 5.5, 3}, {4, 4, 7}}, {.header = false});
}

TEST_CASE("a row of missing values is not dropped in silence") {
  const ScratchDirectory directory;
  for (const char* bytes : {"a,b\n1,2\n,\n3,4\n", "a,b\n,\n1,2\n3,4\n", ",\n1,2\n3,4\n",
                            "1\t2\n\t\n3\t4\n", "1 2\n\"\" \"\"\n3 4\n"}) {
    directory.check_read_throws(bytes, "every value of this row is missing");
    directory.check_reads(bytes, {{1, 2}, {3, 4}}, {.skip_empty_rows = true});
  }
  directory.check_read_throws("NA,NA,cat\n1,2,dog\n", "line 1, column 1: a value is missing",
                              {.label = 2});
  directory.check_read_throws("a\n1\n\n3\n", "line 3, column 1: every value");
  directory.check_read_throws("a,b\nNA,NA\n1,2\n", "line 2, column 1: a value is missing");
}

TEST_CASE("-1 and missing cells beside class names are unlabelled") {
  const ScratchDirectory directory;
  for (const std::string none : {"-1", "-1.0", "", "?", "NA"}) {
    for (const char* header : {"", "x,y,kind\n"}) {
      CAPTURE(none);
      const auto table = read_table(directory.file(
          text(header, "1,2,", none, "\n3,1,dog\n5,2,", none, "\n4,4,cat\n7,1,dog\n2,9,", none)));
      CHECK(ids_of(table.labels) == std::vector{-1, 1, -1, 0, 1, -1});
      CHECK(table.class_names == Names{"cat", "dog"});
    }
    CHECK(ids_of(read_labels(directory.file("kind\ndog\n" + none + "\ncat\ndog\n"))) ==
          std::vector{1, -1, 0, 1});
    CHECK(ids_of(read_labels(directory.file("dog\ncat\n" + none + "\ndog\n"))) ==
          std::vector{1, 0, -1, 1});
    CHECK(ids_of(read_labels(directory.file("4\n" + none + "\n2\n"))) == std::vector{4, -1, 2});
  }
  CHECK(ids_of(read_labels(directory.file("\nnot a cat\n\nis a cat\nnot a cat\n"))) ==
        std::vector{-1, 1, -1, 0, 1});
  CHECK(read_table(directory.file("my x,my y,kind\n1,2,\n3,4,\n"), {.label = 2})
            .column_names.size() == 2);
  const auto late = read_table(directory.file("x,kind\n" + random_lines(99, 1, ",-1") + "3,cat\n"));
  CHECK(late.labels(98) == -1);
  CHECK(late.labels(99) == 0);
}

TEST_CASE("dates and ids are not taken for classes") {
  const ScratchDirectory directory;
  for (const char* date :
       {"2024-03-05", "5/3/24", "5 March 2024", "2024-03-05T09:30:00Z", "09:30"}) {
    const auto path = directory.file(text("day,x\n", date, ",1\n", date, ",2\n"));
    CHECK_THROWS_CONTAINING(FileError, "seems to hold dates", read_table(path));
    CHECK(read_table(path, {.label = "day"}).class_names.size() == 1);
    CHECK(read_table(path, {.ignore = {"day"}}).labels.size() == 0);
  }
  std::string ids = "id,x\n";
  for (int row = 0; row < 12; ++row) ids += text("user", row, ",1\n");
  CHECK_THROWS_CONTAINING(FileError, "seems to hold ids", read_labels(directory.file(ids)));
  CHECK(read_table(directory.file("age,x\n18-25,1\n26-40,2\n")).class_names.size() == 2);
}

}  // namespace header_test
