#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "layerwise/layers/autoencoder.hpp"
#include "selection/findings.hpp"
#include "support.hpp"

namespace journal_test {

using namespace layerwise;
using support::findings;

const auto source = support::clustered_matrix(100, 8);
const auto held_out = support::clustered_matrix(40, 8, 4, 1);

// Two depths of eight trials, of which some fail and some are dropped.
SearchResult search(SearchOptions options, Index widest = 12, const Matrix<float>& rows = source) {
  const Space space = [=](Sampler& draw) {
    if (draw.uniform(0, 1) < 0.2) throw Error("a \"quoted\"\nline, and a stray byte: \xff");
    return DAE<>{{.hidden = draw.integer(2, widest),
                  .training = {.batch = 25, .rate = draw.log_uniform(1e-3, 3e-2)}}};
  };
  options.trials = 8;
  options.snapshots = {1, 2};
  options.pilots = 3;
  return greedy_search(held_out_loss(rows, held_out), {space, space}, options);
}

std::string contents(const std::filesystem::path& path) {
  return text(std::ifstream(path).rdbuf());
}

// The number of trials that had to run.
Index resume(const std::filesystem::path& path, const std::string& expected) {
  Index ran = 0;
  CHECK(findings(search({.journal = path, .on_trial = [&](const Trial&) { ++ran; }})) == expected);
  return ran;
}

TEST_CASE("a search that is killed ends, when started again, with the same trials and winner") {
  const support::Scratch directory;
  const auto expected = findings(search({}));
  CHECK(expected.contains("dropped"));
  CHECK(expected.contains("failed"));
  for (const Index fatal : {2, 8, 12}) {
    const auto path = directory / text(fatal);
    const pid_t child = fork();
    if (child == 0) {
      search({.journal = path, .on_trial = [fatal, ended = Index{0}](const Trial&) mutable {
                if (++ended == fatal) raise(SIGKILL);
              }});
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    REQUIRE(WTERMSIG(status) == SIGKILL);
    CHECK(resume(path, expected) == 16 - fatal);
    CHECK(resume(path, expected) == 0);
  }
}

TEST_CASE("a journal that is cut anywhere loses only its unfinished line") {
  const support::Scratch directory;
  const auto expected = findings(search({.journal = directory / "whole"}));
  const auto whole = contents(directory / "whole");
  const auto first = whole.find('\n');
  for (const auto size : {std::size_t{0}, first / 2, first, first + 1, whole.size() / 2,
                          whole.size() - 2, whole.size() - 1}) {
    std::ofstream(directory / "cut") << whole.substr(0, size);
    const auto lines = std::count(whole.begin(), whole.begin() + Index(size) + 1, '\n');
    CHECK(resume(directory / "cut", expected) == 16 - std::max<Index>(lines - 1, 0));
    CHECK(resume(directory / "cut", expected) == 0);
  }
  std::string edited = "\xef\xbb\xbf";
  for (const char c : whole) edited += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  std::ofstream(directory / "edited") << edited;
  CHECK(resume(directory / "edited", expected) == 0);
}

TEST_CASE("a random search can be given more trials") {
  const support::Scratch directory;
  const Space space = DAE<>{{.hidden = 4, .training = {.epochs = 1, .rate = 0.01}}};
  const auto criterion = held_out_loss(source, held_out);
  random_search(criterion, {space}, {.trials = 3, .journal = directory / "log"});
  Index ran = 0;
  const auto longer =
      random_search(criterion, {space},
                    {.trials = 5, .journal = directory / "log", .on_trial = [&](auto&) { ++ran; }});
  CHECK(ran == 2);
  CHECK(findings(longer) == findings(random_search(criterion, {space}, {.trials = 5})));
}

TEST_CASE("a file that is not this search's journal is rejected, and left as it is") {
  const support::Scratch directory;
  const auto path = directory / "log";
  search({.journal = path});
  const auto before = contents(path);
  CHECK_THROWS_CONTAINING(FileError, "\"seed\" is not 1", search({.seed = 1, .journal = path}));
  CHECK_THROWS_CONTAINING(FileError, "other layers or options", search({.journal = path}, 40));
  CHECK_THROWS_CONTAINING(FileError, "\"data\"", search({.journal = path}, 12, source * 0.5F));
  CHECK(contents(path) == before);

  std::ofstream(path) << "notes with no line break";
  CHECK_THROWS_CONTAINING(FileError, "is not the journal", search({.journal = path}));
  CHECK(contents(path) == "notes with no line break");
  std::ofstream(path) << before << "{}\n";
  CHECK_THROWS_CONTAINING(FileError, "line 18 is not a trial", search({.journal = path}));
  CHECK_THROWS_CONTAINING(FileError, "cannot be opened",
                          search({.journal = directory / "no" / "log"}));

  const auto busy = directory / "busy";
  CHECK_THROWS_CONTAINING(
      FileError, "in use",
      search({.journal = busy, .on_trial = [&](auto&) { search({.journal = busy}); }}));
}

}  // namespace journal_test
