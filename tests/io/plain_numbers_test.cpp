#include <charconv>

#include "io/scratch_directory.hpp"

namespace plain_numbers_test {

using namespace layerwise;
using namespace support;

// Up to 34 digits, with or without a sign, leading zeros, a mark and a power.
std::string random_number(Random random) {
  std::string number(random.below(4, 0) == 0 ? random.below(14, 1) : 0, '0');
  for (Index i = 0, count = 1 + random.below(21, 2); i < count; ++i) {
    number += char('0' + random.fork(1).below(10, i));
  }
  if (random.below(5, 3) > 0) number.insert(random.below(std::ssize(number) + 1, 4), ".");
  if (random.below(4, 5) == 0)
    number += text(random.below(2, 6) == 0 ? "e-" : "e+", random.below(130, 7));
  return random.below(2, 8) == 0 ? number : '-' + number;
}

TEST_CASE("a table's numbers have the very bits that the standard library gives them") {
  constexpr Index rows = 4000;
  constexpr Index cols = 5;
  std::string bytes = "a,b,c,d,e\n";
  std::vector<double> expected(rows * cols);
  for (Index i = 0; i < rows * cols; ++i) {
    const auto number = random_number(Random(i));
    std::from_chars(number.data(), number.data() + number.size(), expected[i]);
    bytes += number + (i % cols == cols - 1 ? '\n' : ',');
  }
  const auto x = read_dense<double>(ScratchDirectory().file(bytes));
  REQUIRE(x.size() == expected.size());
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  CHECK(std::ranges::equal(x.storage(), expected, {}, bits, bits));
}

TEST_CASE("what only starts as a number is rejected, however far from the file's end") {
  std::string rest;
  for (int r = 0; r < 20; ++r) rest += "1.5,2.5\n";
  const ScratchDirectory directory;
  for (const char* cell :
       {".", "-.", "--1", "1-", "1.2.3", "1e", "1e+", "1e-0x", "e-05", "1:2", "1/2"}) {
    directory.check_read_throws(text(rest, "1.5,", cell, '\n', rest), "line 21, column 2");
  }
  directory.check_read_throws(text(rest, "1.5,1e+39\n", rest), "too large");
}

TEST_CASE("threads find the same rows, even where their shares meet inside a quoted cell") {
  std::string bytes = "x,note,y\n";
  for (int r = 0; r < 40; ++r) {
    bytes += text(r, ",\"", r % 7 == 0 ? "one\n8,\"\"two\"\",9\n8,three,9\n\nfour" : "word", "\",",
                  -r, '\n');
  }
  const ScratchDirectory directory;
  for (int threads = 1; threads <= 8; ++threads) {
    const detail::ForcedTeams team(threads);
    const auto x = read_dense(directory.file(bytes), {.ignore = {"note"}});
    REQUIRE(x.shape(0) == 40);
    for (int r = 0; r < 40; ++r) CHECK((x(r, 0) == float(r) && x(r, 1) == float(-r)));
  }
}

}  // namespace plain_numbers_test
