#include "fields/chat/chat_field_reader.h"

#include <fmt/format.h>

#include "tokenmill/dataset/summary.h"

namespace tokenmill {
namespace {

// A counter that the summary shows if it is not 0.
struct OptionalCounter {
  const char* key;
  const char* label;
  const char* description;
};

constexpr auto kOptionalCounters = std::to_array<OptionalCounter>({
    {"control_texts", "  control", "control-token text kept as text"},
    {"dropped_reasoning", "  reasoning", "turns whose reasoning the template omitted"},
    {"extra_samples", "  per turn", "samples beyond one for each row"},
    {"cut_tokens", "  cut", "tokens removed by max_length"},
});

}  // namespace

std::optional<TokenLayout> ChatFieldReader::get_token_layout() const {
  auto layout = TokenFieldReader::get_token_layout();
  layout->pad_id = field.get_attributes().get<std::uint64_t>("pad_id", 0);
  layout->loss_mask_index = field.first_array_index + 1;
  layout->is_prompt = field.get_attributes().get("is_prompt", false);
  return layout;
}

std::vector<SummaryLine> ChatFieldReader::summarize_field() const {
  const Counts& counts = field.entry->counts;
  const std::uint64_t token_count = counts.get_count("tokens");
  const std::uint64_t trained_count = counts.get_count("trained_tokens");
  std::vector<SummaryLine> lines;
  lines.emplace_back(field.name, fmt::format("{} tokens, {} trained on ({:.1f}%)",
                                             format_count(token_count), format_count(trained_count),
                                             100 * compute_rate(trained_count, token_count)));
  for (const auto& [key, label, description] : kOptionalCounters) {
    if (const std::uint64_t count = counts.get_count(key); count > 0)
      lines.emplace_back(label, fmt::format("{}: {}", description, format_count(count)));
  }
  return lines;
}

std::vector<MeasuredArray> ChatFieldReader::list_measured_arrays() const {
  return {{.array_index = field.first_array_index}};
}

std::vector<ArrowColumn> ChatFieldReader::read_arrow_columns(IndexRange row_range,
                                                             bool is_model_input) const {
  const TokenLayout layout = *get_token_layout();
  const std::string prefix = is_model_input ? "" : field.name + "_";
  const ArraySpec spec{field.name, Dtype::kInt32};
  std::vector<ArrowColumn> columns;
  columns.push_back(to_arrow_column(prefix + "input_ids", spec,
                                    read_int32_rows(dataset, field.first_array_index, row_range)));
  if (layout.is_prompt) return columns;
  ArrayBatch labels = read_int32_rows(dataset, field.first_array_index, row_range);
  auto* row_labels = reinterpret_cast<std::int32_t*>(labels.bytes.data());
  for (std::size_t row_index = row_range.begin; const std::uint64_t length : labels.lengths) {
    apply_loss_mask(dataset.get_row(*layout.loss_mask_index, row_index++),
                    std::span(row_labels, length));
    row_labels += length;
  }
  columns.push_back(to_arrow_column(prefix + "labels", spec, std::move(labels)));
  return columns;
}

}  // namespace tokenmill
