#include <set>

#include "network/network_support.hpp"

namespace distortions_test {

using namespace network_support;

// A view of the first row.
Matrix<float> view_of(const auto& distortions, ImageShape image, const Matrix<float>& batch,
                      Index seed = 0) {
  auto view = empty_matrix<float>(1, image.size());
  const Buffer<float> extremes(2, image.size(), 7);
  detail::AugmentationBuffer<float> augmentation_buffer(image);
  distortions.apply(block_of(batch), 0, extremes.view(), Random(seed), Random(seed),
                    augmentation_buffer, view.data());
  return view;
}

// Two channels that hold each pixel's x and y, so that a view shows where its pixels came from.
constexpr ImageShape grid{2, 21, 31};
constexpr Index pixels = Index{21} * 31;
constexpr Index centre = pixels / 2;

Matrix<float> ramps() {
  auto x = empty_matrix<float>(1, grid.size());
  for (Index line = 0; line < 21; ++line) {
    for (Index col = 0; col < 31; ++col) {
      x(0, line * 31 + col) = float(col - 15);
      x(0, pixels + line * 31 + col) = float(line - 10);
    }
  }
  return x;
}

TEST_CASE("both views of a pair get the same orientation, of eight, or four in an oblong") {
  const auto x = normal_matrix(1, 36);
  const Buffer<float> extremes(2, 36, 7);
  const auto orientations = [&](ImageShape image) {
    detail::AugmentationBuffer<float> augmentation_buffer(image);
    std::set<std::vector<float>> found;
    for (Index seed = 0; seed < 100; ++seed) {
      std::array<std::vector<float>, 2> views{std::vector<float>(36), std::vector<float>(36)};
      for (Index v = 0; v < 2; ++v) {
        Distortions{Reorient{}}.apply(block_of(x), 0, extremes.view(), Random(1000 * v + seed),
                                      Random(seed), augmentation_buffer, views[v].data());
      }
      CHECK(views[0] == views[1]);
      found.insert(views[0]);
    }
    return found.size();
  };
  CHECK(orientations({1, 6, 6}) == 8);
  CHECK(orientations({1, 4, 9}) == 4);
}

TEST_CASE("warps of no strength change nothing, and a mirror reverses each line") {
  const auto x = normal_matrix(1, 30);
  const Distortions none{Affine{0, 0, 0, 0}, Elastic{0}, Crop{1, 0}, Mirror{0}};
  for (const ImageShape image : {ImageShape{2, 3, 5}, {1, 1, 30}, {1, 30, 1}}) {
    CHECK(largest_difference(view_of(none, image, x), x) < 1e-6);
  }
  auto reversed = x;
  for (Index line = 0; line < 6; ++line)
    std::reverse(&reversed(0, line * 5), &reversed(0, line * 5) + 5);
  CHECK(largest_difference(view_of(Distortions{Mirror{1}}, {2, 3, 5}, x), reversed) < 1e-6);
}

TEST_CASE("a turn is rigid and fills its range, and a crop stays inside the image") {
  const auto x = ramps();
  double widest = 0;
  for (Index seed = 0; seed < 50; ++seed) {
    const auto turned = view_of(Distortions{Affine{0.5, 0, 0, 0}}, grid, x, seed);
    const double angle = std::atan2(turned(0, pixels + centre + 5), turned(0, centre + 5));
    CHECK(turned(0, centre + 3 * 31) == doctest::Approx(-3 * std::sin(angle)).epsilon(1e-4));
    CHECK(turned(0, pixels + centre + 3 * 31) == doctest::Approx(3 * std::cos(angle)));
    widest = std::max(widest, std::abs(angle));

    const auto cropped = view_of(Distortions{Crop{0.25, 0}}, grid, x, seed);
    const double zoom = cropped(0, centre + 1) - cropped(0, centre);
    CHECK((zoom > 0.499 && zoom < 1.001));
    CHECK(std::abs(cropped(0, centre)) + zoom * 15.5 < 15.501);
  }
  CHECK((widest > 0.45 && widest < 0.5001));
}

TEST_CASE("an elastic warp is smooth, has its deviation, and follows its seed") {
  const auto x = ramps();
  const Distortions bend{Elastic{0.04, 3}};  // whose middle point is the centre
  double square = 0;
  double steepest = 0;
  for (Index seed = 0; seed < 300; ++seed) {
    const auto view = view_of(bend, grid, x, seed);
    square += std::pow(view(0, centre) / 31, 2) / 300;
    steepest = std::max<double>(steepest, std::abs(view(0, centre + 1) - view(0, centre) - 1));
  }
  CHECK(std::abs(std::sqrt(square) - 0.04) < 0.005);
  CHECK(steepest < 0.5);
  CHECK(largest_difference(view_of(bend, grid, x, 1), view_of(bend, grid, x, 1)) == 0);
  CHECK(largest_difference(view_of(bend, grid, x, 1), view_of(bend, grid, x, 2)) > 0.1);
}

TEST_CASE("grey is the mean of the channels, and brightness moves all cells alike") {
  const auto x = normal_matrix(1, 57);
  const auto grey = view_of(Distortions{Colour{0, 1, 0, 1, 1}}, {3, 1, 19}, x);
  const auto lit = view_of(Distortions{Colour{1, 0, 0, 0, 0}}, {3, 1, 19}, x);
  CHECK(lit(0, 0) != x(0, 0));
  for (Index c = 0; c < 57; ++c) {
    const Index p = c % 19;
    CHECK(grey(0, c) == doctest::Approx((x(0, p) + x(0, 19 + p) + x(0, 38 + p)) / 3));
    CHECK(lit(0, c) - x(0, c) == doctest::Approx(lit(0, 0) - x(0, 0)));
  }
}

TEST_CASE("swapped cells come from their own column, evenly from the rows, and noises apply") {
  auto x = empty_matrix<float>(4, 8000);
  std::iota(x.begin(), x.end(), 0.0F);
  const auto view = view_of(Distortions{SwappedCells{0.4}}, {8000, 1, 1}, x);
  std::array<Index, 4> from{};
  for (Index c = 0; c < 8000; ++c)
    from.at(Index(view(0, c)) / 8000) += Index(Index(view(0, c)) % 8000 == c);
  CHECK(from[0] + from[1] + from[2] + from[3] == 8000);
  for (Index row = 1; row < 4; ++row) CHECK(std::abs(from[row] - 800) < 100);

  const auto salted = view_of(Distortions{SaltAndPepper{0.25}}, {8000, 1, 1}, x);
  CHECK(std::abs(std::count(salted.begin(), salted.end(), 7.0F) - 2000) < 150);
}

}  // namespace distortions_test
