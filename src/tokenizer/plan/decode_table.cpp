#include "tokenizer/plan/decode_table.h"

#include <algorithm>
#include <cstring>

#include "base/bits.h"
#include "text/utf8.h"
#include "tokenizer/decoders/joiners.h"
#include "tokenizer/models/models.h"
#include "tokenizer/sequence.h"

namespace tokenmill {

// The joined bytes. Each run of byte tokens is validated as UTF-8 when it ends.
class DecodeTable::Output {
 public:
  Buffer<char> bytes;

  void add(std::string_view text, bool is_byte) {
    if (!is_byte || run_.end != bytes.size()) end_run();
    bytes.append(text);
    if (is_byte) run_.end = bytes.size();
  }

  void end_run() {
    if (!run_.empty() && utf8::find_invalid(run_.slice(bytes.view()))) {
      const std::string suffix(bytes.view().substr(run_.end));
      bytes.resize(run_.begin);
      for (std::size_t count = run_.size(); count > 0; --count)
        bytes.append(decoders::ByteFallback::kReplacementChar);
      bytes.append(suffix);
    }
    run_ = {bytes.size(), bytes.size()};
  }

 private:
  IndexRange run_;
};

DecodeTable::DecodeTable(const Engine& engine, const std::shared_ptr<const Decoder>& decoder)
    : engine_(engine), decoder_(decoder), is_special_(engine.get_id_limit()) {
  analyze_chain(decoder);
  for (const AddedToken& token : engine.stages.added_tokens) {
    is_special_[token.id] = token.was_special && engine.id_to_token(token.id) == token.content;
  }
  memory_ = allocate_table((is_special_.size() + 1) * sizeof(Slot));
  slots_ = {static_cast<Slot*>(memory_.get()), is_tabulated_ ? is_special_.size() : 0};
  for (TokenId id = 0; id < slots_.size(); ++id) {
    Slot& slot = slots_[id] = {.size = kAbsent};
    if (!engine.id_to_token(id)) continue;
    DecodedToken token = rewrite_token(id, {});
    if (is_special_[id] || token.bytes.empty() || token.bytes.size() > slot.bytes.size()) {
      const std::size_t overflow_index = overflow_tokens_.size();
      std::memcpy(slot.bytes.data(), &overflow_index, sizeof overflow_index);
      slot.size = kOverflow;
      overflow_tokens_.push_back(std::move(token));
    } else {
      slot.size = token.bytes.copy(slot.bytes.data(), slot.bytes.size());
      if (token.is_byte) slot.size = kByte;
    }
  }
}

void DecodeTable::analyze_chain(const std::shared_ptr<const Decoder>& decoder) {
  const Components<Decoder> chain = flatten_components(decoder);
  std::span rest(chain);
  while (const auto stage = pop_front_if_type<decoders::TokenwiseDecoder>(rest))
    stages_before_join_.push_back(stage.get());
  has_byte_tokens_ = std::ranges::any_of(chain, [](const auto& stage) {
    return dynamic_cast<const decoders::ByteFallback*>(stage.get()) != nullptr;
  });
  const bool has_byte_fallback = pop_front_if_type<decoders::ByteFallback>(rest) != nullptr;
  is_byte_level_ = !has_byte_fallback && pop_front_if_type<decoders::ByteLevel>(rest) != nullptr;
  const bool joins_tokens = is_byte_level_ || pop_front_if_type<decoders::Fuse>(rest) != nullptr;
  has_late_byte_fallback_ = has_byte_tokens_ && !has_byte_fallback;
  is_tabulated_ = (joins_tokens || rest.empty()) && !has_late_byte_fallback_;
  stages_after_join_.assign(rest.begin(), rest.end());
  const auto stage_after_join = pop_front_if_type<decoders::TokenwiseDecoder>(rest);
  is_append_only_ =
      is_tabulated_ && rest.empty() &&
      (stage_after_join == nullptr || stage_after_join->is_single_prefix_strip()) &&
      std::ranges::none_of(stages_before_join_, &decoders::TokenwiseDecoder::depends_on_is_last);
}

DecodeTable::DecodedToken DecodeTable::rewrite_token(TokenId id, Position position) const {
  std::string token(engine_.id_to_token(id).value_or(""));
  if (!decoder_ && !position.is_first) token.insert(0, " ");
  for (const auto* stage : stages_before_join_) stage->rewrite_token(token, position);
  if (is_byte_level_) decoders::ByteLevel::to_bytes(token);
  const auto byte = has_byte_tokens_ ? models::ByteTokens::parse_byte(token) : std::nullopt;
  return {byte ? std::string(1, static_cast<char>(*byte)) : std::move(token), byte.has_value()};
}

bool DecodeTable::is_decoded(TokenId id, bool skip_special_tokens) const {
  if (id < slots_.size() && slots_[id].size <= kByte) return true;
  return id < is_special_.size() && !(skip_special_tokens && is_special_[id]) &&
         engine_.id_to_token(id);
}

bool DecodeTable::is_byte_token(TokenId id) const {
  if (id < slots_.size() && slots_[id].size <= kByte) return slots_[id].size == kByte;
  return has_byte_tokens_ && models::ByteTokens::parse_byte(engine_.id_to_token(id).value_or(""));
}

std::optional<std::string> DecodeTable::decode_continuation(std::span<const TokenId> ids) const {
  if (!is_append_only_) return std::nullopt;
  std::string text;
  for (const TokenId id : ids) {
    if (id >= slots_.size() || slots_[id].size == kAbsent) return std::nullopt;
    const Slot& slot = slots_[id];
    const std::string_view bytes =
        slot.size == kOverflow
            ? overflow_tokens_[load<std::size_t>(&slot)].bytes
            : std::string_view(slot.bytes.data(), slot.size == kByte ? 1 : slot.size);
    // An empty token ends a run of byte tokens, which the joined text would not show.
    if (bytes.empty()) return std::nullopt;
    text += bytes;
  }
  if (!utf8::find_invalid(text)) return text;
  return is_byte_level_ ? std::optional(utf8::replace_invalid(text)) : std::nullopt;
}

std::string DecodeTable::decode(std::span<const TokenId> ids, bool skip_special_tokens) const {
  const auto is_included = [&](TokenId id) { return is_decoded(id, skip_special_tokens); };
  const TokenId* first = std::to_address(std::ranges::find_if(ids, is_included));
  const TokenId* last = ids.data() + ids.size();
  while (last != first && !is_included(last[-1])) --last;
  if (!is_tabulated_ || first == last) return decode_with_reference(ids, skip_special_tokens);
  --last;

  // The slots hold interior tokens. A decoder may rewrite the first and the last differently.
  Output output;
  const auto add_token = [&](const DecodedToken& token) { output.add(token.bytes, token.is_byte); };
  add_token(rewrite_token(*first, {.is_first = true, .is_last = first == last}));
  for (const TokenId* id = first + 1; id < last; ++id) {
    constexpr std::ptrdiff_t kBlockSize = 1024;
    constexpr std::ptrdiff_t kPrefetchDistance = 48;
    char* out = output.bytes.prepare_append(kBlockSize * sizeof(Slot));
    const std::span slots(slots_);
    for (const TokenId* end = id + std::min(kBlockSize, last - id - 1);
         id < end && *id < slots.size() && slots[*id].size < kByte; ++id) {
      __builtin_prefetch(slots.data() + id[std::min(kPrefetchDistance, last - id)]);
      const Slot& slot = slots[*id];
      const std::size_t size = slot.size;
      std::memcpy(out, &slot, sizeof slot);
      out += size;
    }
    output.bytes.commit_append(out);
    if (*id >= slots.size()) continue;
    const Slot& slot = slots[*id];
    if (slot.size == kOverflow) {
      if (!skip_special_tokens || !is_special_[*id])
        add_token(overflow_tokens_[load<std::size_t>(&slot)]);
    } else if (slot.size != kAbsent) {
      output.add({slot.bytes.data(), slot.size == kByte ? 1U : slot.size}, slot.size == kByte);
    }
  }
  if (last != first) add_token(rewrite_token(*last, {.is_first = false, .is_last = true}));
  output.end_run();

  std::vector<std::string> text;
  text.push_back(is_byte_level_ ? utf8::replace_invalid(output.bytes.view())
                                : std::string(output.bytes.view()));
  for (const auto& stage : stages_after_join_) stage->decode_chain(text);
  return text.size() == 1 ? std::move(text[0]) : decoders::join_strings(text);
}

std::string DecodeTable::decode_with_reference(std::span<const TokenId> ids,
                                               bool skip_special_tokens) const {
  std::vector<std::string> tokens;
  for (const TokenId id : ids) {
    if (is_decoded(id, skip_special_tokens)) tokens.emplace_back(*engine_.id_to_token(id));
  }
  return decoder_ ? decoder_->decode(std::move(tokens)) : "";
}

}  // namespace tokenmill
