#include "translation/batching/word_collator.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>

#include "tokenmill/base/error.h"

namespace tokenmill::translation {
namespace {

// The copy-attention vocabulary of one example: the unknown token (id 0) and the padding token,
// then the source words by descending count.
class CopyVocab {
 public:
  CopyVocab(const FieldSettings& settings, const Words& source)
      : words{settings.unk_token, settings.pad_token} {
    // `ids_` holds the count of each word until the ids are assigned below.
    for (const std::string_view word : source) ++ids_[word];
    for (const std::string_view special : words) ids_.erase(special);
    auto word_counts = ids_.values();
    std::ranges::sort(word_counts, [](const auto& a, const auto& b) {
      return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    for (const auto& entry : word_counts) words.push_back(entry.first);
    for (std::size_t id = 0; id < words.size(); ++id) ids_[words[id]] = id;
  }

  [[nodiscard]] std::size_t get_id(std::string_view word) const {
    const auto it = ids_.find(word);
    return it == ids_.end() ? 0 : it->second;
  }

  Words words;

 private:
  ankerl::unordered_dense::map<std::string_view, std::size_t> ids_;
};

// In OpenNMT, a limit of 0 means unlimited.
std::size_t resolve_truncation_limit(std::optional<std::uint64_t> max_length) {
  return max_length.value_or(0) > 0 ? *max_length : SIZE_MAX;
}

void check_element_count(std::uint64_t element_count, const char* name) {
  if (element_count > INT32_MAX)
    throw DataError(
        fmt::format("{} would have {} elements, which is 2^31 or more; set `src_seq_length_trunc` "
                    "and `tgt_seq_length_trunc`, or use fewer examples",
                    name, element_count));
}

}  // namespace

WordCollator::WordCollator(const Fields& fields, const WordArrays& arrays)
    : fields_(fields), arrays_(arrays) {
  const FieldSettings& settings = fields.settings;
  const bool has_start_token = !settings.get_start_token().empty();
  // Side 0 is the source, and side 1 the target. The start token is optional only for a language
  // model. Without one, the target omits the first word, because no earlier token predicts it.
  sides_[0] = {.max_word_count = resolve_truncation_limit(settings.src_seq_length_trunc),
               .skipped_count = 0,
               .pad_id = fields.src.get_id(settings.pad_token)};
  sides_[1] = {.max_word_count = resolve_truncation_limit(settings.tgt_seq_length_trunc),
               .skipped_count = has_start_token ? 0U : 1U,
               .end_id = fields.tgt.get_id(settings.eos_token),
               .pad_id = fields.tgt.get_id(settings.pad_token)};
  if (has_start_token)
    sides_[settings.is_lm() ? 0 : 1].start_id = fields.tgt.get_id(settings.get_start_token());
}

void WordCollator::Side::write(const ArrayRow& ids, std::size_t width, std::int64_t* out) const {
  std::int64_t* const row_end = out + width;
  if (start_id) *out++ = *start_id;
  const IndexRange words = get_kept_range(ids.size);
  out = ids.visit_elements(
      [&](auto stored) { return std::copy_n(stored.data() + words.begin, words.size(), out); });
  if (end_id) *out++ = *end_id;
  std::fill(out, row_end, pad_id);
}

WordCollator::Lengths WordCollator::compute_widths(std::span<const WordRow> rows) const {
  Lengths max_lengths{};
  for (const WordRow& row : rows) {
    const auto [source, target] = compute_lengths(row.src.size, row.tgt.size);
    max_lengths = {std::max(max_lengths[0], source), std::max(max_lengths[1], target)};
  }
  return max_lengths;
}

void WordCollator::collate(std::span<const WordRow> rows, BatchWriter& out) const {
  const Lengths widths = compute_widths(rows);
  const bool has_target = widths[1] > 0 || rows.empty();
  check_element_count(rows.size() * std::ranges::max(widths), "a batch");
  std::int64_t* source = out.add_array("src", {rows.size(), widths[0]});
  std::int64_t* source_lengths = out.add_array("src_lengths", {rows.size()});
  if (!fields_.features.empty()) write_features(rows, widths[0], out);
  std::int64_t* target = has_target ? out.add_array("tgt", {rows.size(), widths[1]}) : nullptr;
  std::int64_t* target_lengths = has_target ? out.add_array("tgt_lengths", {rows.size()}) : nullptr;
  for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
    sides_[0].write(rows[row_index].src, widths[0], source + (row_index * widths[0]));
    source_lengths[row_index] = sides_[0].compute_length(rows[row_index].src.size);
    if (!has_target) continue;
    if (compute_lengths(rows[row_index].src.size, rows[row_index].tgt.size)[1] == 0)
      throw DataError("a words row has no target; verify the dataset");
    sides_[1].write(get_target(rows[row_index]), widths[1], target + (row_index * widths[1]));
    target_lengths[row_index] = sides_[1].compute_length(get_target(rows[row_index]).size);
  }
  if (fields_.settings.copy_attn) write_copy_maps(rows, widths, has_target, out);
  if (fields_.settings.lambda_align > 0 && has_target) write_alignments(rows, out);
}

void WordCollator::write_features(std::span<const WordRow> rows, std::size_t width,
                                  BatchWriter& out) const {
  const std::size_t feature_count = fields_.features.size();
  std::vector<std::int64_t> start_ids;
  std::vector<std::int64_t> pad_ids;
  for (const auto& [name, vocab] : fields_.features) {
    if (sides_[0].start_id) start_ids.push_back(vocab.get_id(fields_.settings.get_start_token()));
    pad_ids.push_back(vocab.get_id(fields_.settings.pad_token));
  }
  std::int64_t* ids = out.add_array("src_feats", {rows.size(), width, feature_count});
  for (const WordRow& row : rows) {
    const std::int64_t* const end = ids + (width * feature_count);
    ids = std::ranges::copy(start_ids, ids).out;
    const std::size_t kept_count =
        std::min(sides_[0].get_kept_range(row.src.size).size() * feature_count, row.features.size);
    ids = row.features.visit_elements(
        [&](auto stored) { return std::copy_n(stored.data(), kept_count, ids); });
    for (; ids != end; ++ids) *ids = pad_ids[feature_count - 1 - ((end - ids - 1) % feature_count)];
  }
}

void WordCollator::write_copy_maps(std::span<const WordRow> rows, Lengths widths, bool has_target,
                                   BatchWriter& out) const {
  auto& vocab_texts =
      out.add_item("copy_vocab", Batch::Item::Form::kTexts, LogicalType::kJson).texts;
  std::vector<std::vector<std::size_t>> source_copy_ids(rows.size());
  // The id of each target word in its row's copy vocabulary. OpenNMT calls this array "alignment".
  std::vector<std::int64_t> target_copy_ids(rows.size() * widths[1]);
  std::size_t max_vocab_size = 0;
  Example example;
  for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
    arrays_.restore_example(rows[row_index], example);
    Words source(
        example.get_src().begin(),
        example.get_src().begin() +
            static_cast<std::ptrdiff_t>(sides_[0].get_kept_range(example.get_src().size()).end));
    if (sides_[0].start_id) source.emplace(source.begin(), fields_.settings.get_start_token());
    const CopyVocab vocab(fields_.settings, source);
    vocab_texts.emplace_back(to_json(vocab.words));
    max_vocab_size = std::max(max_vocab_size, vocab.words.size());
    for (const std::string_view word : source)
      source_copy_ids[row_index].push_back(vocab.get_id(word));
    const Words& target = example.get_sides().back();
    const IndexRange kept = sides_[1].get_kept_range(target.size());
    for (std::size_t word_index = kept.begin; has_target && word_index < kept.end; ++word_index)
      target_copy_ids[(row_index * widths[1]) + sides_[1].to_position(word_index)] =
          static_cast<std::int64_t>(vocab.get_id(target[word_index]));
  }
  check_element_count(rows.size() * widths[0] * max_vocab_size, "src_map");
  auto* map =
      out.add_array<float>("src_map", {rows.size(), widths[0], max_vocab_size}, Dtype::kFloat32);
  std::fill_n(map, rows.size() * widths[0] * max_vocab_size, 0.0F);
  for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
    for (std::size_t position = 0; position < source_copy_ids[row_index].size(); ++position)
      map[(((row_index * widths[0]) + position) * max_vocab_size) +
          source_copy_ids[row_index][position]] = 1;
  }
  if (has_target)
    std::ranges::copy(target_copy_ids, out.add_array("alignment", {rows.size(), widths[1]}));
}

void WordCollator::write_alignments(std::span<const WordRow> rows, BatchWriter& out) const {
  // Each triple is a row index, a target position and a source position.
  std::vector<std::size_t> triples;
  for (std::size_t row_index = 0; row_index < rows.size(); ++row_index) {
    const IndexRange kept_source_range = sides_[0].get_kept_range(rows[row_index].src.size);
    const IndexRange kept_target_range = sides_[1].get_kept_range(get_target(rows[row_index]).size);
    for (const auto [source, target] :
         std::span(static_cast<const Example::AlignmentPair*>(rows[row_index].align.data),
                   rows[row_index].align.size / 2)) {
      if (source < kept_source_range.end && target >= kept_target_range.begin &&
          target < kept_target_range.end)
        triples.insert(triples.end(),
                       {row_index, sides_[1].to_position(target), sides_[0].to_position(source)});
    }
  }
  std::ranges::copy(triples, out.add_array("align", {triples.size() / 3, 3}));
}

SpecDict WordCollator::get_spec() const {
  SpecDict spec;
  const auto add = [&](const char* name, TensorSpec tensor) {
    tensor.framework = Framework::kNumpy;
    spec.add(name, {std::move(tensor)});
  };
  add("src",
      TensorSpec("batch, source", "int64").within({0, static_cast<double>(fields_.src.size())}));
  add("src_lengths", TensorSpec("batch", "int64"));
  if (!fields_.features.empty())
    add("src_feats",
        TensorSpec("batch, source, features", "int64", {{"features", fields_.features.size()}}));
  add("tgt",
      TensorSpec("batch, target", "int64").within({0, static_cast<double>(fields_.tgt.size())}));
  add("tgt_lengths", TensorSpec("batch", "int64"));
  if (fields_.settings.copy_attn) {
    spec.add("copy_vocab", {TypeSpec{{"list"}}});
    add("src_map", TensorSpec("batch, source, copies", "float32"));
    add("alignment", TensorSpec("batch, target", "int64"));
  }
  if (fields_.settings.lambda_align > 0) add("align", TensorSpec("pairs, 3", "int64"));
  return spec;
}

}  // namespace tokenmill::translation
