// Pretrained encoders: the ONNX Runtime session, the tokenizer and the preprocessing.

#include "layerwise/pretrained/open_encoder.ipp"
