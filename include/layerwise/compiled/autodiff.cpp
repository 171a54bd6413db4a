// Automatic differentiation, and the training step of a SimpleLayer.

#include "layerwise/autodiff/functions.ipp"
#include "layerwise/autodiff/graph.ipp"
#include "layerwise/autodiff/tape.ipp"
#include "layerwise/model/simple/batch_slice.ipp"
#include "layerwise/model/simple/simple_step.ipp"
#include "layerwise/model/simple/taped_encoder.ipp"
#include "layerwise/network/autodiff_module.ipp"
#include "layerwise/network/subnetwork.ipp"

namespace layerwise::inline LAYERWISE_ABI {

template class Tape<float>;
template class Tape<double>;
template class Subnetwork<float>;
template class Subnetwork<double>;
template struct detail::RowNoise<float>;
template struct detail::RowNoise<double>;
template struct detail::BatchSlice<float>;
template struct detail::BatchSlice<double>;
template struct detail::SimpleInput<float>;
template struct detail::SimpleInput<double>;
template class detail::SimpleStep<float>;
template class detail::SimpleStep<double>;
template struct detail::TapedEncoder<float>;
template struct detail::TapedEncoder<double>;
template struct detail::ModuleTracer<float>;
template struct detail::ModuleTracer<double>;
template void detail::initialize_parameters(const detail::ListedLayer<float>&, Random);
template void detail::check_parameter_shapes(const detail::ListedLayer<float>&, const char*);
template void detail::initialize_parameters(const detail::ListedLayer<double>&, Random);
template void detail::check_parameter_shapes(const detail::ListedLayer<double>&, const char*);

}  // namespace layerwise::inline LAYERWISE_ABI
