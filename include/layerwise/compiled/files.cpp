// The readers, saved models, the evaluator and the threads.

#include "layerwise/alc/learning_curve.ipp"
#include "layerwise/io/models/load.ipp"
#include "layerwise/io/models/save.ipp"
#include "layerwise/io/models/tensor_file.ipp"
#include "layerwise/io/read.ipp"
#include "layerwise/kernels/parallel/threads.ipp"

namespace layerwise::inline LAYERWISE_ABI {

using Paths = std::vector<std::filesystem::path>;

template BasicData<float> read_matrix<float>(const detail::io::Path&, const ReadOptions&);
template Matrix<float> read_dense<float>(const detail::io::Path&, const ReadOptions&);
template BasicSparseMatrix<float> read_sparse<float>(const detail::io::Path&, const ReadOptions&);
template BasicTable<float> read_table<float>(const detail::io::Path&, const ReadOptions&);
template std::vector<BasicData<float>> read_matrices<float>(const Paths&, const ReadOptions&);
template BasicSets<float> read_sets<float>(const Paths&, const ReadOptions&);
template BasicData<double> read_matrix<double>(const detail::io::Path&, const ReadOptions&);
template Matrix<double> read_dense<double>(const detail::io::Path&, const ReadOptions&);
template BasicSparseMatrix<double> read_sparse<double>(const detail::io::Path&, const ReadOptions&);
template BasicTable<double> read_table<double>(const detail::io::Path&, const ReadOptions&);
template std::vector<BasicData<double>> read_matrices<double>(const Paths&, const ReadOptions&);
template BasicSets<double> read_sets<double>(const Paths&, const ReadOptions&);

}  // namespace layerwise::inline LAYERWISE_ABI
