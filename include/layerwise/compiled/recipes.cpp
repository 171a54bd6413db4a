// The recipes, with the composite layers that they are made of.

#include "layerwise/recipes/recipe.ipp"
