// Without optimisation nothing is inlined, so the linker would mix up whatever had one name.
#include <cmath>
#include <iostream>

#include "part.hpp"

int main() try {
  const Findings plain = plain_part();
  bool agree = true;
  for (const Findings& other : {native_part(), onednn_part()}) {
    std::cout << other.build << ": " << other.squares << " for " << plain.squares << '\n';
    agree =
        agree && std::abs(other.squares / plain.squares - 1) < 1e-4 && other.helper == plain.helper;
  }
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
