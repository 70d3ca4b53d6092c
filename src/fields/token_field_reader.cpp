#include "fields/token_field_reader.h"

#include <fmt/format.h>

#include "dataset/dataset_table_view.h"
#include "dataset/token_row_reader.h"
#include "tokenizer/token_tables.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

std::string decode_token_row(const TokenRowReader& row_reader, std::size_t row_index) {
  thread_local Buffer<TokenId> ids;
  return row_reader.decode_row(row_index, ids);
}

}  // namespace

std::optional<TokenLayout> TokenFieldReader::get_token_layout() const {
  return TokenLayout{.id_limit =
                         field.get_attributes()["tokenizer"]["id_limit"].unsigned_integer()};
}

FieldReader::RowCheck TokenFieldReader::create_row_check() const {
  return [row_reader = std::make_shared<TokenRowReader>(dataset, field)](IndexRange row_range) {
    Buffer<TokenId> ids;
    for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index)
      row_reader->read(row_index, ids);
  };
}

TableView::Group TokenFieldReader::create_column_group() const {
  const auto row_reader = std::make_shared<TokenRowReader>(dataset, field);
  const auto read = [row_reader](std::size_t row_index, std::vector<Cell>& scratch) {
    return make_single_cell(decode_token_row(*row_reader, row_index), scratch);
  };
  return {{field.name}, read};
}

std::vector<TextOutput> TokenFieldReader::create_text_outputs() const {
  const auto row_reader = std::make_shared<TokenRowReader>(dataset, field);
  const auto append_row = [row_reader](std::size_t row_index, std::string& out) {
    out.append(decode_token_row(*row_reader, row_index));
  };
  return {TextOutput{.append_row = append_row}};
}

// Only the mapping between tokens and ids must match. The other stages of the two tokenizers may
// differ, as they do between a model's tokenizer.json and its Hugging Face tokenizer class.
void TokenFieldReader::check_compatible(const FieldReader& first,
                                        const MixingOptions& /*options*/) const {
  const auto get_fingerprint = [](const FieldReader& reader) {
    return reader.field.get_attributes()["tokenizer"]["fingerprint"].string();
  };
  if (get_fingerprint(*this) == get_fingerprint(first)) return;
  if (const auto difference = describe_token_table_difference(
          dataset.load_tokenizer(field.name), first.dataset.load_tokenizer(first.field.name)))
    throw UsageError(fmt::format(
        "{}: its {} has another tokenizer than that of {}, so their ids cannot be mixed: {}",
        dataset.get_directory(), quote(field.name), first.dataset.get_directory(), *difference));
}

void TokenFieldReader::write_row(std::size_t row_index, JsonWriter& out) const {
  std::vector<TokenId> ids;
  dataset.get_row(field.first_array_index, row_index).visit_elements([&](auto stored) {
    for (const auto id : stored) ids.push_back(static_cast<TokenId>(id));
  });
  out.object([&] {
    out.member("ids", ids);
    if (const auto mask_index = get_token_layout()->loss_mask_index)
      dataset.get_row(*mask_index, row_index).visit_elements([&](auto mask) {
        out.member("loss_mask", mask);
      });
    out.member("text",
               dataset.load_tokenizer(field.name).decode(ids, /*skip_special_tokens=*/false));
  });
}

std::vector<ArrowColumn> TokenFieldReader::read_arrow_columns(IndexRange row_range,
                                                              bool is_model_input) const {
  std::vector<ArrowColumn> columns;
  columns.push_back(read_field_column(dataset, field, row_range, /*contains_ids=*/true));
  if (is_model_input) columns[0].name = "input_ids";
  return columns;
}

}  // namespace tokenmill
