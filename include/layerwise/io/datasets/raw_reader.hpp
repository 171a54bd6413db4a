#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "layerwise/io/datasets/number_code.hpp"
#include "layerwise/io/directories/row_source.hpp"
#include "layerwise/io/labels/class_names.hpp"
#include "layerwise/io/set_reader.hpp"
#include "layerwise/io/tables/mixed_reader.hpp"
#include "layerwise/io/tables/schema_inference.hpp"
#include "layerwise/io/tables/table_file.hpp"

namespace layerwise::inline LAYERWISE_ABI::detail::io {

/// Reads files and directories in turn, and checks that their columns match one schema.
class RawReader {
 public:
  /// What is known of the rows before any is read.
  enum class Expected { anything, numbers, words };

  Schema schema;
  bool parses_markup = true;   // see DocumentOptions
  bool decodes_images = true;  // otherwise a directory of images gives only their paths

  RawReader(ReadOptions options, Schema known, Expected expected)
      : schema(std::move(known)),
        options_(std::move(options)),
        expected_(expected),
        arrays_(options_) {
    check_options(options_);
    if (options_.image) expected_ = Expected::numbers;
  }

  RawRows read(const Path& path) {
    std::error_code absent;
    const auto kind = get_type_by_extension(extension_of(path, false)).kind;
    const bool is_one_document = expected_ == Expected::words && schema.columns.empty() &&
                                 kind == FileKind::document &&
                                 std::filesystem::is_regular_file(path, absent);
    const bool is_directory = std::filesystem::is_directory(path, absent);
    auto raw = is_directory || is_one_document || kind == FileKind::image
                   ? add_path_context(path, [&] { return read_directory(path); })
                   : read_one_file(path);
    raw.path = path;
    if (!raw.numbers) raw.numbers.emplace(empty_matrix<float>(raw.rows, 0));
    check_max_width(path, raw.numbers->cols());
    if (raw.numbers->cols() > 0) {
      add_path_context(path, [&] { raw.missing_counts = count_missing_by_column(*raw.numbers); });
    }
    if (expected_ == Expected::anything && raw.categories.empty() && raw.dates.empty() &&
        raw.image_files.empty()) {
      if (raw.words.empty()) expected_ = Expected::numbers;
      if (raw.numbers->cols() == 0) expected_ = Expected::words;
    }
    return raw;
  }

  /// Gives sparse sets their common width. A column that the options name must be in some table,
  /// unless the columns were known.
  Columns finish(std::vector<RawRows>& sets, bool were_known) const {
    for (const auto& [name, paths] : paths_lacking_column_) {
      if (std::ssize(paths) < tables_) continue;
      if (!were_known)
        throw_file_error({paths[0].native(), ": has no column named ", excerpt(name)});
      sets[0].notes.push_back("has no column named " + excerpt(name));
    }
    auto columns = arrays_.finish();
    for (auto& set : sets) {
      if (set.numbers->cols() == arrays_.width()) continue;
      set.numbers.emplace(widened(set.numbers->sparse(), arrays_.width()));
    }
    return columns;
  }

 private:
  RawRows read_one_file(const Path& path) {
    if (is_worth_mapping(path)) return with_numbers(as_rows<float>(arrays_.map(path)));
    const auto contents = add_path_context(path, [&] { return read_file(path); });
    if (add_path_context(path, [&] { return is_table(contents.bytes, path, options_); })) {
      return add_path_context(path, [&] { return read_table(path, contents); });
    }
    TableBuilder<float> builder;
    builder.wants_labels = param_path(path).empty();
    auto raw = with_numbers(as_rows<float>(arrays_.read(builder, path, &contents)));
    if (!builder.labels.empty())
      raw.classes = make_label_cells(builder.labels, builder.class_names);
    raw.label_error = builder.label_error;
    if (!options_.image) options_.image = builder.layout.image;
    return raw;
  }

  static RawRows with_numbers(const Rows<float>& numbers) {
    RawRows raw;
    raw.rows = numbers.rows();
    raw.numbers = numbers;
    return raw;
  }

  /// Returns the options, completed with what the schema knows about the tables.
  ReadOptions get_table_options(const Path& path) {
    auto options = options_;
    options.column_names = schema.get_required_names();
    if (schema.columns.empty()) {
      schema.missing_values = options.missing_values;
    } else {
      options.missing_values.append_range(schema.missing_values);
    }
    // A few lines of text do not show that their commas are no delimiters.
    const bool has_text_lines = schema.columns.size() == 1 && schema.columns[0].name.empty() &&
                                schema.columns[0].kind == ColumnKind::text;
    if (has_text_lines && options.format == FileFormat::detect && !options.delimiter &&
        !options.label && !options.id && extension_of(path) == ".txt") {
      options.format = FileFormat::lines;
    }
    return options;
  }

  ColumnMapping map_columns(TextTable& table, const ReadOptions& options) {
    ColumnMapping mapping(table, schema, options);
    if (mapping.label && !table.names.empty() &&
        std::ranges::contains(options.column_names, table.names[*mapping.label])) {
      throw_file_error({"has its classes in ", excerpt(table.names[*mapping.label]),
                        ", which the model took ",
                        "for a feature; learn a new model with that column in the option `label`"});
    }
    if (schema.columns.empty()) {
      infer_schema(table, options, expected_ == Expected::numbers, schema, mapping);
    } else {
      mapping.match_schema(schema, options.by_position);
    }
    if (mapping.has_row_names) {
      table.notes.emplace_back(
          "left out the row names in column 0; to keep them, name that "
          "column in the option `id`, `number` or `category`");
    }
    if (!mapping.extra_names.empty()) {
      table.notes.push_back("left out the extra " + format_column_names(mapping.extra_names));
    }
    return mapping;
  }

  RawRows read_table(const Path& path, const Contents& contents) {
    const auto options = get_table_options(path);
    const auto file = std::make_shared<TableFile>(contents, path, options, false);
    const ColumnMapping mapping = map_columns(*file, options);
    ++tables_;
    for (const auto& name : mapping.absent_names) paths_lacking_column_[name].push_back(path);

    TableBuilder<float> builder;
    builder.keeps_exact = arrays_.exact();
    auto raw = MixedTableReader(*file, schema, mapping, options).read_rows(builder);
    arrange_columns(builder, options);
    const ImageLayout layout = builder.layout;
    auto numbers = std::move(builder).features();
    arrays_.add(path, numbers.cols(), layout, numbers.exact() != nullptr);
    raw.numbers = as_rows<float>(std::move(numbers));
    raw.notes = std::move(file->notes);
    const auto read_row = [file](Index row) { return SourceRow{file->read_cells(row)}; };
    raw.source = {read_row, file->names, {}, mapping.label, mapping.id};
    for (std::size_t c = 0; c < schema.columns.size(); ++c) {
      if (!schema.columns[c].is_used()) continue;
      raw.source.feature_columns.push_back(mapping.indices[c].value_or(0));
    }
    return raw;
  }

  RawRows read_directory(const Path& path) {
    Listing listing(path, expected_ == Expected::words ? FileKind::document
                          : options_.image             ? FileKind::image
                                                       : options_.file_kind);
    const DocumentOptions document_options{options_.encoding, parses_markup};
    auto raw = listing.make_rows();
    if (listing.kind == FileKind::document) {
      raw.words = read_documents(listing, document_options);
      arrays_.add(path, 0, {}, false);
    } else if (!decodes_images) {
      for (Index row = 0; row < raw.rows; ++row) raw.image_files.push_back(listing.get_path(row));
      arrays_.add(path, 0, {}, false);
    } else {
      if (!options_.image) options_.image = choose_image_shape(listing);
      const ImageShape given = *options_.image;
      const ImageShape shape = ends_in_channels(given) ? from_channels_last(given) : given;
      raw.numbers.emplace(read_images(listing, shape));
      arrays_.add(path, shape.size(), {shape}, false);
    }
    raw.source = make_row_source(path, std::move(listing), document_options);
    return raw;
  }

  ReadOptions options_;
  Expected expected_;
  SetReader arrays_;
  Index tables_ = 0;
  std::map<std::string, std::vector<Path>> paths_lacking_column_;
};

}  // namespace layerwise::inline LAYERWISE_ABI::detail::io
