#include "layerwise/io/atomic_file.hpp"

#include <sys/wait.h>

#include <csignal>

#include "io/sample_files.hpp"
#include "layerwise/io/outputs.hpp"
#include "support.hpp"

#ifdef __linux__
// Not <sys/mount.h>, whose macro NCC breaks xtensor-blas.
#include <linux/mount.h>
#include <sched.h>
#include <sys/syscall.h>

namespace atomic_file_test {

using namespace layerwise;
namespace fs = std::filesystem;

enum ExitCode : std::uint8_t { rejected, accepted, wrong_message, setup_failed };

/// Returns the wait status of a child process that exits with the result of `body`.
int run_in_child(const std::function<ExitCode()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

ExitCode try_output(const fs::path& path, std::string_view expected_message) {
  try {
    check_outputs({path});
    return accepted;
  } catch (const FileError& error) {
    return std::string_view(error.what()).contains(expected_message) ? rejected : wrong_message;
  }
}

TEST_CASE("a signal during a write leaves the old file and no temporary file") {
  for (const int signal_number : {SIGINT, SIGTERM, SIGKILL}) {
    const support::Scratch directory;
    write_file(directory / "model", "old");
    const int status = run_in_child([&] {
      std::signal(signal_number, SIG_DFL);
      AtomicFile file(directory / "model");
      file.write(std::string(1'000'000, 'x'));
      std::raise(signal_number);
      return accepted;
    });
    CHECK(WTERMSIG(status) == signal_number);
    CHECK(support::contents_of(directory / "model") == "old");
    CHECK(std::distance(fs::directory_iterator(directory / ""), {}) == 1);
  }
}

TEST_CASE("another user's file in a sticky directory is rejected before it is written" *
          doctest::skip(geteuid() != 0)) {
  constexpr uid_t other_user = 65534;
  const support::Scratch directory;
  const auto path = directory / "out.csv";
  write_file(path, "old");
  fs::permissions(path, fs::perms::all);
  const auto try_as_other_user = [&] {
    return WEXITSTATUS(run_in_child(
        [&] { return setuid(other_user) == 0 ? try_output(path, "sticky") : setup_failed; }));
  };
  fs::permissions(directory / "", fs::perms::all);
  CHECK(try_as_other_user() == accepted);
  fs::permissions(directory / "", fs::perms::all | fs::perms::sticky_bit);
  CHECK(try_as_other_user() == rejected);
  REQUIRE(chown(path.c_str(), other_user, other_user) == 0);
  CHECK(try_as_other_user() == accepted);
  CHECK(support::contents_of(path) == "old");
}

TEST_CASE("a bind-mounted file is rejected before it is written") {
  const support::Scratch directory;
  const auto source = directory / "source";
  const auto target = directory / "target";
  write_file(source, "");
  write_file(target, "");
  const int exit_code = WEXITSTATUS(run_in_child([&] {
    const bool is_mounted =
        unshare(CLONE_NEWNS) == 0 &&
        syscall(SYS_mount, nullptr, "/", nullptr, long{MS_REC | MS_PRIVATE}, nullptr) == 0 &&
        syscall(SYS_mount, source.c_str(), target.c_str(), nullptr, long{MS_BIND}, nullptr) == 0;
    return is_mounted ? try_output(target, "is a mount point") : setup_failed;
  }));
  WARN_MESSAGE(exit_code != setup_failed, "a mount namespace needs CAP_SYS_ADMIN");
  CHECK((exit_code == rejected || exit_code == setup_failed));
}

}  // namespace atomic_file_test
#endif
