#include "io/scratch_directory.hpp"

namespace delimited_test {

using namespace layerwise;
using namespace support;
using Names = std::vector<std::string>;

TEST_CASE("a table as people save it gives the clean file's numbers") {
  const ScratchDirectory directory;
  const Numbers clean{{1.5, -2, 30}, {4, 0.25, 6}};
  for (const char* bytes : {"1.5,-2,30\n4,0.25,6",
                            "a,b,c\r\n1.5,-2,3e1\r\n+4,.25,6.\r\n",
                            "a,b,c\r1.5,-2,30\r4,0.25,6\r",
                            "\357\273\2771.5,-2,30\n4,0.25,6\n\x1a",
                            "1,5;-2;30\n4;0,25;6\n",
                            "sep=;\na;b;c\n1.5;-2;30\n4;0.25;6\n",
                            "1,5\t-2\t30\n4\t0,25\t6\n",
                            "1.5|-2|30\n4|0.25|6\n",
                            "  1.5   -2\t30 \n  4 0.25 6\n",
                            "1.5, -2, 30 \n4 , 0.25, 6\n",
                            "\"a,\"\"x\"\"\",\"b\nc\",d\n\"1.5\",\"-2\",30\n4, \"0.25\" ,6\n",
                            "\"1,5\",-2,30\n4,\"0,25\",6\n",
                            "\n1.5,-2,30\n\n  \n4,0.25,6\n,,\n\n",
                            "Results of 2024\n\na,b,c\n1.5,-2,30\n4,0.25,6\n",
                            "Results, as of May\n1.5,-2,30\n4,0.25,6\n",
                            "Results,,\n,,\na,b,c\n1.5,-2,30\n4,0.25,6\n",
                            "The results of 2024\na b c\n1.5 -2 30\n4 0.25 6\n",
                            "# 1, 2, 3\n#a,b,c\n1.5,-2,30\n# a note\n4,0.25,6\n",
                            ",1.5,-2,30,\n,4,0.25,6,\n",
                            ";0;1;2\n0;1,5;-2;30\n1;4;0,25;6\n",
                            ",0,1,2\n0,1.5,-2,30\n1,4,0.25,6\n",
                            "\"\",\"a\",\"b\",\"c\"\n\"x\",1.5,-2,30\n\"y\",4,0.25,6\n",
                            "a,b,c\r\r\n1.5,-2,30\r\r\n4,0.25,6\r\r\n",
                            "1.5,\342\210\2222,30\xc2\xa0\n4,0.25,6\n"}) {
    directory.check_reads(bytes, clean);
  }
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("1.5\t-2\t30\r\n4\t0.25\t6\r\n")) utf16 += {c, 0};
  directory.check_reads(utf16, clean);
}

TEST_CASE("a bad table is rejected with its file, line and column") {
  const ScratchDirectory directory;
  directory.check_read_throws("1,2,3\n4,5\n", "data: line 2, column 3: the row has 2 values");
  directory.check_read_throws("1,2\n\n3,4,5\n", "line 3, column 3: the row has 3 values");
  directory.check_read_throws("a,b,c\n1,2\n3,4\n", "but the header has 3");
  directory.check_read_throws("1\n2,3,4\n5,6,7\n", "line 2, column 2");
  directory.check_read_throws("1,2\r\n3,x\r\n", "line 2, column 2: 'x' is not a number");
  directory.check_read_throws("1,x,3\n4,5,6\n", "line 1: '1,x,3' may be a header or data");
  directory.check_read_throws("a,b\nx,y\n1,2\n", "line 2, column 1: 'x' is not a number");
  directory.check_read_throws("1,,3\n4,5,6\n", "line 1, column 2: a value is missing");
  directory.check_read_throws(",2\n4,5\n", "line 1, column 1: a value is missing");
  directory.check_read_throws("1\t2\t3\n4\t\t6\n", "line 2, column 2: a value is missing");
  directory.check_read_throws("NaN,NA\n4,5\n", "line 1, column 1: a value is missing");
  directory.check_read_throws("1,2\n3,1e39\n", "'1e39' is infinite or too large");
  directory.check_read_throws("1,2\n3,\"4\n", "line 2, column 2: a quote is not closed");
  directory.check_read_throws("1,2\n3,4e", "'4e' is not a number");
  directory.check_read_throws("a,b\n", "has a header but no rows");
  directory.check_read_throws("\n\n", "has no rows");
  directory.check_read_throws("", "is empty");
  CHECK_THROWS_CONTAINING(InvalidOption, "delimiter is ','",
                          read_matrix(directory / "data", {.delimiter = ',', .decimal_mark = ','}));
}

TEST_CASE("an ambiguous table needs an option") {
  const ScratchDirectory directory;
  directory.check_read_throws("1,250\t2\n", "may mark decimals or thousands");
  directory.check_reads("1,250\t2\n", {{1.25, 2}}, {.decimal_mark = ','});
  directory.check_read_throws("size\n1,5\n2,25\n", "set the option `delimiter`");
  directory.check_reads("size\n1,5\n2,25\n", {{1, 5}, {2, 25}}, {.delimiter = ','});
  directory.check_reads("size\n1,5\n2,25\n", {{1.5}, {2.25}}, {.decimal_mark = ','});
  directory.check_read_throws("0,1,2\n0.5,7,8\n", "may be a header or data");
  directory.check_reads("0,1,2\n0.5,7,8\n", {{0.5, 7, 8}}, {.header = true});
  directory.check_reads("0,1,2\n0.5,7,8\n", {{0, 1, 2}, {0.5, 7, 8}}, {.header = false});
  directory.check_reads("1,2,3\n4,5,6\n", {{4, 5, 6}}, {.skip_lines = 1});
  directory.check_reads("1,2,3\n4,5,6\n", {{1, 2, 3}, {4, 5, 6}});
}

TEST_CASE("a column of names becomes the labels") {
  const ScratchDirectory directory;
  const auto path = directory.file("x,kind,y\n1,dog,2\n3,\"a \"\"cat\"\"\",4\n5,dog,6\n");
  const auto table = read_table(path);
  CHECK(largest_difference(table.features.dense(), Numbers{{1, 2}, {3, 4}, {5, 6}}) == 0);
  CHECK(ids_of(table.labels) == std::vector{1, 0, 1});
  CHECK(table.class_names == Names{"a \"cat\"", "dog"});
  CHECK(table.column_names == Names{"x", "y"});
  CHECK(ids_of(read_labels(path)) == std::vector{1, 0, 1});
  CHECK_THROWS_CONTAINING(FileError, "line 2, column 2: 'dog' is not a number", read_matrix(path));
  CHECK(read_matrix(path, {.label = "kind", .ignore = {0}}).cols() == 1);
  CHECK_THROWS_CONTAINING(FileError, "no column named 'z'", read_table(path, {.label = "z"}));
  CHECK_THROWS_CONTAINING(FileError, "no column 3; allowed: -3 to 2",
                          read_table(path, {.label = 3}));

  CHECK(read_table(directory.file("1 2 b\n3 4 a\n")).class_names == Names{"a", "b"});
  CHECK(read_table(directory.file("kind,1,2,3,4,5,6,7,8\nb,5,5,5,5,5,5,5,5\n")).labels.size() == 1);
  CHECK(ids_of(read_labels(directory.file("kind\nb\na\nb\n"))) == std::vector{1, 0, 1});
  CHECK(read_labels(directory.file("x,b\ny,a\nz,b\n"), {.label = 1}).size() == 3);
  CHECK(ids_of(read_labels(directory.file("b\na\nb\n"))) == std::vector{1, 0, 1});
  CHECK(ids_of(read_labels(directory.file("class 2\nclass 1\nclass 2\n"))) == std::vector{1, 0, 1});
}

TEST_CASE("a label column of numbers") {
  const ScratchDirectory directory;
  const auto labels = [&](const char* bytes) {
    return read_table(directory.file(bytes), {.label = -1});
  };
  CHECK(ids_of(labels("9,7\n9,-1\n9,3.0\n").labels) == std::vector{7, -1, 3});
  CHECK(labels("9,7\n9,3\n").class_names.empty());
  CHECK(ids_of(labels("9,1\n9,-1\n").labels) == std::vector{1, 0});
  CHECK(labels("9,10.5\n9,9.5\n").class_names == Names{"9.5", "10.5"});
  CHECK(read_table(directory.file("9,7\n9,3\n")).labels.size() == 0);
}

TEST_CASE("threads report the first fault of a large table") {
  const ScratchDirectory directory;
  std::string bytes;
  for (int line = 1; line <= 30000; ++line) bytes += line % 12000 == 0 ? "1,x\n" : "1,2\n";
  CHECK_THROWS_CONTAINING(FileError, "line 12000, column 2", read_matrix(directory.file(bytes)));
}

}  // namespace delimited_test
