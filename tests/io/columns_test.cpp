#include <numeric>

#include "io/mock_model.hpp"
#include "io/scratch_directory.hpp"

namespace columns_test {

using namespace layerwise;
using namespace support;
using Names = std::vector<std::string>;

template <Real T>
Matrix<T> all_of(const Rows<T>& rows) {
  Buffer<T> scratch;
  return to_matrix(rows.block(Range{0, rows.rows()}, scratch));
}

TEST_CASE("columns are matched by name") {
  const ScratchDirectory directory;
  const auto source = directory.file("a,b,c\n1,2,3\n", "source");
  const auto target = [&](const char* bytes, const ReadOptions& options = {}) {
    return read_matrices({source, directory.file(bytes)}, options)[1].dense();
  };
  const Numbers expected{{4, 9, 6}};
  CHECK(largest_difference(target("c,a,b\n6,4,9\n"), expected) == 0);
  CHECK(largest_difference(target("4,9,6\n"), expected) == 0);
  CHECK(largest_difference(target("c,kind,a,b\n6,x,4,9\n", {.label = "kind"}), expected) == 0);
  CHECK(largest_difference(target("x,y,z\n4,9,6\n", {.by_position = true}), expected) == 0);
  CHECK_THROWS_CONTAINING(FileError, "data: lacks the column 'b'", target("c,a\n6,4\n"));
  CHECK_THROWS_CONTAINING(FileError, "has the extra column 'd'", target("c,a,b,d\n6,4,9,1\n"));
  CHECK(largest_difference(target("C,a,b\n6,4,9\n"), expected) == 0);
  CHECK_THROWS_CONTAINING(FileError, "'c', and has the extra column 'd'", target("a,b,d\n6,4,9\n"));
  CHECK_THROWS_CONTAINING(FileError, "two are named 'a'", target("a,a,b\n6,4,9\n"));
  CHECK_THROWS_CONTAINING(FileError, "no column named 'z'",
                          target("a,b,c\n6,4,9\n", {.ignore = {"z"}}));
}

TEST_CASE("a saved model keeps its columns, in any encoding") {
  const ScratchDirectory directory;
  const Names names{"\xe9ge", "", "a \"b\""};
  save(MockModel::filled(2, 3), directory / "model", {names, ImageShape{3, 1, 1}, true});
  CHECK(load<MockModel>(directory / "model").bias(2) == 0.25F);
  const auto options = reading_for(directory / "model", {.skip_lines = 2});
  CHECK(options.column_names == names);
  CHECK(options.image == ImageShape{3, 1, 1});
  CHECK(options.exact);
  CHECK(options.skip_lines == 2);
  save(MockModel::filled(2, 3), directory / "model");
  CHECK(reading_for(directory / "model").column_names.empty());
}

TEST_CASE("an image array's shape says where its channels are") {
  const ScratchDirectory directory;
  // Two images of 5 x 6 pixels, whose numbers count up once the channels come first.
  std::string first(180, 0);
  std::string last = first;
  std::string fortran = first;
  for (int i = 0; i < 180; ++i) {
    const int n = i / 90;
    const int c = i / 30 % 3;
    first[i] = last[n * 90 + i % 30 * 3 + c] = static_cast<char>(i);
    fortran[n + 2 * (i % 30 / 6) + 10 * (i % 6) + 60 * c] = static_cast<char>(i);
  }
  auto expected = empty_matrix<double>(2, 90);
  std::iota(expected.data(), expected.data() + 180, 0);
  const ImageShape image{3, 5, 6};
  const auto check = [&](const std::string& bytes, const ReadOptions& options) {
    directory.check_reads(bytes, expected, options);
    CHECK(read_table(directory / "data", options).image == image);
    CHECK(largest_difference(all_of(as_rows<float>(map_matrix(directory / "data", options))),
                             expected) == 0);
  };
  for (const auto& bytes :
       {npy_file("|u1", "(2, 3, 5, 6)", first), npy_file("|u1", "(2, 5, 6, 3)", last),
        npy_file("|u1", "(2, 5, 6, 3)", fortran, true)}) {
    check(bytes, {});
    check(bytes, {.image = image});
    check(bytes, {.image = ImageShape{5, 6, 3}});
    directory.check_read_throws(bytes, "holds images of 3x5x6", {.image = ImageShape{3, 6, 5}});
  }
  check(npy_file("|u1", "(2, 30, 3)", last), {.image = image});
  const auto flat = npy_file("|u1", "(2, 90)", last);
  check(flat, {.image = image, .channels_last = true});
  directory.check_read_throws(flat, "come first or last", {.image = ImageShape{5, 6, 3}});
  const auto shaped = directory.file(npy_file("|u1", "(2, 5, 6, 3)", last), "shaped");
  CHECK_THROWS_CONTAINING(FileError, "data: its rows are flat",
                          read_matrices({directory / "data", shaped}));
  CHECK(read_dense(shaped, {.channels_last = false})(0, 1) == 30);
}

TEST_CASE("numbers that float would merge are kept, and no others") {
  const ScratchDirectory directory;
  const auto table = [](auto cell) {
    auto x = empty_matrix<double>(100, 2);
    for (int r = 0; r < 100; ++r) std::tie(x(r, 0), x(r, 1)) = std::pair(r % 7, cell(r));
    return x;
  };
  for (const char* name : {"x.npy", "x.csv"}) {
    const auto read = [&](const Numbers& x) {
      write_matrix(directory / name, x);
      return read_matrix(directory / name, {.header = false});
    };
    for (const Numbers& x : {table([](int r) { return 1e9 + r / 8.0; }),
                             table([](int r) { return r % 10 == 0 ? 0 : -1.7e12 + r; }),
                             table([](int r) { return r == 41 ? 1e9 + 1 : 1e9; }),
                             table([](int r) { return 1 + 1e-9 * r; }), Numbers{{3, 1e9 + 1}}}) {
      const Data data = read(x);
      REQUIRE(data.exact());
      CHECK(largest_difference(*data.exact(), x) == 0);
      write_matrix(directory / "again.npy", data);
      CHECK(largest_difference(read_dense<double>(directory / "again.npy"), x) == 0);
    }
    CHECK_FALSE(read(table([](int r) { return 1e9 * std::sin(r); })).exact());
    CHECK_FALSE(read(table([](int r) { return r % 2 == 0 ? 0.3 : 0.1 + 0.2; })).exact());
    CHECK_FALSE(read(table([](int r) { return 1e6 + r; })).exact());
  }
  const auto sets = read_matrices({directory.file("t,x\n1000000001,1\n1000000002,2\n", "source"),
                                   directory.file("x,t\n5,1000000003\n")});
  CHECK(largest_difference(*sets[1].exact(), Numbers{{1000000003, 5}}) == 0);
  write_matrix(directory / "x.npy", Numbers{{1e9 + 1}});
  CHECK(all_of(as_rows<float>(map_matrix(directory / "x.npy")).less({1e9}))(0, 0) == 1);
}

TEST_CASE("64-bit integers keep the digits that double lacks") {
  const ScratchDirectory directory;
  constexpr Index start = Index{1} << 60;
  const auto body = bytes_of<Index>({start + 1, start + 2, start + 3, start + 4});
  for (const bool by_column : {false, true}) {
    auto bytes = npy_file("<i8", "(2, 2)", body, by_column);
    const auto padding = (8 - bytes.size() % 8) % 8;  // NumPy aligns its numbers
    bytes.insert(bytes.size() - body.size() - 1, padding, ' ');
    bytes[8] = static_cast<char>(bytes[8] + padding);
    const auto rows = read_sets({directory.file(bytes, "x.npy")}).rows[0];
    const auto expected = by_column ? Numbers{{1, 3}, {2, 4}} : Numbers{{1, 2}, {3, 4}};
    CHECK(largest_difference(all_of(rows.less({0x1p60, 0x1p60})), expected) == 0);
  }
}

TEST_CASE("rows too wide for any layer are rejected by the limit") {
  const ScratchDirectory directory;
  CHECK_THROWS_CONTAINING(FileError, "data: has 2000000000 columns; allowed: at most 134217728",
                          read_sets({directory.file("1 1:1 2000000000:2\n")}));
}

TEST_CASE("labels in a file of their own take the options only if they need them") {
  const ScratchDirectory directory;
  const auto features = directory.file("1\n2\n", "features");
  const auto labels = [&](const char* bytes, const ReadOptions& options) {
    return ids_of(read_labels_for(features, 2, directory.file(bytes), options));
  };
  CHECK(labels("4\n5\n", {.label = "kind", .header = true}) == std::vector{4, 5});
  CHECK(labels("0\n4\n5\n", {.header = true}) == std::vector{4, 5});
  CHECK(labels("id,kind\nb,4\na,5\n", {.label = "kind"}) == std::vector{4, 5});
  CHECK_THROWS_CONTAINING(FileError, "has 3 labels for the 2 rows", labels("0\n4\n5\n", {}));
}

}  // namespace columns_test
