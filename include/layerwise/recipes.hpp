#pragma once

// Ready-made stacks: the five that won the 2011 challenge, and `auto`.
#include "layerwise/recipes/auto.hpp"
#include "layerwise/recipes/recipe.hpp"
#include "layerwise/recipes/winners.hpp"
