#include "layerwise/labelling/feature_cache.hpp"

#include <sys/stat.h>

#include "layerwise/io.hpp"
#include "support.hpp"

namespace feature_cache_test {

using namespace layerwise;
using namespace support;
namespace fs = std::filesystem;

std::vector<fs::path> list_files(const fs::path& directory) {
  return {fs::directory_iterator(directory), fs::directory_iterator()};
}

// Each write replaces the file with another.
ino_t get_inode(const fs::path& path) {
  struct stat status{};
  REQUIRE(stat(path.c_str(), &status) == 0);
  return status.st_ino;
}

TEST_CASE("the feature cache is private, bounded and reused, and changes no result") {
  const Scratch scratch;
  const FeatureCache cache(scratch / "cache", 1);
  const auto x = clustered_matrix(FeatureCache::min_rows, 4);
  Labeller model{Standardize{}};
  cache.synchronize(model.fit_features(x), x);
  save(model, scratch / "model");
  const auto path = list_files(scratch / "cache").at(0);
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(fs::status(scratch / "cache").permissions() == fs::perms::owner_all);

  const auto inode = get_inode(path);
  auto loaded = load<Labeller<Standardize>>(scratch / "model");
  const auto expected = loaded.transform(x);
  cache.synchronize(loaded, x);
  CHECK(get_inode(path) == inode);
  CHECK(largest_difference(loaded.transform(x), expected) < 1e-5);

  write_file(path, "damaged");
  loaded = load<Labeller<Standardize>>(scratch / "model");
  cache.synchronize(loaded, x);
  CHECK(fs::file_size(path) > 1000);
  CHECK(largest_difference(loaded.transform(x), expected) < 1e-5);

  const auto other = clustered_matrix(FeatureCache::min_rows, 4, 4, 1);
  cache.synchronize(model.fit_features(other), other);
  CHECK(list_files(scratch / "cache").size() == 1);
  CHECK(!fs::exists(path));
}

}  // namespace feature_cache_test
