#include "io/scratch_directory.hpp"

namespace sparse_text_test {

using namespace layerwise;
using namespace support;

TEST_CASE("svmlight") {
  const ScratchDirectory directory;
  const std::string bytes = "# a note\n-1\n+1 qid:4 1:0.5\t3:2 # another\r\n\n-1 2:-1 \n";
  directory.check_reads(bytes, {{0, 0, 0}, {0.5, 0, 2}, {0, -1, 0}});
  const auto table = read_table(directory / "data");
  CHECK(table.features.is_sparse());
  CHECK(ids_of(table.labels) == std::vector{0, 1, 0});
  CHECK(table.class_names == std::vector<std::string>{"-1", "+1"});
  CHECK(ids_of(read_labels(directory.file("7 1:1\n3 1:1\n"))) == std::vector{7, 3});

  directory.check_read_throws("1 1:1\n1 2:1 2:3\n", "line 2, column 3: index 2 follows index 2");
  directory.check_read_throws("1 1:1\n1 2:1 3\n", "'3' is not of the form index:value");
  directory.check_read_throws("1 1:1\n1 2:\n", "line 2, column 2: a value is missing");
  directory.check_read_throws("1,2 1:1\n", "'1,2' is not a number");
  directory.check_read_throws("1 99999999999999999999:1\n", "the index is");
}

TEST_CASE("an svmlight index means one column in every file") {
  const ScratchDirectory directory;
  directory.check_read_throws("1 0:5 2:6\n", "set the option `first_index` to 0");
  directory.check_reads("1 0:5 2:6\n", {{5, 0, 6}}, {.first_index = 0});
  directory.check_reads("1 2:6\n", {{0, 0, 6}}, {.first_index = 0});
  directory.check_reads("1 2:6\n", {{0, 6, 0}}, {.columns = 3});
  directory.check_read_throws("1 4:6\n", "the index is '4'; allowed: 1 to 3", {.columns = 3});

  const auto narrow = directory.file("1 2:6\n", "narrow");
  const auto wide = directory.file("1 4:1\n", "wide");
  CHECK(largest_difference(to_dense(read_matrices({narrow, wide})[0].sparse()),
                           Numbers{{0, 6, 0, 0}}) == 0);
  const auto dense = directory.file("5,6,7\n", "dense");
  CHECK(read_matrices({dense, narrow})[1].cols() == 3);
  CHECK_THROWS_CONTAINING(FileError, "dense: has 3 columns, but", read_matrices({dense, wide}));
}

TEST_CASE("Matrix Market") {
  const ScratchDirectory directory;
  const std::string sparse = "%%MatrixMarket matrix coordinate ";
  const std::string dense = "%%MatrixMarket MATRIX Array ";
  directory.check_reads(sparse + "real general\n% note\n\n2 3 3\n2 1 1.5\n1 3 2\n2 1 1\n",
                        {{0, 0, 2}, {2.5, 0, 0}});
  directory.check_reads(sparse + "pattern symmetric\n2 2 2\n1 1\n2 1", {{1, 1}, {1, 0}});
  directory.check_reads(sparse + "integer skew-symmetric\n2 2 1\n2 1 4\n", {{0, -4}, {4, 0}});
  directory.check_reads(dense + "real general\r\n2 2\r\n1\r\n2\r\n3\r\n4\r\n", {{1, 3}, {2, 4}});
  directory.check_reads(dense + "real symmetric\n2 2\n1\n2\n3\n", {{1, 2}, {2, 3}});
  directory.check_reads(dense + "real skew-symmetric\n2 2\n5\n", {{0, -5}, {5, 0}});

  directory.check_read_throws(sparse + "complex general\n1 1 1\n1 1 1 0\n", "says 'complex'");
  directory.check_read_throws(sparse + "real general\n2 2 1\n3 1 1\n",
                              "line 3, column 1: the row is '3'");
  directory.check_read_throws(sparse + "real general\n2 2 2\n1 1 1.000\n", "ends after 1 entries");
  directory.check_read_throws(sparse + "real general\n2 2 9000000000\n",
                              "claims 9000000000 entries");
  directory.check_read_throws(sparse + "real general\n2000000000 2 0\n", "claims 2000000000 rows");
  directory.check_read_throws(dense + "real general\n90000 90000\n1\n",
                              "claims 8100000000 entries");
  directory.check_read_throws(dense + "real symmetric\n2 1\n1\n2\n", "must be square");
  CHECK_THROWS_CONTAINING(
      FileError, "would not fit in memory",
      read_dense(directory.file(sparse + "real general\n100000 2000000000 0\n")));
}

TEST_CASE("the challenge's .param says how to read a .data file") {
  const ScratchDirectory directory;
  const auto path = directory.file("1 2 9 \n3 1 7 \n", "set_devel.data");
  CHECK_THROWS_CONTAINING(FileError, "put set.param beside it", read_matrix(path));
  directory.file("Data type: sparse\r\nNumber of features: 4\r\n", "set.param");
  CHECK(largest_difference(to_dense(read_matrix(path).sparse()),
                           Numbers{{0, 9, 0, 0}, {0, 0, 0, 0}, {7, 0, 0, 0}}) == 0);
  directory.file("Data type: dense\nNumber of features: 3\n", "set.param");
  CHECK(largest_difference(read_matrix(path).dense(), Numbers{{1, 2, 9}, {3, 1, 7}}) == 0);
  directory.file("Data type: dense\nNumber of features: 4\n", "set.param");
  CHECK_THROWS_CONTAINING(FileError, "has 3 columns, but should have 4", read_matrix(path));
  directory.file("Data type: thick\n", "set.param");
  CHECK_THROWS_CONTAINING(FileError, "set.param: line 1", read_matrix(path));
}

}  // namespace sparse_text_test
