// The backend, the training loop and the execution of networks.

#include "layerwise/backend/backend.ipp"
#include "layerwise/backend/update.ipp"
#include "layerwise/model/training/descent.ipp"
#include "layerwise/network/parallel_executor.ipp"

namespace layerwise::inline LAYERWISE_ABI {

template class detail::Backend<float>;
template class detail::Backend<double>;
template class Update<float>;
template class Update<double>;
template struct detail::Trainer<float>;
template struct detail::Trainer<double>;
template class detail::ParallelNetworkExecutor<float>;
template class detail::ParallelNetworkExecutor<double>;

}  // namespace layerwise::inline LAYERWISE_ABI
