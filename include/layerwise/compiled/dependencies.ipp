#pragma once

// The content of the precompiled header, which every C++ file of a target that links
// layerwise::compiled includes first. It has no header that declares a name of the library.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

#include "layerwise/core/xtensor.hpp"

#ifdef LAYERWISE_ONEDNN
#include <oneapi/dnnl/dnnl.hpp>
#endif
