#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "layerwise/report/axis.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::report {

enum class Mark { line, steps, band, dots, cloud, bars };

/// `low` and `high` bound an error bar or a band: in x for bars, and otherwise in y.
struct Point {
  double x = 0;
  double y = 0;
  double low = NAN;
  double high = NAN;
};

struct Series {
  std::string name;  // left out of the legend if empty
  Mark mark = Mark::line;
  Index colour = 0;
  std::vector<Point> points{};
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::string note{};
  Spacing x_spacing = Spacing::linear;
  Spacing y_spacing = Spacing::linear;
  std::vector<std::string> words{};  // category labels for y = 0, 1, ... from the top
  std::vector<Series> series{};
  bool is_map = false;  // a wide scatter plot, with each series labelled in place
};

/// Renders a chart as SVG. Points that an axis cannot show, such as NaN, are omitted.
class SvgRenderer {
 public:
  explicit SvgRenderer(Chart chart)
      : chart_(std::move(chart)), x_(chart_.x_spacing), y_(chart_.y_spacing) {
    for (auto& series : chart_.series) {
      std::erase_if(series.points, [&](Point p) { return !x_.can_show(p.x) || !y_.can_show(p.y); });
      if (series.mark == Mark::bars) x_.include(0);

      for (const Point& p : series.points) {
        x_.include(p.x);
        y_.include(p.y);
        for (const double end : {p.low, p.high}) (series.mark == Mark::bars ? x_ : y_).include(end);
      }
    }
    x_.finish();
    y_.finish();
    if (has_lanes()) {
      bottom_ = std::max(bottom_, top + 42 * double(chart_.words.size()));
    } else {
      for (const auto& tick : y_.ticks())
        left_ = std::max(left_, 30 + 6.6 * double(tick.label.size()));
    }
  }

  std::string html() const {
    std::string svg =
        text("<svg role='img' aria-label='", escaped(chart_.title), "' viewBox='0 0 ", right + 14,
             ' ', bottom_ + (chart_.is_map ? 8 : 42), "'>\n", chart_.is_map ? "" : axes());
    std::string legend;
    for (const auto& series : chart_.series) {
      if (series.points.empty()) continue;
      svg += text("<g class='c", series.colour, "'>", marks(series), "</g>\n");
      if (series.name.empty() || chart_.is_map) continue;
      legend +=
          text("<li><i class='c", series.colour, "'></i>", element("span", series.name), "</li>");
    }
    svg += clouds() + (chart_.is_map ? tags() : "");
    for (std::size_t lane = 0; lane < chart_.words.size(); ++lane) {
      const auto& word = chart_.words[lane];
      const double fitting = std::clamp(620 / double(word.size() + 1), 7.0, 12.5);
      svg += label(word, left_ + 8, y_of(double(lane)) - 14,
                   text("class='word' style='font-size:", decimals(fitting, 1), "px'"));
    }
    return figure(chart_.title,
                  svg + "</svg>\n" + (legend.empty() ? "" : "<ul>" + legend + "</ul>\n"),
                  chart_.note, chart_.is_map);
  }

 private:
  static constexpr double top = 8;
  static constexpr double right = 366;

  bool has_lanes() const { return !chart_.words.empty(); }
  double x_of(double value) const { return left_ + (right - left_) * x_.share(value); }

  double y_of(double value) const {
    if (has_lanes()) return top + 8 + (bottom_ - top) * (value + 0.5) / double(chart_.words.size());
    return bottom_ - (bottom_ - top) * y_.share(value);
  }

  static std::string at(double x, double y) { return decimals(x, 1) + ' ' + decimals(y, 1); }

  static std::string path(std::string_view kind, const std::string& moves) {
    return text("<path class='", kind, "' d='", moves, "'/>");
  }

  static std::string label(std::string_view words, double x, double y,
                           std::string_view attributes) {
    return element("text", words,
                   text("x='", decimals(x, 1), "' y='", decimals(y, 1), "' ", attributes));
  }

  std::string dot(Point p, double radius, const std::string& attributes = "") const {
    return text("<circle", attributes, " cx='", decimals(x_of(p.x), 1), "' cy='",
                decimals(y_of(p.y), 1), "' r='", radius, "'/>");
  }

  std::string axes() const {
    std::string grid;
    std::string labels;
    for (const auto& tick : x_.ticks()) {
      grid += text('M', at(x_of(tick.value), top), 'V', bottom_);
      labels += label(tick.label, x_of(tick.value), bottom_ + 16, "text-anchor='middle'");
    }
    for (const auto& tick : has_lanes() ? std::vector<Axis::Tick>{} : y_.ticks()) {
      grid += text('M', at(left_, y_of(tick.value)), 'H', right);
      labels += label(tick.label, left_ - 6, y_of(tick.value) + 4, "text-anchor='end'");
    }
    const std::string title = "class='label' text-anchor='middle'";
    return path("grid", grid) + path("frame", text('M', at(left_, top), 'V', bottom_, 'H', right)) +
           labels + label(chart_.x_label, (left_ + right) / 2, bottom_ + 36, title) +
           label(chart_.y_label, -(top + bottom_) / 2, 12, title + " transform='rotate(-90)'");
  }

  std::string marks(const Series& series) const {
    switch (series.mark) {
      case Mark::line: return line(series) + (series.points.size() <= 32 ? dots(series, 2.8) : "");
      case Mark::steps: return line(series);
      case Mark::band: return band(series);
      case Mark::dots: return dots(series, 3.2);
      case Mark::bars: return bars(series);
      default: return "";
    }
  }

  std::string line(const Series& series) const {
    std::string moves;
    for (const Point& p : series.points) {
      if (series.mark == Mark::steps && !moves.empty()) moves += 'H' + decimals(x_of(p.x), 1);
      moves += (moves.empty() ? 'M' : 'L') + at(x_of(p.x), y_of(p.y));
    }
    return path("line", moves);
  }

  std::string band(const Series& series) const {
    std::string moves;
    for (const Point& p : series.points)
      moves += (moves.empty() ? 'M' : 'L') + at(x_of(p.x), y_of(p.high));
    std::for_each(series.points.rbegin(), series.points.rend(),
                  [&](Point p) { moves += 'L' + at(x_of(p.x), y_of(p.low)); });
    return path("band", moves + 'Z');
  }

  std::string dots(const Series& series, double radius) const {
    std::string result;
    for (const Point& p : series.points) {
      result += dot(p, radius, series.mark == Mark::dots ? " class='cloud'" : "");
      if (!y_.can_show(p.low) || !y_.can_show(p.high)) continue;
      result += path("whisker", text('M', at(x_of(p.x) - 4, y_of(p.low)), "h8m-4 0V",
                                     decimals(y_of(p.high), 1), "m-4 0h8"));
    }
    return result;
  }

  std::string bars(const Series& series) const {
    std::string result;
    for (const Point& p : series.points) {
      const double y = y_of(p.y);
      result += path("bar", text('M', at(x_of(0), y - 8), 'H', decimals(x_of(p.x), 1), "v16H",
                                 decimals(x_of(0), 1), 'Z'));
      if (!x_.can_show(p.low) || !x_.can_show(p.high)) continue;
      result += path("whisker", text('M', at(x_of(p.low), y - 4), "v8m0-4H",
                                     decimals(x_of(p.high), 1), "m0-4v8"));
    }
    return result;
  }

  // Scatter series are interleaved, so that the last does not hide the others.
  std::string clouds() const {
    std::vector<std::pair<double, std::string>> all;
    std::size_t count = 0;
    for (const auto& series : chart_.series) count += series.points.size();
    for (const auto& series : chart_.series) {
      if (series.mark != Mark::cloud) continue;
      for (std::size_t i = 0; i < series.points.size(); ++i) {
        all.emplace_back(
            double(i) / double(series.points.size()),
            dot(series.points[i], (count > 1000 ? 1.5 : 2.6) * (chart_.is_map ? 0.7 : 1),
                text(" class='c", series.colour, '\'')));
      }
    }
    std::sort(all.begin(), all.end());
    std::string result;
    for (const auto& entry : all) result += entry.second;
    return all.empty() ? "" : "<g class='cloud'>" + result + "</g>\n";
  }

  // Places each series' name next to its densest point that does not overlap another name.
  std::string tags() const {
    constexpr std::size_t max_candidates = 200;
    struct Tag {
      double x, y, half_width;
      Index density;
    };
    std::vector<Tag> placed;
    std::string result;
    for (const auto& series : chart_.series) {
      if (series.points.empty() || series.name.empty()) continue;
      const auto points =
          std::span(series.points).first(std::min(series.points.size(), max_candidates));
      const double half = 1.5 * double(series.name.size());
      std::vector<Tag> candidates;
      for (const Point p : points) {
        const Index density = std::ranges::count_if(points, [&](Point q) {
          return std::hypot(x_of(p.x) - x_of(q.x), y_of(p.y) - y_of(q.y)) < 12;
        });
        const double x = std::max(std::min(x_of(p.x), right + 12 - half), half);
        for (const double shift : {-5, 8})
          candidates.push_back({x, y_of(p.y) + shift, half, density});
      }
      const Tag best = std::ranges::max(candidates, {}, [&](const Tag& a) {
        const auto overlaps = [&](const Tag& b) {
          return std::abs(a.x - b.x) < a.half_width + b.half_width && std::abs(a.y - b.y) < 5.5;
        };
        return std::pair{-std::ranges::count_if(placed, overlaps), a.density};
      });
      placed.push_back(best);
      result += label(series.name, best.x, best.y,
                      text("text-anchor='middle' class='tag c", series.colour, '\''));
    }
    return result;
  }

  Chart chart_;
  Axis x_;
  Axis y_;
  double left_ = 24;
  double bottom_ = 270;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::report
