#pragma once

// What the code in the README and the docs may take for granted.

#include <iostream>

#include "layerwise/alc.hpp"
#include "layerwise/io.hpp"
#include "layerwise/layerwise.hpp"
#include "support.hpp"

using namespace layerwise;

/// Runs a snippet in a scratch directory, with some rows and labels in scope and in files.
struct Page {
  Matrix<float> source = support::clustered_matrix(600, 40, 6, 1);
  Matrix<float> target = support::clustered_matrix(200, 40, 3, 2);
  xt::xtensor<int, 1> source_labels = xt::arange(600) % 6;
  xt::xtensor<int, 1> labels = xt::arange(200) % 3;

  Page() {
    std::filesystem::current_path(scratch_ / ".");
    write_matrix("source.npy", support::clustered_matrix(200, 130, 6, 1));
    write_matrix("target.npy", support::clustered_matrix(200, 130, 3, 2));
    write_matrix("labels.npy", xt::reshape_view(labels, {200, 1}));
  }
  ~Page() { std::filesystem::current_path(start_); }
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;

 private:
  std::filesystem::path start_ = std::filesystem::current_path();
  support::Scratch scratch_;
};
