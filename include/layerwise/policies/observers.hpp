#pragma once

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>

#include "layerwise/core/observer.hpp"

namespace layerwise::inline LAYERWISE_ABI {

/// An observer that prints one line per trained layer: epoch, loss, learning rate, throughput and
/// remaining time.
class ProgressBar {
 public:
  explicit ProgressBar(std::ostream& out = std::cerr) : out_(&out) {}

  void on_start(const Progress& progress) {
    started_ = drawn_ = Clock::now();
    first_step_ = progress.step;
  }

  void on_steps(const Progress& progress) {
    if (Clock::now() - drawn_ > std::chrono::milliseconds(200)) draw(progress);
  }

  void on_finish(const Progress& progress) {
    draw(progress);
    *out_ << std::endl;
    width_ = 0;
  }

 private:
  using Clock = std::chrono::steady_clock;

  void draw(const Progress& now) {
    constexpr Index bar_width = 10;
    drawn_ = Clock::now();
    const double seconds = std::chrono::duration<double>(drawn_ - started_).count();
    const double steps_per_second =
        double(std::max<Index>(now.step - first_step_, 1)) / (seconds + 1e-9);
    const Index filled = now.steps > 0 ? bar_width * now.step / now.steps : bar_width;
    // A wrapped line could not be overwritten by a carriage return.
    const auto name = now.layer.substr(0, now.layer.size() > 40 ? now.layer.find('<') : 40);
    const auto line = text(
        name, " [", std::string(filled, '#'), std::string(bar_width - filled, '.'), "] ", now.epoch,
        '/', now.epochs, " loss ", std::setprecision(4), now.loss, " rate ", std::setprecision(2),
        now.rate, ' ',
        std::lround(steps_per_second * double(now.rows_per_epoch) / double(now.steps_per_epoch)),
        " rows/s ", std::lround(double(now.steps - now.step) / steps_per_second), " s left");
    width_ = std::max(width_, line.size());
    *out_ << '\r' << line << std::string(width_ - line.size(), ' ') << std::flush;
  }

  std::ostream* out_;
  Clock::time_point started_;
  Clock::time_point drawn_;
  Index first_step_ = 0;
  std::size_t width_ = 0;
};

/// An observer that holds out the fraction `held_out` of the rows for validation, and stops when
/// their loss has not improved for `patience` epochs. The layer ends with the parameters of its
/// best epoch.
struct EarlyStopping {
  Index patience = 3;
  double held_out = 0.1;

  void describe(Fields& fields) {
    fields.option("patience", patience, at_least(1));
    fields.option("held_out", held_out, above(0).below(1));
  }

  double held_out_share() const { return checked_options("EarlyStopping", *this).held_out; }

  Verdict on_epoch(const Progress& progress) const {
    return progress.epochs_since_best >= patience ? Verdict::stop : Verdict::proceed;
  }
};

}  // namespace layerwise::inline LAYERWISE_ABI
