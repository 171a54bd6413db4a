#pragma once

#include <exception>
#include <functional>
#include <iostream>
#include <stdexcept>

#include "out_of_memory.hpp"

/// Runs an example's body, and turns an exception or lost output into a message and an exit status
/// of 1.
inline int run_program(const std::function<void()>& body) noexcept {
  try {
    body();
    if (!std::cout.flush()) throw std::runtime_error("standard output cannot be written");
    return 0;
  } catch (const std::bad_alloc& error) {
    print_out_of_memory(std::cerr << "error: ", error);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return 1;
}
