#include "dataset/token_row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill {

TokenRowReader::TokenRowReader(const Dataset& dataset, const StoredField& field)
    : dataset(dataset),
      field(field),
      tokenizer(dataset.load_tokenizer(field.name)),
      is_known_id_(tokenizer.get_id_limit() + 1) {
  const TokenId id_limit = is_known_id_.size() - 1;
  for (TokenId id = 0; id < id_limit; ++id) is_known_id_[id] = tokenizer.id_to_token(id) ? 1 : 0;
  const auto reader = dataset.open_reader(field);
  loss_mask_index_ = reader->get_token_layout().value_or(TokenLayout()).loss_mask_index;
  TokenAffixes affixes = reader->read_token_affixes(id_limit);
  affix_ids = std::move(affixes.ids);
  source_affix_sizes_ = std::move(affixes.affix_lengths_by_source);
  for (const TokenId id : affix_ids.prefix) is_known_id_[id] = 1;
  for (const TokenId id : affix_ids.suffix) is_known_id_[id] = 1;
}

void TokenRowReader::read(std::size_t row_index, Buffer<TokenId>& ids) const {
  const auto fail = [&](std::string_view problem) {
    throw DataError(fmt::format("{}: row {} of {} {}; prepare the dataset again",
                                dataset.get_directory(), row_index, quote(field.name), problem));
  };
  dataset.get_row(field.first_array_index, row_index).visit_elements([&](auto stored) {
    ids.resize(stored.size());
    std::ranges::transform(stored, ids.begin(), [](auto id) { return static_cast<TokenId>(id); });
  });
  const std::size_t id_limit = is_known_id_.size() - 1;
  const auto unknown = std::ranges::find(
      ids, 0, [&](std::size_t id) { return is_known_id_[std::min(id, id_limit)]; });
  if (unknown != ids.end()) fail(fmt::format("has the id {}, which its tokenizer lacks", *unknown));
  if (loss_mask_index_ && dataset.get_row_length(*loss_mask_index_, row_index) != ids.size())
    fail("has a loss mask and ids of different lengths");
  const std::span row_ids(ids);
  const auto [prefix_size, suffix_size] =
      source_affix_sizes_.at(dataset.find_source_index(row_index));
  if (row_ids.size() <
          affix_ids.prefix.size() + prefix_size + suffix_size + affix_ids.suffix.size() ||
      !std::ranges::equal(row_ids.first(affix_ids.prefix.size()), affix_ids.prefix) ||
      !std::ranges::equal(row_ids.last(affix_ids.suffix.size()), affix_ids.suffix)) {
    fail("lacks the BOS or EOS that the manifest specifies");
  }
}

std::string TokenRowReader::decode_row(std::size_t row_index, Buffer<TokenId>& scratch) const {
  read(row_index, scratch);
  const std::span ids = strip_affixes(scratch);
  const auto [prefix_size, suffix_size] = source_affix_sizes_[dataset.find_source_index(row_index)];
  return tokenizer.decode(ids.subspan(prefix_size, ids.size() - prefix_size - suffix_size),
                          /*skip_special_tokens=*/false);
}

}  // namespace tokenmill
