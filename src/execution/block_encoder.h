#pragma once

#include <memory>
#include <vector>

#include "execution/job.h"

namespace tokenmill {

/// The result of encoding one block of input with all fields.
struct EncodedRows {
  /// The rows of the training or the validation split. The arrays exclude dropped rows.
  struct SplitRows {
    std::vector<FieldBatch> fields;
    /// The offset within the block of each row that starts in it.
    std::vector<InputOffset> origins;
    /// The offsets of the dropped rows that have `DroppedRow::records_origin`.
    std::vector<InputOffset> dropped_origins;
  };

  const InputSlice* slice = nullptr;
  /// See FieldRows::block_index.
  std::uint64_t block_index = 0;
  /// The block's offset within the slice, and its size, in lines and rows.
  InputOffset start;
  InputOffset size;
  std::uint64_t input_size = 0;
  /// Whether the block's first row starts in the block, and whether its last row ends there.
  FragmentFlags fragment_flags;
  std::shared_ptr<const RowLayout> layout;
  std::vector<SplitRows> splits;
  /// The number of dropped rows by reason.
  Counts dropped;
  /// The 0-based lines of the block that were dropped because they repeat the header.
  std::vector<std::uint64_t> repeated_header_lines;
  /// Invalid rows in line order. Before a sink of `encode_rows` receives them, their line numbers
  /// are converted from 0-based lines of the block to 1-based lines of the file.
  std::vector<BadRow> rejects;
};

/// Parses blocks and encodes their rows into arrays. Each thread has its own instance.
class BlockEncoder {
 public:
  /// If `fit_passes` is not empty, it has a pass or null for each field. The encoder then feeds the
  /// training rows to those passes, and produces no arrays.
  BlockEncoder(const Job& job, std::span<FitPass* const> fit_passes);
  /// Uses up to `thread_count` threads for very long rows. The caller must set `out.slice` and
  /// `out.block_index`.
  void encode(const Block& block, std::size_t thread_count, EncodedRows& out);

 private:
  void assign_splits(std::size_t source_index);
  void select_rows(bool is_held_out);
  void encode_selected_rows(FieldRows rows, EncodedRows::SplitRows& split);
  void apply_drops(EncodedRows::SplitRows& split, EncodedRows& out);
  void repeat_expanded_rows(EncodedRows::SplitRows& split, std::vector<bool>& dropped);
  [[nodiscard]] std::string get_error_column(std::size_t field_index, const DroppedRow& drop) const;
  [[nodiscard]] std::string serialize_row(std::size_t row_index) const;

  const Job& job_;
  std::vector<std::unique_ptr<FieldEncoder>> encoders_;
  // For each field, the arrays that it fills.
  std::vector<std::vector<ArraySpec>> array_specs_;
  std::span<FitPass* const> fit_passes_;
  RowBatch rows_;
  std::vector<bool> is_held_out_;
  std::vector<std::uint32_t> selected_rows_;
  std::vector<std::vector<std::string_view>> selected_columns_;
};

}  // namespace tokenmill
