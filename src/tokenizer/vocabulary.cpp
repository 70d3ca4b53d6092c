#include "tokenmill/tokenizer/vocabulary.h"

#include <ankerl/unordered_dense.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/bits.h"
#include "base/plan_archive.h"
#include "tokenmill/base/buffer.h"
#include "tokenmill/base/error.h"

namespace tokenmill {

// An open-addressing hash table whose probes can be prefetched, because loading a large BPE model
// takes a million lookups. Each record stores a token next to its id, usually in one cache line.
class Vocabulary::Table {
 public:
  explicit Table(std::span<const Entry> entries) {
    std::size_t record_bytes = 1;
    TokenId id_limit = 0;
    for (const Entry& entry : entries) {
      record_bytes += kHeaderSize + entry.token.size();
      id_limit = std::max(id_limit, entry.id + 1);
    }
    if (record_bytes > UINT32_MAX) throw DataError("a vocabulary holds at most 4 GiB of text");
    Buffer<char> records;
    records.resize(record_bytes);
    records[0] = 0;  // Offset 0 is reserved to mean "no record".
    Buffer<Slot> slots;
    // At most two thirds of the slots are used, and at least one is empty.
    slots.resize(std::bit_ceil((entries.size() * 3 / 2) + 1));
    std::ranges::fill(slots, Slot{});
    std::vector<std::uint32_t> record_offsets(id_limit);
    // `find_slot` reads the arrays through the members while these spans fill them.
    const std::span records_out(records);
    const std::span slots_out(slots);
    records_ = make_shared_span(std::move(records));
    slots_ = make_shared_span(std::move(slots));

    // A ring buffer: each token is hashed `kPrefetchDistance` iterations before it is inserted.
    std::array<std::uint64_t, kPrefetchDistance> hashes{};
    std::uint32_t record_offset = 1;
    for (std::size_t prefetch_index = 0; prefetch_index < entries.size() + kPrefetchDistance;
         ++prefetch_index) {
      const std::uint64_t token_hash = hashes[prefetch_index % kPrefetchDistance];
      if (prefetch_index < entries.size())
        prefetch_slot(hashes[prefetch_index % kPrefetchDistance] =
                          compute_hash(entries[prefetch_index].token));
      if (prefetch_index < kPrefetchDistance) continue;
      const auto [token, id] = entries[prefetch_index - kPrefetchDistance];
      Slot& slot = slots_out[find_slot(token, token_hash)];
      size_ += slot.record_offset == 0 ? 1 : 0;
      has_duplicates_ |= slot.record_offset != 0;
      slot = {static_cast<std::uint32_t>(token_hash >> 32), record_offset};
      record_offsets[id] = record_offset;
      const std::array header{id, static_cast<std::uint32_t>(token.size())};
      std::memcpy(&records_out[record_offset], header.data(), kHeaderSize);
      record_offset +=
          kHeaderSize + token.copy(records_out.data() + record_offset + kHeaderSize, token.size());
    }
    record_offsets_ = make_shared_span(std::move(record_offsets));
  }

  void transfer(PlanArchive& archive) {
    archive(records_, slots_, record_offsets_, size_, has_duplicates_);
  }

  static std::uint64_t compute_hash(std::string_view token) {
    return ankerl::unordered_dense::hash<std::string_view>{}(token);
  }
  void prefetch_slot(std::uint64_t hash) const { __builtin_prefetch(&slots_[get_home_slot(hash)]); }
  void prefetch_record(std::uint64_t hash) const {
    __builtin_prefetch(&records_[slots_[get_home_slot(hash)].record_offset]);
  }

  [[nodiscard]] std::optional<TokenId> find_id(std::string_view token, std::uint64_t hash) const {
    const std::uint32_t record_offset = slots_[find_slot(token, hash)].record_offset;
    return record_offset == 0 ? std::nullopt : std::optional(read_entry(record_offset).id);
  }
  [[nodiscard]] std::optional<std::string_view> find_token(TokenId id) const {
    if (id >= record_offsets_.size() || record_offsets_[id] == 0) return std::nullopt;
    return read_entry(record_offsets_[id]).token;
  }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t get_id_limit() const { return record_offsets_.size(); }

  [[nodiscard]] std::vector<Entry> get_entries() const {
    std::vector<Entry> unique_entries;
    unique_entries.reserve(size_);
    for (std::size_t record_offset = 1; record_offset < records_.size();) {
      const Entry entry = read_entry(record_offset);
      if (!has_duplicates_ ||
          slots_[find_slot(entry.token, compute_hash(entry.token))].record_offset ==
              record_offset) {
        unique_entries.push_back(entry);
      }
      record_offset += kHeaderSize + entry.token.size();
    }
    if (!std::ranges::is_sorted(unique_entries, {}, &Entry::id))
      std::ranges::stable_sort(unique_entries, {}, &Entry::id);
    return unique_entries;
  }

  static constexpr std::size_t kPrefetchDistance = 32;

 private:
  // A record is a 4-byte id, a 4-byte size and the token's bytes.
  static constexpr std::size_t kHeaderSize = 8;
  struct Slot {
    // The high 32 bits of the token's hash.
    std::uint32_t tag = 0;
    std::uint32_t record_offset = 0;
  };

  [[nodiscard]] Entry read_entry(std::size_t record_offset) const {
    const char* record = &records_[record_offset];
    return {{record + kHeaderSize, load<std::uint32_t>(record + 4)}, load<TokenId>(record)};
  }
  [[nodiscard]] std::size_t get_home_slot(std::uint64_t hash) const {
    return hash & (slots_.size() - 1);
  }

  // Returns the index of the slot that holds `token`, or else of the empty slot that ends the
  // probe.
  [[nodiscard]] std::size_t find_slot(std::string_view token, std::uint64_t hash) const {
    for (std::size_t index = get_home_slot(hash);; index = get_home_slot(index + 1)) {
      const Slot slot = slots_[index];
      if (slot.record_offset == 0 ||
          (slot.tag == hash >> 32 && read_entry(slot.record_offset).token == token)) {
        return index;
      }
    }
  }

  SharedSpan<char> records_;
  SharedSpan<Slot> slots_;
  // The offset in `records_` for each id, or 0 for an unused id.
  SharedSpan<std::uint32_t> record_offsets_;
  std::size_t size_ = 0;
  bool has_duplicates_ = false;
};

Vocabulary::Vocabulary(std::span<const Entry> entries, SizeMode size_mode)
    : table_(std::make_shared<Table>(entries)),
      size_(size_mode == SizeMode::kIds ? entries.size() : table_->size()) {}

void Vocabulary::transfer(PlanArchive& archive) {
  const auto table = std::make_shared<Table>(*table_);
  archive(*table, size_);
  table_ = table;
}

Vocabulary Vocabulary::from_json(Json json) {
  Buffer<Entry> entries;
  entries.prepare_append(json.size());
  json.for_each_member([&](std::string_view token, Json id) {
    entries.push_back({token, static_cast<TokenId>(id.unsigned_integer(kMaxId))});
  });
  return Vocabulary(entries);
}

void Vocabulary::write_json(JsonWriter& out) const {
  out.object([&] {
    for (const auto [token, id] : get_entries()) out.member(token, id);
  });
}

std::optional<TokenId> Vocabulary::find_id(std::string_view token) const {
  return table_->find_id(token, Table::compute_hash(token));
}

void Vocabulary::find_ids(std::span<const std::string_view> tokens, TokenId missing_id,
                          TokenId* out) const {
  std::array<std::uint64_t, 2 * Table::kPrefetchDistance> hashes{};
  while (!tokens.empty()) {
    const std::size_t batch_size = std::min(tokens.size(), hashes.size());
    for (std::size_t index = 0; index < batch_size; ++index) {
      table_->prefetch_slot(hashes[index] = Table::compute_hash(tokens[index]));
    }
    for (std::size_t index = 0; index < batch_size; ++index) table_->prefetch_record(hashes[index]);
    for (std::size_t index = 0; index < batch_size; ++index) {
      *out++ = table_->find_id(tokens[index], hashes[index]).value_or(missing_id);
    }
    tokens = tokens.subspan(batch_size);
  }
}

std::optional<std::string_view> Vocabulary::find_token(TokenId id) const {
  return table_->find_token(id);
}

std::size_t Vocabulary::get_id_limit() const { return table_->get_id_limit(); }
std::vector<Vocabulary::Entry> Vocabulary::get_entries() const { return table_->get_entries(); }

}  // namespace tokenmill
