#include "io/scratch_directory.hpp"
#include "layerwise/io/arrays/npz.hpp"

namespace binary_test {

using namespace layerwise;
using namespace support;
using namespace std::string_literals;

template <class Number>
void check_type(const std::string& code, Number extreme) {
  const ScratchDirectory directory;
  auto body = bytes_of<Number>({0, 1, 2, 3, 4, extreme});
  const auto last = static_cast<double>(extreme);
  for (const char* order : {"<", ">"}) {
    directory.check_reads(npy_file(order + code, "(2, 3)", body), {{0, 1, 2}, {3, 4, last}});
    directory.check_reads(npy_file(order + code, "(2, 3)", body, true), {{0, 2, 4}, {1, 3, last}});
    for (auto at = body.begin(); at != body.end(); at += sizeof(Number)) {
      std::reverse(at, at + sizeof(Number));
    }
  }
}

TEST_CASE("npy of every number type, byte order and layout") {
  check_type<std::int8_t>("i1", -128);
  check_type<std::uint8_t>("u1", 255);
  check_type<std::int16_t>("i2", -30000);
  check_type<std::uint16_t>("u2", 60000);
  check_type<std::int32_t>("i4", -2000000000);
  check_type<std::uint32_t>("u4", 4000000000);
  check_type<std::int64_t>("i8", -(Index{1} << 60));
  check_type<std::uint64_t>("u8", std::uint64_t{1} << 63U);
  check_type<float>("f4", 0.1F);
  check_type<double>("f8", 1e300);
  const ScratchDirectory directory;
  directory.check_reads(npy_file("|b1", "(1, 2)", "\0\1"s), {{0, 1}});
  directory.check_reads(
      npy_file("<f2", "(1L, 4L)", bytes_of<std::uint16_t>({0x3c00, 0xc100, 1, 0x7bff})),
      {{1, -2.5, 0x1p-24, 65504}});
}

TEST_CASE("npy of long double is read in either processor's format") {
  const ScratchDirectory directory;
  const auto make_file = [](const std::vector<std::uint64_t>& words) {
    return npy_file("<f16", text("(1, ", words.size() / 2, ")"), bytes_of(words));
  };
  // 1, -2.5, 0.1 and 0. The padding of x87's format is not initialised.
  directory.check_reads(make_file({0x8000000000000000, 0x3fff, 0xa000000000000000, 0x7ffc1234c000,
                                   0xcccccccccccccccd, 0x3ffb, 0, 0x55550000}),
                        {{1, -2.5, 0.1, 0}});
  directory.check_reads(make_file({0, 0x3fff000000000000, 0, 0xc000400000000000, 0x999999999999999a,
                                   0x3ffb999999999999, 0, 0}),
                        {{1, -2.5, 0.1, 0}});
  directory.check_reads(make_file({0, 0x3fff000000000000, 0, 0x4000800000000000}), {{1, 3}});
  directory.check_read_throws(make_file({0x8000000000000000, 0x3fff000000003fff}),
                              "astype('float64')");
  directory.check_reads(make_file({0xc000000000000000, 0xffffffffffff4000}), {{3}});
  if constexpr (sizeof(long double) == 16) {
    // The compiler's own format, without the indeterminate padding of x87's.
    const long double extreme = -1.234e300L;
    std::vector<std::uint64_t> words(2);
    std::memcpy(words.data(), &extreme, std::numeric_limits<long double>::digits == 64 ? 10 : 16);
    directory.check_reads(make_file(words), {{-1.234e300}});
  }
}

TEST_CASE("images flatten to rows in either layout") {
  const ScratchDirectory directory;
  const auto body = "\0\1\2\3\4\5\6\7\10\11\12\13"s;
  directory.check_reads(npy_file("|u1", "(2, 2, 3)", body),
                        {{0, 1, 2, 3, 4, 5}, {6, 7, 8, 9, 10, 11}});
  directory.check_reads(npy_file("|u1", "(2, 2, 3)", body, true),
                        {{0, 4, 8, 2, 6, 10}, {1, 5, 9, 3, 7, 11}});
}

TEST_CASE("npy that cannot be used") {
  const ScratchDirectory directory;
  directory.check_read_throws(npy_file("<f4", "(2, 3)", "short"), "data: is truncated");
  directory.check_read_throws(npy_file("<f4", "(1,)", "too long"), "is too long");
  directory.check_read_throws(npy_file("<f4", "(1000000000, 1000000)", ""),
                              "claims 1000000000 x 1000000");
  directory.check_read_throws(npy_file("<f4", "(4294967296, 4294967296)", ""),
                              "than any file can hold");
  directory.check_read_throws(npy_file("<f4", "(1000000000000, 0)", ""), "empty rows");
  directory.check_read_throws(npy_file("<f4", "(-1,)", ""), "shape");
  directory.check_read_throws(npy_file("<c8", "(1,)", "12345678"), "complex");
  directory.check_read_throws(npy_file("|O", "(1,)", ""), "Python objects");
  directory.check_read_throws(npy_file("|S2", "(1,)", "ab"), "allowed: booleans");
  const auto whole = npy_list({1, 2});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(read_matrix(directory.file(whole.substr(0, size), "cut.npy")), FileError);
  }
  CHECK_THROWS_CONTAINING(FileError, "absent.npy: cannot be opened",
                          read_matrix(directory / "absent.npy"));
  CHECK_THROWS_CONTAINING(FileError, "is a directory", read_matrix(directory / ""));
}

TEST_CASE("IDX, plain and gzipped") {
  const ScratchDirectory directory;
  const auto bytes = "\0\0\x0b\3\0\0\0\2\0\0\0\1\0\0\0\2\0\1\1\0\xff\xff\0\4"s;
  const Numbers expected{{1, 256}, {-1, 4}};
  directory.check_reads(bytes, expected);
  CHECK(largest_difference(read_dense(directory.gzipped(bytes)), expected) == 0);
  CHECK(largest_difference(read_dense(directory.gzipped("1,256\n-1,4")), expected) == 0);
  directory.check_read_throws(bytes.substr(0, 20), "is truncated");
  auto zipped = contents_of(directory.gzipped(bytes));
  directory.check_read_throws(zipped.substr(0, zipped.size() - 3), "gzip stream stops early");
  zipped[zipped.size() - 6] ^= 1;
  directory.check_read_throws(zipped, "is damaged");
}

TEST_CASE("a pipe is read to its end") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  REQUIRE(write(ends[1], "5,6\n", 4) == 4);
  close(ends[1]);
  CHECK(largest_difference(read_dense(text("/dev/fd/", ends[0])), Numbers{{5, 6}}) == 0);
  close(ends[0]);
}

TEST_CASE("npz from NumPy") {
  const ScratchDirectory directory;
  const Members two{{"x", npy_file("|u1", "(1, 2)", "\1\2")}, {"y", npy_list({7})}};
  directory.check_reads(zip_file({two[0]}), {{1, 2}});
  directory.check_reads(zip_file(two, false), {{1, 2}}, {.array = "x"});
  directory.check_read_throws(zip_file(two), "holds the arrays 'x, y'");
  directory.check_read_throws(zip_file(two).substr(0, 150), "truncated");
  auto altered = zip_file({two[0]}, false);
  altered[altered.find("}\n\1\2") + 2] = 9;
  directory.check_read_throws(altered, "damaged zip");
}

TEST_CASE("an npz array may have any name, and span the blocks that libarchive is given") {
  const ScratchDirectory directory;
  const Members two{{"donn\303\251es", npy_list(std::vector<std::int32_t>(5000, 7))},
                    {"y", npy_list({3})}};
  for (const bool compress : {false, true}) {
    auto zip = zip_file(two, compress);
    // As Python does, mark the first name as UTF-8, in both of its headers.
    zip[7] |= 8;
    zip[zip.find("PK\1\2") + 9] |= 8;
    CHECK(read_dense(directory.file(zip), {.array = two[0].first})(4999, 0) == 7);
    CHECK(read_labels(directory / "data", {.label = "y", .array = two[0].first})(0) == 3);
    for (const std::size_t block : {64, 1000}) {
      detail::io::NpzCursor cursor(zip, block);
      cursor.next();
      CHECK(cursor.read().bytes == two[0].second);
    }
  }
}

TEST_CASE("npz from SciPy sorts its entries and adds up repeats") {
  const ScratchDirectory directory;
  for (const auto& members : {scipy_members("csr", {0, 3, 4}, {2, 0, 2, 1}, {1, 5, 2, 7}),
                              scipy_members("csc", {0, 1, 2, 4}, {0, 1, 0, 0}, {5, 7, 1, 2}),
                              scipy_members("coo", {1, 0, 0, 0}, {1, 2, 0, 2}, {7, 1, 5, 2})}) {
    directory.check_reads(zip_file(members), {{5, 0, 3}, {0, 7, 0}});
    CHECK(read_matrix(directory / "data").sparse().non_zeros() == 3);
  }
  const auto stored_entries = [&](const std::vector<int>& columns, const std::vector<int>& values) {
    const auto zip = zip_file(scipy_members("csr", {0, 2, 3}, columns, values), false);
    return read_sparse(directory.file(zip)).non_zeros();
  };
  CHECK(stored_entries({1, 2, 0}, {4, 5, 6}) == 3);
  CHECK(stored_entries({1, 1, 1}, {4, 5, 6}) == 2);
  CHECK(stored_entries({1, 2, 0}, {0, 5, 6}) == 2);
  CHECK(stored_entries({1, 2, 0}, {4, 5, 0}) == 2);
  directory.check_read_throws(zip_file(scipy_members("csr", {0, 1, 1}, {3}, {1})),
                              "holds 3; allowed: 0 to 2");
  directory.check_read_throws(zip_file(scipy_members("csr", {0, 1, 0}, {0}, {1})),
                              "non-decreasing offsets from 0");
  directory.check_read_throws(zip_file(scipy_members("coo", {0, 1}, {0}, {1})), "as many");
  directory.check_read_throws(zip_file(scipy_members("dia", {0}, {0}, {1})),
                              "allowed: csr, csc, coo");
}

TEST_CASE("npz from SciPy may hold a COO matrix's indices in one array") {
  const ScratchDirectory directory;
  const auto make_file = [](const std::string& shape, const std::vector<std::int32_t>& coords,
                            bool column_major) {
    auto members = scipy_members("coo", {}, {}, {7, 3, 5});
    std::erase_if(members, [](const auto& m) { return m.first == "row" || m.first == "col"; });
    members.emplace_back("coords", npy_file("<i4", shape, bytes_of(coords), column_major));
    return zip_file(members);
  };
  directory.check_reads(make_file("(2, 3)", {1, 0, 0, 1, 2, 0}, false), {{5, 0, 3}, {0, 7, 0}});
  directory.check_reads(make_file("(2, 3)", {1, 1, 0, 2, 0, 0}, true), {{5, 0, 3}, {0, 7, 0}});
  directory.check_read_throws(make_file("(2, 3)", {2, 0, 0, 1, 2, 0}, false),
                              "holds 2; allowed: 0 to 1");
  directory.check_read_throws(make_file("(3, 2)", {1, 0, 0, 1, 2, 0}, false), "(2, entry count)");
}

TEST_CASE("labels are ids or a 0/1 matrix") {
  const ScratchDirectory directory;
  const auto ids = read_labels(directory.file(npy_list({2, -1, 0})));
  CHECK(ids.dimension() == 1);
  CHECK(ids_of(ids) == std::vector{2, -1, 0});
  const auto matrix = read_labels(directory.file("0 1 \n0 0 \n1 0 \n", "set.label"));
  CHECK(matrix.shape()[1] == 2);
  CHECK(ids_of(matrix) == std::vector{0, 1, 0, 0, 1, 0});
  CHECK_THROWS_CONTAINING(FileError, "row 1, column 0 holds 0.5",
                          read_labels(directory.file("1\n0.5\n")));
  CHECK_THROWS_CONTAINING(FileError, "column 1 holds 2", read_labels(directory.file("1 2\n0 1\n")));
}

TEST_CASE("a mapped matrix reads any rows, and outlives its file's name") {
  const ScratchDirectory directory;
  const std::vector<Index> row_indices{2, 0};
  Buffer<float> scratch;
  const auto bytes =
      map_matrix(directory.file(npy_file("|u1", "(3, 2)", "\1\2\3\4\5\6", true))).as_rows<float>();
  std::filesystem::remove(directory / "data");
  CHECK(largest_difference(to_matrix(bytes.block(Selection(row_indices), scratch)),
                           Numbers{{3, 6}, {1, 4}}) == 0);

  const auto x = normal_matrix(5, 3);
  write_matrix(directory / "x.npy", x);
  const auto rows = as_rows<float>(map_matrix(directory / "x.npy"));
  CHECK_FALSE(rows.is_on_demand());
  CHECK(largest_difference(to_matrix(rows.block(Range{0, 5}, scratch)), x) == 0);
  CHECK_THROWS_CONTAINING(FileError, "unzip it first",
                          map_matrix(directory.gzipped(npy_list({1}))));
  CHECK_THROWS_CONTAINING(FileError, "allowed: .npy and IDX", map_matrix(directory.file("1,2\n")));
}

}  // namespace binary_test
