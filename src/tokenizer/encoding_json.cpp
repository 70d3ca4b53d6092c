#include <array>
#include <charconv>

#include "tokenizer/token_source.h"
#include "tokenmill/tokenizer/encoding.h"

namespace tokenmill {

Encoding Encoding::from_json(Json json) {
  const std::size_t token_count = json["ids"].size();
  const auto read_token_array = [&](std::string_view key) {
    if (json[key].size() != token_count) json[key].fail("must have the same length as ids");
    return json[key].items();
  };
  const auto ids = read_token_array("ids"), type_ids = read_token_array("type_ids"),
             tokens = read_token_array("tokens"), words = read_token_array("words"),
             offsets = read_token_array("offsets"),
             special_flags = read_token_array("special_tokens_mask"),
             attention_flags = read_token_array("attention_mask");

  std::vector<TokenId> token_ids;
  Alignment alignment;
  for (std::size_t index = 0; index < token_count; ++index) {
    token_ids.push_back(ids[index].as<TokenId>());
    const auto [begin, end] = offsets[index].pair();
    alignment.locations.push_back(
        {begin.as<std::uint32_t>(), end.as<std::uint32_t>(),
         words[index].is_null() ? kNoWord : words[index].as<std::uint32_t>()});
    alignment.token_text_overrides[index] = tokens[index].string();
  }
  const auto source =
      std::make_shared<TokenSource>(std::move(token_ids), std::nullopt, std::move(alignment));

  Encoding encoding;
  encoding.size_ = token_count;
  const auto get_run_key = [](const TokenRun& run) {
    return std::tuple(run.type_id, run.is_special, run.is_attended);
  };
  for (std::size_t index = 0; index < token_count; ++index) {
    const TokenRun run{.source = source,
                       .begin = index,
                       .size = 0,
                       .type_id = type_ids[index].as<std::uint32_t>(),
                       .is_special = special_flags[index].unsigned_integer() != 0,
                       .is_attended = attention_flags[index].unsigned_integer() != 0};
    if (index == 0 || get_run_key(encoding.runs_.back()) != get_run_key(run))
      encoding.runs_.push_back(run);
    ++encoding.runs_.back().size;
  }
  json["sequence_ranges"].for_each_member([&](std::string_view key, Json range) {
    std::size_t sequence_index = 0;
    std::from_chars(key.begin(), key.end(), sequence_index);
    const std::size_t end = range["end"].unsigned_integer(token_count);
    encoding.sequence_ranges_[sequence_index] = {range["start"].unsigned_integer(end), end};
  });
  for (const Json window : json["overflowing"].items())
    encoding.overflowing_.push_back(from_json(window));
  return encoding;
}

void Encoding::write_json(JsonWriter& out) const {
  const std::vector<TokenLocation> locations = get_locations();
  out.object([&] {
    out.member("ids", ids());
    out.member("type_ids", type_ids());
    out.member("tokens", tokens());
    out.key("words").array([&] {
      for (const TokenLocation location : locations)
        out.value(location.word_index == kNoWord ? std::nullopt
                                                 : std::optional(location.word_index));
    });
    out.key("offsets").array([&] {
      for (const TokenLocation location : locations)
        out.value(std::array{location.begin, location.end});
    });
    out.member("special_tokens_mask", special_tokens_mask());
    out.member("attention_mask", attention_mask());
    out.member("overflowing", overflowing_);
    out.key("sequence_ranges").object([&] {
      for (const auto& [sequence_index, range] : sequence_ranges_) {
        out.key(std::to_string(sequence_index)).object([&, span = range] {
          out.member("start", span.begin);
          out.member("end", span.end);
        });
      }
    });
  });
}

}  // namespace tokenmill
