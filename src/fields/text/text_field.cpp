#include "tokenmill/fields/text/text_field.h"

#include <fmt/format.h>

#include <algorithm>

#include "fields/saved_tokenizer.h"
#include "fields/text/eos.h"
#include "tokenmill/base/error.h"
#include "tokenmill/fields/source_affixes.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace tokenmill {
namespace {

Dtype choose_dtype(IdWidth width, std::size_t id_limit) {
  const bool fits_uint16 = select_id_dtype(id_limit) == Dtype::kUint16;
  if (width == IdWidth::kUint16 && !fits_uint16) {
    throw OptionError(
        "dtype",
        fmt::format("dtype uint16 cannot hold this tokenizer's {} ids; use int32", id_limit));
  }
  const bool allows_uint16 = width == IdWidth::kAuto || width == IdWidth::kUint16;
  return fits_uint16 && allows_uint16 ? Dtype::kUint16 : Dtype::kInt32;
}

class TextField final : public Field {
 public:
  TextField(TextFieldOptions options, ModelDirectory directory, std::string stored_name,
            std::span<const SourceOptions> sources)
      : options_(std::move(options)),
        tokenizer_(directory.load_text_tokenizer()),
        eos_(choose_eos(options_.eos, tokenizer_, directory)),
        dtype_(choose_dtype(options_.dtype, tokenizer_.get_id_limit())),
        saved_tokenizer_(tokenizer_, std::move(stored_name)) {
    if (options_.add_special_tokens) {
      const auto& tokenizer_affixes = tokenizer_.get_affix_ids();
      if (!tokenizer_affixes)
        throw DataError(directory.get_tokenizer_path() +
                        ": its post-processor repeats or drops the text");
      affix_ids_ = *tokenizer_affixes;
    }
    affix_ids_.prefix.append_range(encode_affix("prefix", options_.prefix));
    affix_ids_.suffix.insert_range(affix_ids_.suffix.begin(),
                                   encode_affix("suffix", options_.suffix));
    for (const SourceOptions& source : sources) add_source_affixes(source);
    if (!eos_) return;
    if (auto note = describe_eod_mismatch(*eos_, tokenizer_, directory))
      notes_.push_back(std::move(*note));
    if (affix_ids_.suffix.empty() || affix_ids_.suffix.back() != eos_->id)
      affix_ids_.suffix.push_back(eos_->id);
    const auto& added = tokenizer_.get_definition().added_tokens;
    if (std::ranges::contains(added, eos_->id, &AddedToken::id)) literal_eos_id_ = eos_->id;
  }

  [[nodiscard]] const std::string& get_name() const override { return options_.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(options_);
  }
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override {
    return {{get_name(), dtype_}};
  }
  [[nodiscard]] Spec get_spec() const override {
    return {TensorSpec(get_length_dimension_name(get_name()), std::string(get_dtype_name(dtype_)))
                .within({0, static_cast<double>(tokenizer_.get_id_limit())})};
  }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override {
    return std::make_unique<Encoder>(*this);
  }
  [[nodiscard]] std::optional<std::size_t> find_split_offset(std::string_view value,
                                                             std::size_t from) const override {
    return tokenizer_.find_split_offset(value, from);
  }

  void write_manifest_entry(JsonWriter& out) const override {
    out.member("tokenizer", saved_tokenizer_);
    out.member("eos", eos_);
    out.member("ids_before", affix_ids_.prefix);
    out.member("ids_after", affix_ids_.suffix);
    out.key("sources").object([&] {
      for (const auto& [source_name, affixes] : source_affixes_) {
        if (affixes.prefix.empty() && affixes.suffix.empty()) continue;
        out.key(source_name).object([&] {
          out.member("ids_before", affixes.prefix);
          out.member("ids_after", affixes.suffix);
        });
      }
    });
  }
  [[nodiscard]] std::vector<StoredFile> get_stored_files() const override {
    return {saved_tokenizer_.get_stored_file()};
  }
  [[nodiscard]] std::vector<std::string> get_notes() const override { return notes_; }

 private:
  class Encoder final : public FieldEncoder {
   public:
    explicit Encoder(const TextField& field) : field_(field) {}

    void encode(const FieldRows& rows, FieldBatch& out) override {
      const std::span values = rows.columns[0];
      const FragmentFlags fragment_flags = rows.fragment_flags;
      texts_.assign(values.begin(), values.end());
      tokenize(fragment_flags, rows.thread_count, out.dropped_rows);
      std::uint64_t& byte_count = out.counts["bytes"];
      for (const std::string_view value : values) byte_count += value.size();
      out.counts["special_texts"] = batch_.special_text_count;
      const auto unknown_id = field_.tokenizer_.get_definition().model->find_unknown_token_id();
      out.counts["unknown_tokens"] = unknown_id ? std::ranges::count(batch_.ids, *unknown_id) : 0;
      count_lossy_rows(values, fragment_flags, out.counts);
      const AffixIds affix_ids = field_.get_affix_ids(rows.source_index);
      field_.dtype_ == Dtype::kUint16 ? store_ids<std::uint16_t>(affix_ids, fragment_flags, out)
                                      : store_ids<std::uint32_t>(affix_ids, fragment_flags, out);
    }

    void count_kept_rows(FieldBatch& batch) const override {
      batch.counts["tokens"] = batch.arrays[0].bytes.size() / get_element_size(field_.dtype_);
    }

   private:
    void tokenize(FragmentFlags fragment_flags, std::size_t thread_count,
                  std::vector<DroppedRow>& dropped_rows) {
      const IdOptions options{.add_special_tokens = false,
                              .parse_special_tokens = field_.options_.parse_special_tokens,
                              .thread_count = thread_count,
                              .continues_text = !fragment_flags.starts_first_row};
      try {
        return field_.tokenizer_.encode_batch_ids(texts_, options, batch_);
      } catch (const DataError&) {
        // The tokenizer rejects some text. Drop each row that fails when encoded by itself, and
        // encode the rest.
        for (std::size_t row_index = 0; row_index < texts_.size(); ++row_index)
          try_encode_row(row_index, options, dropped_rows);
      }
      field_.tokenizer_.encode_batch_ids(texts_, options, batch_);
    }

    void try_encode_row(std::size_t row_index, IdOptions options,
                        std::vector<DroppedRow>& dropped_rows) {
      options.continues_text &= row_index == 0;
      try {
        field_.tokenizer_.encode_batch_ids({&texts_[row_index], 1}, options, batch_);
      } catch (const DataError& error) {
        dropped_rows.push_back({.row_index = row_index, .error = error.what()});
        texts_[row_index] = "";
      }
    }

    // Decodes the first ids of the batch, and counts the rows that do not round-trip. A sample is
    // enough, because a lossy tokenizer changes nearly every text.
    void count_lossy_rows(std::span<const std::string_view> values, FragmentFlags fragment_flags,
                          Counts& counts) const {
      constexpr std::size_t kMaxSampledIds = 2048;
      // The last ids of a truncated row may encode an incomplete character.
      constexpr std::size_t kIgnoredTailBytes = 64;
      std::uint64_t& sampled_count = counts["sampled_rows"];
      std::uint64_t& lossy_count = counts["lossy_rows"];
      for (std::size_t row_index = fragment_flags.starts_first_row ? 0 : 1;
           row_index < values.size() && batch_.offsets[row_index] < kMaxSampledIds;
           ++row_index, ++sampled_count) {
        const std::span ids = batch_[row_index];
        const std::string text = field_.tokenizer_.decode(
            ids.first(std::min(ids.size(), kMaxSampledIds)), /*skip_special_tokens=*/false);
        const bool round_trips =
            ids.size() <= kMaxSampledIds
                ? values[row_index] == text
                : values[row_index].starts_with(
                      text.substr(0, text.size() - std::min(text.size(), kIgnoredTailBytes)));
        lossy_count += round_trips ? 0 : 1;
      }
    }

    template <class Id>
    void store_ids(const AffixIds& affix_ids, FragmentFlags fragment_flags, FieldBatch& out) const {
      ArrayBatch& array = out.arrays[0];
      const std::size_t max_id_count =
          batch_.ids.size() + (batch_.size() * (affix_ids.prefix.size() + affix_ids.suffix.size()));
      Id* const first =
          reinterpret_cast<Id*>(array.bytes.prepare_append(max_id_count * sizeof(Id)));
      Id* end = first;
      for (std::size_t row_index = 0; row_index < batch_.size(); ++row_index) {
        const bool starts_row = row_index > 0 || fragment_flags.starts_first_row;
        const bool ends_row = row_index + 1 < batch_.size() || fragment_flags.ends_last_row;
        std::span ids = batch_[row_index];
        while (ends_row && !ids.empty() && ids.back() == field_.literal_eos_id_)
          ids = ids.first(ids.size() - 1);
        const Id* begin = end;
        if (ids.empty() && starts_row && ends_row && !field_.options_.keep_empty) {
          out.dropped_rows.push_back({.row_index = row_index, .reason = "empty"});
        } else {
          if (starts_row) end = std::ranges::copy(affix_ids.prefix, end).out;
          end = std::ranges::copy(ids, end).out;
          if (ends_row) end = std::ranges::copy(affix_ids.suffix, end).out;
        }
        array.lengths.push_back(end - begin);
      }
      array.bytes.resize((end - first) * sizeof(Id));
    }

    const TextField& field_;
    std::vector<TextView> texts_;
    IdBatch batch_;
  };

  // Returns the ids of `items`, each of which is a token or plain text. Plain text must be empty or
  // contain a space or newline, because otherwise a mistyped language tag would be accepted as
  // text.
  [[nodiscard]] std::vector<TokenId> encode_affix(const char* option_key,
                                                  const std::vector<std::string>& items) const {
    std::vector<TokenId> ids;
    for (const std::string& item : items) {
      if (const auto id = tokenizer_.token_to_id(item)) {
        ids.push_back(*id);
      } else if (item.empty() || item.find_first_of(" \n") != std::string::npos) {
        ids.append_range(tokenizer_.encode_ids(item, {.add_special_tokens = false}));
      } else {
        throw OptionError(option_key,
                          fmt::format("the tokenizer has no token {}; set `{}` to a token "
                                      "of its vocabulary, or to text that contains a space",
                                      quote(item), option_key));
      }
    }
    return ids;
  }

  void add_source_affixes(const SourceOptions& source) {
    AffixIds& affixes = source_affixes_.emplace_back(source.name, AffixIds()).second;
    const std::string column = get_columns()[0].name;
    const auto& [src_column, tgt_column] = SourceAffixes::kColumns;
    if (column != src_column && column != tgt_column) return;
    const auto sides = source.field_options.get<SourceAffixes>().sides;
    const auto& [prefix, suffix] = sides[column == src_column ? 0 : 1];
    affixes = {encode_affix("prefix", {prefix.value_or("")}),
               encode_affix("suffix", {suffix.value_or("")})};
  }

  [[nodiscard]] AffixIds get_affix_ids(std::size_t source_index) const {
    AffixIds affix_ids = affix_ids_;
    if (source_index >= source_affixes_.size()) return affix_ids;
    const auto& [source_prefix, source_suffix] = source_affixes_[source_index].second;
    affix_ids.prefix.append_range(source_prefix);
    affix_ids.suffix.insert_range(affix_ids.suffix.begin(), source_suffix);
    return affix_ids;
  }

  TextFieldOptions options_;
  Tokenizer tokenizer_;
  std::optional<Eos> eos_;
  Dtype dtype_;
  AffixIds affix_ids_;
  // For each source, its name and its own prefix and suffix, which go between the text and
  // `affix_ids_`.
  std::vector<std::pair<std::string, AffixIds>> source_affixes_;
  // The EOS id, if a document can contain the token literally. Trailing occurrences are removed
  // before the field appends its own EOS.
  std::optional<TokenId> literal_eos_id_;
  SavedTokenizer saved_tokenizer_;
  std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<Field> make_text_field(TextFieldOptions options, const std::string& tokenizer_path,
                                       std::string stored_name,
                                       std::span<const SourceOptions> sources) {
  return std::make_unique<TextField>(std::move(options), ModelDirectory(tokenizer_path),
                                     std::move(stored_name), sources);
}

}  // namespace tokenmill
