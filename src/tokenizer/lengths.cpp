#include "tokenmill/tokenizer/lengths.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr EnumNames<2> kSides{"Left", "Right"};
constexpr EnumNames<3> kStrategies{"LongestFirst", "OnlyFirst", "OnlySecond"};
constexpr EnumNames<1> kBatchLongest{"BatchLongest"};

Side read_side(Json json) {
  const auto side = json.find("direction");
  return side ? static_cast<Side>(side->choice(kSides)) : Side::kRight;
}

}  // namespace

Truncation Truncation::from_json(Json json) {
  return {json["max_length"].unsigned_integer(), json["stride"].unsigned_integer(),
          static_cast<Strategy>(json["strategy"].choice(kStrategies)), read_side(json)};
}

void Truncation::write_json(JsonWriter& out) const {
  out.object([&] {
    out.member("direction", get_enum_name(side, kSides));
    out.member("max_length", max_length);
    out.member("strategy", get_enum_name(strategy, kStrategies));
    out.member("stride", stride);
  });
}

void Truncation::apply(std::span<Encoding> sequences, std::size_t special_token_count) const {
  // If even the special tokens exceed `max_length`, `tokenizers` does not truncate.
  if (max_length < special_token_count) return;
  const std::size_t capacity = max_length - special_token_count;
  std::size_t total_length = 0;
  for (const Encoding& sequence : sequences) total_length += sequence.size();
  if (total_length <= capacity) return;

  if (capacity == 0 || (strategy == Strategy::kLongestFirst && sequences.size() == 1)) {
    for (Encoding& sequence : sequences) sequence.truncate(capacity, stride, side);
  } else if (strategy == Strategy::kLongestFirst) {
    const std::size_t shorter_index = sequences[0].size() > sequences[1].size() ? 1 : 0;
    const std::size_t shorter_length = std::min(sequences[shorter_index].size(), capacity / 2);
    sequences[shorter_index].truncate(shorter_length, stride, side);
    sequences[1 - shorter_index].truncate(capacity - shorter_length, stride, side);
  } else {
    const std::size_t target_index = strategy == Strategy::kOnlyFirst ? 0 : 1;
    if (target_index == sequences.size())
      throw DataError("Truncation error: Second sequence not provided");
    const std::size_t other_length = total_length - sequences[target_index].size();
    if (other_length >= capacity) {
      throw DataError(
          "Truncation error: Sequence to truncate too short to respect the provided max_length");
    }
    sequences[target_index].truncate(capacity - other_length, stride, side);
  }
}

Padding Padding::from_json(Json json) {
  Padding padding{.multiple_of = json.find<std::uint32_t>("pad_to_multiple_of"),
                  .token = {json["pad_id"].as<TokenId>(), json["pad_type_id"].as<std::uint32_t>(),
                            json["pad_token"].as<std::string>()},
                  .side = read_side(json)};
  const Json strategy = json["strategy"];
  if (strategy.is_object()) {
    padding.length = strategy["Fixed"].as<std::uint32_t>();
  } else {
    static_cast<void>(strategy.choice(kBatchLongest));
  }
  return padding;
}

void Padding::write_json(JsonWriter& out) const {
  out.object([&] {
    out.key("strategy");
    length ? out.object([&] { out.member("Fixed", length); }) : out.value(kBatchLongest[0]);
    out.member("direction", get_enum_name(side, kSides));
    out.member("pad_to_multiple_of", multiple_of);
    out.member("pad_id", token.id);
    out.member("pad_type_id", token.type_id);
    out.member("pad_token", token.text);
  });
}

void Padding::apply(std::span<Encoding> batch) const {
  if (batch.empty()) return;
  const std::size_t multiple = std::max<std::size_t>(multiple_of.value_or(1), 1);
  const std::size_t target_length =
      length.value_or(std::ranges::max_element(batch, {}, &Encoding::size)->size());
  for (Encoding& encoding : batch)
    encoding.pad((target_length + multiple - 1) / multiple * multiple, token, side);
}

}  // namespace tokenmill
