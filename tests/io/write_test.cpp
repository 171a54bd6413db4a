#include <sys/resource.h>

#include <csignal>
#include <random>

#include "io/scratch_directory.hpp"
#include "layerwise/layers/scaling/standardize.hpp"

namespace write_test {

using namespace layerwise;
using namespace support;
namespace fs = std::filesystem;

/// Half zeros, and half finite numbers of any bits.
template <Real T>
Matrix<T> awkward_matrix(Index rows, Index cols, std::mt19937_64& random) {
  auto x = empty_matrix<T>(rows, cols);
  for (T& value : x.storage()) {
    const auto bits = random();
    std::memcpy(&value, &bits, sizeof value);
    if (!std::isfinite(value) || random() % 2 == 0) value = 0;
  }
  return x;
}

TEST_CASE_TEMPLATE("what is written reads back to the same bits", T, float, double) {
  const ScratchDirectory directory;
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    // The first is large enough for threads.
    const auto rows = static_cast<Index>(trial == 0 ? 2001 : 1 + random() % 9);
    const auto cols = static_cast<Index>(trial == 0 ? 40 : 1 + random() % 9);
    const auto x = awkward_matrix<T>(rows, cols, random);
    for (const char* name : {"x.npy", "x.CSV", "x.tsv", "x.prepro", "x.svm"}) {
      CAPTURE(trial);
      CAPTURE(std::string(name));
      trial % 2 == 0 ? write_matrix(directory / name, x)
                     : write_matrix(directory / name, to_sparse(x));
      CHECK(largest_difference(read_dense<T>(directory / name), x) == 0);
    }
  }
}

TEST_CASE("written files are spelled as other programs expect") {
  const ScratchDirectory directory;
  const Matrix<float> x{{0.1F, 0, 0}, {0, -2, 3}};
  write_matrix(directory / "x.csv", x);
  CHECK(contents_of(directory / "x.csv") == "0.1,0,0\n0,-2,3\n");
  write_svmlight(directory / "x.txt", x, std::vector{4, 2});
  CHECK(contents_of(directory / "x.txt") == "4 1:0.1 3:0\n2 2:-2 3:3\n");
  write_matrix(directory / "x.prepro", Matrix<int>{{16777217, 2}});
  CHECK(contents_of(directory / "x.prepro") == "16777217 2\n");
  write_matrix(directory / "x.npy", x);
  const auto npy = contents_of(directory / "x.npy");
  CHECK(npy.find("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }") == 10);
  CHECK(npy.substr(127) == "\n" + bytes_of<float>({0.1F, 0, 0, 0, -2, 3}));
  CHECK_THROWS_CONTAINING(FileError, "allowed: .npy", write_matrix(directory / "x.csv.gz", x));
  CHECK_THROWS_CONTAINING(InvalidInput, "1 labels for 2 rows",
                          write_svmlight(directory / "y", x, std::vector{4}));
}

TEST_CASE("svmlight labels read back as they were written") {
  const ScratchDirectory directory;
  for (const std::vector<int>& labels : {std::vector{0, 1, -1, 2}, {1, -1, 1, -1}, {0, -1, 1, 1}}) {
    write_svmlight(directory / "x.svm", normal_matrix(4, 2), labels);
    CHECK(ids_of(read_labels(directory / "x.svm")) == labels);
  }
  write_matrix(directory / "x.svm", normal_matrix(2, 2));
  CHECK(ids_of(read_labels(directory / "x.svm")) == std::vector{-1, -1});
  const auto signs = directory.file("-1 1:1\n0 1:1\n+1 1:1\n");
  CHECK_THROWS_CONTAINING(FileError, "'0' may be a class, or mark an unlabelled row",
                          read_labels(signs));
  CHECK(ids_of(read_labels(signs, {.missing_labels = {{"0"}}})) == std::vector{0, -1, 1});
  CHECK(ids_of(read_labels(signs, {.missing_labels = std::vector<std::string>()})) ==
        std::vector{0, 1, 2});
  CHECK_THROWS_CONTAINING(
      InvalidInput, "the label of row 0 is -2",
      write_svmlight(directory / "x.svm", normal_matrix(1, 2), std::vector{-2}));
}

TEST_CASE("an open descriptor is written from where it stands") {
  const ScratchDirectory directory;
  const auto path = directory.file("old ");
  const int log = open(path.c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink(text("/dev/fd/", log), directory / "link");
  write_file(directory / "link", "new");
  close(log);
  CHECK(contents_of(path) == "old new");
}

TEST_CASE("no output may replace another, or an input, under any name") {
  const ScratchDirectory directory;
  const auto input = directory.file("rows");
  fs::create_hard_link(input, directory / "hard");
  fs::create_symlink("data", directory / "soft");
  fs::create_symlink("new", directory / "dangling");
  fs::create_directory_symlink(".", directory / "here");
  for (const char* name : {"hard", "soft", "here/./data"}) {
    CHECK_THROWS_CONTAINING(FileError, "data: is an input",
                            check_outputs({directory / name}, {input}));
  }
  for (const char* name : {"new", "dangling", "here/new"}) {
    CHECK_THROWS_CONTAINING(FileError, "is the same file",
                            check_outputs({directory / "new", directory / name}));
  }
  for (const char* name : {"absent/new", "here", "data/new"}) {
    CHECK_THROWS_CONTAINING(FileError, "cannot be written", check_outputs({directory / name}));
  }
  check_outputs({directory / "new", "", directory / "other", ""}, {input, ""});
  CHECK(std::distance(fs::directory_iterator(directory / ""), {}) == 5);
}

TEST_CASE("a write keeps permissions and follows links") {
  const ScratchDirectory directory;
  const auto path = directory.file("old");
  const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path, mode);
  fs::create_symlink("data", directory / "link");
  write_file(directory / "link", "new");
  CHECK(contents_of(path) == "new");
  CHECK(fs::status(path).permissions() == mode);
  CHECK(fs::is_symlink(directory / "link"));

  fs::create_symlink("later", directory / "dangling");
  write_file(directory / "dangling", "made");
  CHECK(contents_of(directory / "later") == "made");
  fs::create_symlink("loop", directory / "loop");
  CHECK_THROWS_CONTAINING(FileError, "loop: cannot be written", write_file(directory / "loop", ""));
  CHECK_THROWS_CONTAINING(FileError, "No such file", write_file(directory / "absent/file", ""));
}

TEST_CASE("a failed or abandoned write leaves the old file, and nothing else") {
  const ScratchDirectory directory;
  const auto path = directory.file("old", "x.npy");
  AtomicFile(path).write(std::string(1000000, 'x'));

  // A limit on the size of files fails a write half-way, as a full disk does.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto message = message_of<FileError>([&] { write_matrix(path, normal_matrix(100, 10)); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK(message.contains("x.npy: cannot be written"));
  CHECK(contents_of(path) == "old");
  CHECK(std::distance(fs::directory_iterator(directory / ""), {}) == 1);
}

TEST_CASE("lazy features are written in blocks, and an overflow leaves the old file") {
  const ScratchDirectory directory;
  const detail::ForcedTeams team(3);
  auto x = normal_matrix(3000, 7);
  Standardize model;
  model.fit(Matrix<float>(x * 1e-3F));
  const auto expected = model.transform(x);
  for (const char* name : {"z.npy", "z.csv"}) {
    write_matrix(directory / name, model.transform_lazily(x));
    CHECK(read_dense(directory / name) == expected);
  }
  x(2900, 4) = 1e38F;
  CHECK_THROWS_CONTAINING(InvalidInput, "at row 2900, column 4",
                          write_matrix(directory / "z.npy", model.transform_lazily(x)));
  CHECK(read_dense(directory / "z.npy") == expected);
}

}  // namespace write_test
