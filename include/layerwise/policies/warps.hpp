#pragma once

#include <cmath>
#include <string>

#include "layerwise/core/image_shape.hpp"
#include "layerwise/kernels/parallel/elementwise.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// A sampling grid: for each output pixel, its source coordinates in the original image.
/// Coordinates are in pixels from the centre, rightwards and downwards.
template <Real T>
struct Places {
  ImageShape image;
  Block<T> xy;  // shape (2, pixels): x, then y

  /// Calls `change(x, y)` on packs of coordinates, which it modifies by reference.
  void move(auto change) const {
    for_cells<T>({0, 1}, {0, xy.cols}, [change, xs = xy.row(0), ys = xy.row(1)](Cells<T> at) {
      Pack<T> x = at.load(xs);
      Pack<T> y = at.load(ys);
      change(x, y);
      at.store(xs, x);
      at.store(ys, y);
    });
  }

  /// Applies an affine map. `to_x` and `to_y` are the rows of its 2 x 3 matrix.
  void move_linearly(std::array<double, 3> to_x, std::array<double, 3> to_y) const {
    move([a = std::array{T(to_x[0]), T(to_x[1]), T(to_x[2])},
          b = std::array{T(to_y[0]), T(to_y[1]), T(to_y[2])}](Pack<T>& x, Pack<T>& y) {
      const Pack<T> moved = x * a[0] + y * a[1] + a[2];
      y = x * b[0] + y * b[1] + b[2];
      x = moved;
    });
  }
};

/// A geometric data augmentation, which modifies the sampling grid. `random` differs for each view
/// of a row.
template <class W>
concept Warp = requires(const W& warp, Places<float> grid, Random random) {
  { W::name() } -> std::convertible_to<std::string>;
  warp.warp(grid, random);
};

namespace detail {

// Returns a uniform value in (-bound, bound).
inline double uniform_symmetric(double bound, Random random, Index position) {
  return bound * (2 * random.uniform<double>(position) - 1);
}

}  // namespace detail

/// Random rotation, scaling, shear and translation. Each option is a maximum magnitude.
struct Affine {
  double turn = 0.35;     // rotation, in radians
  double stretch = 0.25;  // log of the scale factor, drawn per axis
  double shear = 0.2;
  double shift = 0.1;  // translation, as a fraction of the side

  static std::string name() { return "Affine"; }

  void describe(Fields& fields) {
    fields.option("turn", turn, at_least(0).at_most(4));
    fields.option("stretch", stretch, at_least(0).at_most(4));
    fields.option("shear", shear, at_least(0).at_most(4));
    fields.option("shift", shift, at_least(0).at_most(1));
  }

  template <Real T>
  void warp(Places<T> grid, Random random) const {
    const double angle = grid.image.height > 1 ? detail::uniform_symmetric(turn, random, 0) : 0;
    const double scale_x = std::exp(detail::uniform_symmetric(stretch, random, 1));
    const double scale_y = std::exp(detail::uniform_symmetric(stretch, random, 2));
    const double slant = detail::uniform_symmetric(shear, random, 3);
    const double cos = std::cos(angle);
    const double sin = std::sin(angle);
    grid.move_linearly({scale_x * cos, scale_y * (slant * cos - sin),
                        detail::uniform_symmetric(shift, random, 4) * double(grid.image.width)},
                       {scale_x * sin, scale_y * (slant * sin + cos),
                        detail::uniform_symmetric(shift, random, 5) * double(grid.image.height)});
  }
};

/// Elastic deformation: random displacements on a coarse grid, interpolated bilinearly.
struct Elastic {
  static constexpr Index max_points = 16;

  double level = 0.05;  // standard deviation of a displacement, as a fraction of the side
  Index points = 4;     // grid points per axis

  static std::string name() { return "Elastic"; }

  void describe(Fields& fields) {
    fields.option("level", level, at_least(0).at_most(1));
    fields.option("points", points, at_least(2).at_most(max_points));
  }

  template <Real T>
  void warp(Places<T> grid, Random random) const {
    using V = Pack<T>;
    if (level == 0) return;
    std::array<T, 2 * max_points * max_points> storage;
    const Block<T> moves{storage.data(), 2, points * points, points * points};
    fill_normal(moves, random, level);
    const auto width = T(grid.image.width);
    const auto height = T(grid.image.height);
    grid.move([=, count = points, last = T(points - 1)](V& x, V& y) {
      const V across = math::clamp(x * (last / width) + last / 2, V(0), V(last));
      const V down = math::clamp(y * (last / height) + last / 2, V(0), V(last));
      const auto weight = [](V coordinate, Index point) {
        return math::max(V(1) - math::abs(coordinate - T(point)), V(0));
      };
      for (Index row = 0; row < count; ++row) {
        V right(0);
        V lower(0);
        for (Index col = 0; col < count; ++col) {
          right += weight(across, col) * moves(0, row * count + col);
          lower += weight(across, col) * moves(1, row * count + col);
        }
        x += right * weight(down, row) * width;
        y += lower * weight(down, row) * height;
      }
    });
  }
};

/// Random resized crop: scales a random rectangle up to the full image.
struct Crop {
  double least_area = 0.3;  // minimum area, as a fraction of the image
  double stretch = 0.3;     // maximum log aspect ratio

  static std::string name() { return "Crop"; }

  void describe(Fields& fields) {
    fields.option("least_area", least_area, above(0).at_most(1));
    fields.option("stretch", stretch, at_least(0).at_most(4));
  }

  template <Real T>
  void warp(Places<T> grid, Random random) const {
    const double area = 1 - (1 - least_area) * random.uniform<double>(0);
    const double ratio = std::exp(detail::uniform_symmetric(stretch, random, 1));
    const double scale_x = grid.image.height > 1 ? std::min(std::sqrt(area * ratio), 1.0) : area;
    const double scale_y = std::min(std::sqrt(area / ratio), 1.0);
    grid.move_linearly(
        {scale_x, 0,
         detail::uniform_symmetric((1 - scale_x) / 2, random, 2) * double(grid.image.width)},
        {0, scale_y,
         detail::uniform_symmetric((1 - scale_y) / 2, random, 3) * double(grid.image.height)});
  }
};

/// With probability `chance`, applies the same random rotation or reflection (8 choices, or 4 if
/// the image is not square) to both views of a pair. A rotated or mirrored character acts as a new
/// class.
struct Reorient {
  double chance = 1;

  static constexpr bool is_shared_by_pair = true;
  static std::string name() { return "Reorient"; }
  void describe(Fields& fields) { fields.option("chance", chance, at_least(0).at_most(1)); }

  template <Real T>
  void warp(Places<T> grid, Random random) const {
    if (random.uniform<double>(0) >= chance) return;
    const auto sign = [&](Index position) { return random.below(2, position) == 0 ? 1.0 : -1.0; };
    const bool swaps = grid.image.height == grid.image.width && sign(1) < 0;
    swaps ? grid.move_linearly({0, sign(2), 0}, {sign(3), 0, 0})
          : grid.move_linearly({sign(2), 0, 0}, {0, sign(3), 0});
  }
};

/// Horizontal flip, with probability `chance`.
struct Mirror {
  double chance = 0.5;

  static std::string name() { return "Mirror"; }
  void describe(Fields& fields) { fields.option("chance", chance, at_least(0).at_most(1)); }

  template <Real T>
  void warp(Places<T> grid, Random random) const {
    if (random.uniform<double>(0) < chance) grid.move_linearly({-1, 0, 0}, {0, 1, 0});
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
