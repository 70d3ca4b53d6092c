#include "translation/field/word_arrays.h"

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace {

[[noreturn]] void throw_damaged_word_row() {
  throw DataError("a words row does not match its vocabularies; prepare the dataset again");
}

// The ids of one channel (source, target or feature), and the indices of its unknown words.
struct ChannelIds {
  void look_up(const Vocab& vocab, const Words& words) {
    ids.resize(words.size());
    vocab.get_ids(words, ids.data());
    unknown_indices.resize(words.size() + 1);
    std::size_t unknown_count = 0;
    for (std::size_t index = 0, unknown_id = vocab.get_unknown_id(); index < words.size();
         unknown_count += ids[index++] == unknown_id ? 1 : 0)
      unknown_indices[unknown_count] = index;
    unknown_indices[unknown_count] = SIZE_MAX;
    unknown_cursor = consumed_word_count = 0;
  }

  // Appends the unknown words among the next `word_count` words to `out`, one per line.
  void write_unknown_words(const Words& words, std::size_t word_count, Buffer<char>& out) {
    for (consumed_word_count += word_count; unknown_indices[unknown_cursor] < consumed_word_count;
         ++unknown_cursor) {
      out.append(words[unknown_indices[unknown_cursor]]);
      out.push_back('\n');
    }
  }

  Buffer<TokenId> ids;
  // Ascending, and terminated by the sentinel SIZE_MAX.
  Buffer<std::size_t> unknown_indices;
  // The position in `unknown_indices` of the next unknown word to write.
  std::size_t unknown_cursor = 0;
  std::size_t consumed_word_count = 0;
};

// Appends the word of every `stride`th id, starting at `first_index`, to `out`. Each unknown id
// consumes one line of `unknown_words`.
void restore_words(const Vocab& vocab, const ArrayRow& ids, std::size_t first_index,
                   std::size_t stride, std::string_view& unknown_words, Words& out) {
  ids.visit_elements([&](auto stored) {
    for (std::size_t index = first_index; index < stored.size(); index += stride) {
      const auto id = static_cast<TokenId>(stored[index]);
      const std::size_t end = id == vocab.get_unknown_id() ? unknown_words.find('\n') : 0;
      if (id >= vocab.size() || end == std::string_view::npos) throw_damaged_word_row();
      out.push_back(id == vocab.get_unknown_id() ? unknown_words.substr(0, end)
                                                 : vocab.get_token(id));
      if (id == vocab.get_unknown_id()) unknown_words.remove_prefix(end + 1);
    }
  });
}

}  // namespace

WordArrays::WordArrays(const Fields& fields, const std::string& name, bool has_target)
    : fields_(fields), has_target_(has_target) {
  const auto add_array = [&](ArrayRow WordRow::* member, const char* suffix, std::size_t id_limit,
                             std::size_t width = 0) {
    members_.push_back(member);
    specs_.push_back(
        {.name = name + "." + suffix, .dtype = select_id_dtype(id_limit), .width = width});
  };
  add_array(&WordRow::src, "src", fields.src.size());
  if (has_target) add_array(&WordRow::tgt, "tgt", fields.tgt.size());
  std::size_t max_feature_vocab_size = 0;
  for (const auto& feature : fields.features)
    max_feature_vocab_size = std::max(max_feature_vocab_size, feature.vocab.size());
  if (max_feature_vocab_size > 0)
    add_array(&WordRow::features, "src_feats", max_feature_vocab_size, fields.features.size());
  if (fields.settings.lambda_align > 0) add_array(&WordRow::align, "align", INT32_MAX, /*width=*/2);
  members_.push_back(&WordRow::unknown_words);
  specs_.push_back({name + ".unknown", Dtype::kUint8, LogicalType::kText});
}

void WordArrays::append(ExampleBuffer& examples, std::span<ArrayBatch> arrays) const {
  using Sizes = ExampleBuffer::Sizes;
  const auto& channels = examples.channels;
  thread_local std::vector<ChannelIds> channel_ids;
  channel_ids.resize(channels.size());
  channel_ids[0].look_up(fields_.src, channels[0]);
  channel_ids[1].look_up(fields_.tgt, channels[1]);
  const std::size_t feature_count = fields_.features.size();
  std::vector<TokenId> feature_ids(channels[0].size() * feature_count);
  for (std::size_t feature_index = 0; feature_index < feature_count; ++feature_index) {
    ChannelIds& labels = channel_ids[2 + feature_index];
    labels.look_up(fields_.features[feature_index].vocab, channels[2 + feature_index]);
    for (std::size_t index = 0; index < labels.ids.size(); ++index)
      feature_ids.at((index * feature_count) + feature_index) = labels.ids[index];
  }

  std::size_t array_index = 0;
  const auto store_ids = [&](std::span<const TokenId> ids, std::size_t Sizes::* size,
                             std::size_t ids_per_item) {
    arrays[array_index].append_ids(ids, specs_[array_index].dtype);
    for (const Sizes& sizes : examples.sizes)
      arrays[array_index].lengths.push_back(sizes.*size * ids_per_item);
    ++array_index;
  };
  store_ids(channel_ids[0].ids, &Sizes::src, 1);
  if (has_target_) store_ids(channel_ids[1].ids, &Sizes::tgt, 1);
  if (feature_count > 0) store_ids(feature_ids, &Sizes::src, feature_count);
  if (fields_.settings.lambda_align > 0)
    store_ids({reinterpret_cast<const TokenId*>(examples.align.data()), 2 * examples.align.size()},
              &Sizes::align, 2);
  Buffer<char>& unknown_words = arrays.back().bytes;
  for (const Sizes& sizes : examples.sizes) {
    const std::size_t start = unknown_words.size();
    for (std::size_t channel_index = 0; channel_index < channels.size(); ++channel_index)
      channel_ids[channel_index].write_unknown_words(
          channels[channel_index], channel_index == 1 ? sizes.tgt : sizes.src, unknown_words);
    arrays.back().lengths.push_back(unknown_words.size() - start);
  }
  examples.clear();
}

std::vector<WordRow> WordArrays::get_rows(std::span<const ArrayBatch> arrays) const {
  std::vector<WordRow> rows(arrays[0].lengths.size());
  for (std::size_t array_index = 0; array_index < specs_.size(); ++array_index) {
    const char* data = arrays[array_index].bytes.data();
    for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
      const ArrayRow row{data, arrays[array_index].lengths[row_index], specs_[array_index].dtype};
      rows[row_index].*members_[array_index] = row;
      data += row.get_bytes().size();
    }
  }
  return rows;
}

void WordArrays::restore_example(const WordRow& row, Example& example) const {
  std::string_view unknown_words = row.unknown_words.get_bytes();
  const std::size_t feature_count = fields_.features.size();
  example.clear(feature_count, row.tgt.size > 0);
  restore_words(fields_.src, row.src, /*first_index=*/0, /*stride=*/1, unknown_words,
                example.get_src());
  restore_words(fields_.tgt, row.tgt, /*first_index=*/0, /*stride=*/1, unknown_words,
                example.get_tgt());
  for (std::size_t feature_index = 0; feature_index < feature_count; ++feature_index)
    restore_words(fields_.features[feature_index].vocab, row.features, feature_index, feature_count,
                  unknown_words, example.features[feature_index]);
  const auto* pairs = static_cast<const Example::AlignmentPair*>(row.align.data);
  example.align.assign(pairs, pairs + (row.align.size / 2));
  if (!unknown_words.empty() || example.has_empty_side() || example.find_misaligned_feature())
    throw_damaged_word_row();
}

}  // namespace tokenmill::translation
