#pragma once

#include <string>
#include <thread>

struct Findings {
  std::string build;
  double squares = 0;
  std::thread::id helper{};
};

Findings plain_part();
Findings native_part();
Findings onednn_part();
