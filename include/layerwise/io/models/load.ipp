#pragma once

#include "layerwise/io/models/load.hpp"
#include "layerwise/io/models/loader.hpp"

namespace layerwise::inline LAYERWISE_ABI {

LAYERWISE_ONCE void detail::io::load_model(const Path& path,
                                           FunctionRef<std::string(const std::string&)> prepare,
                                           const Describe& describe) {
  add_path_context(path, [&] {
    ModelLoader loader(path);
    loader.load(prepare(loader.model_name()), describe);
  });
}

LAYERWISE_ONCE ReadOptions reading_for(const std::filesystem::path& path, ReadOptions options) {
  detail::io::add_path_context(path, [&] {
    detail::io::ModelLoader loader(path);
    if (!loader.takes_plain_numbers()) {
      detail::io::throw_file_error(
          {"its input is encoded from text, dates or missing values; use Coding::load"});
    }
    const auto columns = loader.columns();
    if (columns) {
      options.column_names = columns->names;
      options.exact = options.exact || columns->exact;
      if (columns->image) options.image = columns->image;
    }
    const bool flat = !options.image && loader.takes_flat_rows();
    if (flat && !options.channels_last) options.channels_last = false;
  });
  return options;
}

}  // namespace layerwise::inline LAYERWISE_ABI
