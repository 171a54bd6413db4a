#pragma once

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "layerwise/core/function_ref.hpp"
#include "layerwise/io/errors.hpp"

#ifndef LAYERWISE_ONNXRUNTIME_LIBRARY
#define LAYERWISE_ONNXRUNTIME_LIBRARY "libonnxruntime.so.1"
#endif

namespace layerwise::inline LAYERWISE_ABI::detail::pretrained {

// Loads ONNX Runtime on first use, so that a program pays nothing at start-up.
inline const OrtApi& get_onnx_api() {
  static const OrtApi* const api = [] {
    void* library = dlopen(LAYERWISE_ONNXRUNTIME_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    void* symbol = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
    if (symbol == nullptr) throw Error("ONNX Runtime cannot be loaded: ", dlerror());
    const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(symbol)();
    const OrtApi* versioned = base->GetApi(ORT_API_VERSION);
    if (versioned != nullptr) return versioned;
    throw Error("ONNX Runtime ", base->GetVersionString(), " lacks API version ", ORT_API_VERSION);
  }();
  return *api;
}

using TensorShape = std::vector<std::int64_t>;

// A view of the input `name` of a graph.
struct InputTensor {
  const char* name;
  TensorShape shape;
  ONNXTensorElementDataType type;
  std::span<std::byte> bytes;
};

// An ONNX graph. Each call runs on the calling thread alone, and calls may be concurrent: batches
// in parallel scale better than threads within an operator. Errors are FileErrors that name it.
class OnnxSession {
 public:
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  explicit OnnxSession(io::Path path) : path_(std::move(path)) {
    environment_ = create(api_->ReleaseEnv, api_->CreateEnv, ORT_LOGGING_LEVEL_FATAL, "layerwise");
    check(api_->DisableTelemetryEvents(environment_.get()));
    const auto options = create(api_->ReleaseSessionOptions, api_->CreateSessionOptions);
    check(api_->SetIntraOpNumThreads(options.get(), 1));
    check(api_->DisableMemPattern(options.get()));  // it would keep a plan for every text length
    session_ = create(api_->ReleaseSession, api_->CreateSession, environment_.get(), path_.c_str(),
                      options.get());
    memory_ = create(api_->ReleaseMemoryInfo, api_->CreateCpuMemoryInfo, OrtDeviceAllocator,
                     OrtMemTypeDefault);
    input_names = list_names(api_->SessionGetInputCount, api_->SessionGetInputName);
    output_names = list_names(api_->SessionGetOutputCount, api_->SessionGetOutputName);
  }

  bool has_input(std::string_view name) const { return std::ranges::contains(input_names, name); }
  bool has_output(std::string_view name) const { return std::ranges::contains(output_names, name); }

  // A dynamic dimension is -1.
  TensorShape get_input_shape(std::size_t index) const {
    const auto type =
        create(api_->ReleaseTypeInfo, api_->SessionGetInputTypeInfo, session_.get(), index);
    const OrtTensorTypeAndShapeInfo* info = nullptr;
    check(api_->CastTypeInfoToTensorInfo(type.get(), &info));
    return info != nullptr ? get_shape(info) : TensorShape();
  }

  // Returns the first of `candidates` that is an output. Throws if none is.
  std::string select_output(const std::vector<std::string>& candidates) const {
    for (const auto& name : candidates) {
      if (has_output(name)) return name;
    }
    throw_error(text("has no embedding output: expected one of ", join_names(candidates), ", got ",
                     join_names(output_names)));
  }

  // Runs the graph, and calls `visit(shape, values)` on the float32 output `output_name`.
  void run(std::span<const InputTensor> inputs, const std::string& output_name,
           FunctionRef<void(const TensorShape&, const float*)> visit) const {
    std::vector<Handle<OrtValue>> owners;
    std::vector<const OrtValue*> values;
    std::vector<const char*> names;
    for (const auto& [name, shape, type, bytes] : inputs) {
      owners.push_back(create(api_->ReleaseValue, api_->CreateTensorWithDataAsOrtValue,
                              memory_.get(), bytes.data(), bytes.size(), shape.data(), shape.size(),
                              type));
      values.push_back(owners.back().get());
      names.push_back(name);
    }
    const char* name = output_name.c_str();
    const auto output = create(api_->ReleaseValue, api_->Run, session_.get(), nullptr, names.data(),
                               values.data(), values.size(), &name, 1);
    const auto info =
        create(api_->ReleaseTensorTypeAndShapeInfo, api_->GetTensorTypeAndShape, output.get());
    auto type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    check(api_->GetTensorElementType(info.get(), &type));
    const TensorShape shape = get_shape(info.get());
    if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || std::ranges::contains(shape, 0)) {
      throw_error(text("the output '", name, "' is empty, or is not of type float32"));
    }
    void* data = nullptr;
    check(api_->GetTensorMutableData(output.get(), &data));
    visit(shape, static_cast<const float*>(data));
  }

  [[noreturn]] void throw_error(const std::string& message) const {
    io::throw_file_error({path_.native(), ": ", message});
  }

  static std::string join_names(const std::vector<std::string>& names) {
    std::string list;
    for (const auto& name : names) list += text(list.empty() ? "" : ", ", io::excerpt(name));
    return list;
  }

 private:
  template <class Object>
  using Handle = std::unique_ptr<Object, std::function<void(Object*)>>;

  void check(OrtStatus* status) const {
    if (status == nullptr) return;
    const Handle<OrtStatus> owner(status, api_->ReleaseStatus);
    throw_error(text("is damaged or unsupported: ", api_->GetErrorMessage(status)));
  }

  // Calls a function of the C API whose last parameter receives a new object.
  template <class Object, class Function, class... Arguments>
    requires std::invocable<Function, Arguments..., Object**>
  Handle<Object> create(void (*release)(Object*), Function function, Arguments... arguments) const {
    Object* object = nullptr;
    check(function(arguments..., &object));
    return {object, release};
  }

  TensorShape get_shape(const OrtTensorTypeAndShapeInfo* info) const {
    std::size_t rank = 0;
    check(api_->GetDimensionsCount(info, &rank));
    TensorShape shape(rank);
    check(api_->GetDimensions(info, shape.data(), rank));
    return shape;
  }

  std::vector<std::string> list_names(decltype(OrtApi::SessionGetInputCount) get_count,
                                      decltype(OrtApi::SessionGetInputName) get_name) const {
    OrtAllocator* allocator = nullptr;
    check(api_->GetAllocatorWithDefaultOptions(&allocator));
    std::size_t count = 0;
    check(get_count(session_.get(), &count));
    std::vector<std::string> names;
    for (std::size_t index = 0; index < count; ++index) {
      char* name = nullptr;
      check(get_name(session_.get(), index, allocator, &name));
      names.emplace_back(name);
      check(api_->AllocatorFree(allocator, name));
    }
    return names;
  }

  io::Path path_;
  const OrtApi* api_ = &get_onnx_api();
  Handle<OrtEnv> environment_;
  Handle<OrtSession> session_;
  Handle<OrtMemoryInfo> memory_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::pretrained
