#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/row_reader.h"
#include "recipe/error_location.h"
#include "tokenmill/base/error.h"
#include "tokenmill/execution/run_options.h"
#include "tokenmill/fields/field.h"
#include "tokenmill/io/object_store.h"
#include "tokenmill/recipe/recipe.h"

namespace tokenmill {

/// The input of one shard. Units depend only on the inputs and the recipe.
using WorkUnit = std::vector<InputSlice>;

/// A recipe with its input files resolved and its fields loaded.
struct Job {
  /// If not null, `field_override` replaces the first field. A worker sets `driver_inputs`, which
  /// lists the files of each source as resolved by the driver, the process that started the job.
  Job(const Recipe& recipe, const RunOptions& options,
      std::unique_ptr<Field> field_override = nullptr, std::optional<Json> driver_inputs = {});

  /// Returns the array specs of all fields, in order.
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const;
  [[nodiscard]] std::vector<WorkUnit> plan_work_units() const;
  /// Returns false if an input is a pipe or in-memory data, which cannot be read again.
  [[nodiscard]] bool are_all_inputs_regular_files() const;
  /// Throws UsageError if an input is a pipe or in-memory data. The message names `consumer_name`,
  /// such as "workers".
  void check_inputs_are_files(std::string_view consumer_name) const;
  /// Returns the FileStatus::identity of each input file.
  [[nodiscard]] std::set<std::string> get_input_identities() const;
  /// Throws UsageError if the identity of the file at `path` is in `input_identities`, or if the
  /// file exists and `options.overwrite` is not set.
  void check_can_write(const std::string& path,
                       const std::set<std::string>& input_identities) const;
  /// Adds the size of `unit`, which this process does not read, to the progress counter.
  void add_unit_progress(const WorkUnit& unit) const;
  /// Returns the directory of the training split, then that of the validation split if any.
  [[nodiscard]] std::vector<std::string> get_split_directories() const;
  [[nodiscard]] std::size_t get_file_index(const InputFile& file) const {
    return &file - inputs.files.data();
  }
  [[nodiscard]] std::size_t get_source_index(const InputFile& file) const {
    return source_indices[get_file_index(file)];
  }
  /// Returns one slice per input file, covering the whole file.
  [[nodiscard]] std::vector<InputSlice> get_whole_file_slices() const;
  [[noreturn]] void throw_empty_source_error(std::size_t source_index) const;
  [[nodiscard]] bool has_validation() const {
    return split_key_field_index || !validation_sources.empty();
  }
  /// Returns true if all rows of the recipe's source at `source_index` are held out.
  [[nodiscard]] bool is_validation_source(std::size_t source_index) const;

  const Recipe& recipe;
  const RunOptions& options;
  Storage& storage;
  /// Pins each branch of a versioned repository to one commit. Unset in a worker, whose own
  /// RevisionScope holds the commits that the driver pinned.
  std::optional<RevisionScope> revision_scope;
  Inputs inputs;
  /// For each input file, the index of its source in the recipe.
  std::vector<std::size_t> source_indices;
  std::vector<std::unique_ptr<Field>> fields;
  bool has_field_override;
  /// The fields that have been fitted to the data.
  std::vector<const Field*> fitted_fields;
  /// The index of each field's first column among all columns, then the total column count.
  std::vector<std::size_t> column_starts{0};
  /// The names of the sources whose rows are all held out.
  std::vector<std::string> validation_sources;
  /// The index of the field whose values are hashed to hold out rows, if a fraction is held out.
  std::optional<std::size_t> split_key_field_index;
  std::unique_ptr<RowReaderFactory> reader_factory;

 private:
  /// Returns an offset at or shortly after `start_offset` where every field allows the long row
  /// `text` to be split into fragments, or nullopt.
  [[nodiscard]] std::optional<std::size_t> find_split_offset(std::string_view text,
                                                             std::size_t start_offset) const;
  [[nodiscard]] Inputs find_files(const SourceOptions& source) const;
  void check_splits_are_disjoint() const;
  void add_source(const SourceOptions& source, Inputs source_inputs);
  [[nodiscard]] std::unique_ptr<Field> make_field(const FieldOptions& field) const;
};

}  // namespace tokenmill
