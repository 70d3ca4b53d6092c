#include "fields/text/text_field_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tokenmill/base/error.h"
#include "tokenmill/dataset/summary.h"

namespace tokenmill {
namespace {

// Describes the token that ends each document, for messages and for comparison.
std::string describe_stored_eos(const StoredField& field) {
  const std::vector<Json> suffix = field.get_attributes()["ids_after"].items();
  if (suffix.empty()) return "no EOS";
  return fmt::format("EOS id {}", suffix.back().unsigned_integer());
}

double compute_rate_per_token(const Counts& counts, std::string_view name) {
  return compute_rate(counts.get_count(name), counts.get_count("tokens"));
}

}  // namespace

std::optional<TokenLayout> TextFieldReader::get_token_layout() const {
  auto layout = TokenFieldReader::get_token_layout();
  if (const auto eos = field.get_attributes().find("eos"))
    layout->pad_id = (*eos)["id"].unsigned_integer();
  return layout;
}

TokenAffixes TextFieldReader::read_token_affixes(std::size_t id_limit) const {
  const Json attributes = field.get_attributes();
  TokenAffixes affixes;
  for (const Json id : attributes["ids_before"].items())
    affixes.ids.prefix.push_back(id.unsigned_integer(id_limit - 1));
  for (const Json id : attributes["ids_after"].items())
    affixes.ids.suffix.push_back(id.unsigned_integer(id_limit - 1));
  for (const StoredSource& source : dataset.get_sources()) {
    auto& sizes = affixes.affix_lengths_by_source.emplace_back();
    if (const auto entry = attributes["sources"].find(source.name))
      sizes = {(*entry)["ids_before"].size(), (*entry)["ids_after"].size()};
  }
  return affixes;
}

SequenceFraming TextFieldReader::read_sequence_framing() const {
  const Json attributes = field.get_attributes();
  const auto eos = attributes.find("eos");
  // A tokenizer with an end-of-text token is a causal model's, so loading it is unnecessary.
  if (attributes["ids_after"].size() == 0 || (eos && (*eos)["chosen_by"].string() == "its name"))
    return {};
  const Tokenizer tokenizer = dataset.load_tokenizer(field.name);
  const auto& affix_ids = tokenizer.get_affix_ids();
  if (!affix_ids || affix_ids->suffix.empty()) return {};
  SequenceFraming framing{.suffix_size =
                              static_cast<std::uint32_t>(attributes["ids_after"].size())};
  const auto& padding = tokenizer.get_definition().padding;
  if (padding) framing.pad_id = padding->token.id;
  for (const char* token : {"[PAD]", "<pad>"}) {
    if (!framing.pad_id) framing.pad_id = tokenizer.token_to_id(token);
  }
  return framing;
}

void TextFieldReader::check_compatible(const FieldReader& first,
                                       const MixingOptions& options) const {
  TokenFieldReader::check_compatible(first, options);
  if (options.allow_mixed_eos || first.field.type != field.type) return;
  const std::string eos = describe_stored_eos(field);
  const std::string first_eos = describe_stored_eos(first.field);
  if (eos == first_eos) return;
  throw UsageError(fmt::format(
      "{}: its {} ends documents with {}, and that of {} with {}; prepare both with the same eos, "
      "or set `allow_mixed_eos`",
      dataset.get_directory(), quote(field.name), eos, first.dataset.get_directory(), first_eos));
}

std::vector<SummaryLine> TextFieldReader::summarize_field() const {
  const Json attributes = field.get_attributes();
  const Counts& counts = field.entry->counts;
  const auto format_counter = [&](std::string_view name) {
    return format_count(counts.get_count(name));
  };
  std::vector<SummaryLine> lines;
  lines.emplace_back(
      field.name, fmt::format("{} tokens as {}, {:.2f} bytes per token", format_counter("tokens"),
                              get_dtype_name(field.entry->arrays[0].dtype),
                              compute_rate_per_token(counts, "bytes")));
  const Json tokenizer = attributes["tokenizer"];
  lines.emplace_back(
      "  tokenizer",
      fmt::format("{} ids, {}", format_count(tokenizer["id_limit"].unsigned_integer()),
                  tokenizer["fingerprint"].string()));
  std::vector<std::uint64_t> prefix_ids;
  attributes["ids_before"].read(prefix_ids);
  if (!prefix_ids.empty()) lines.emplace_back("  BOS", fmt::to_string(fmt::join(prefix_ids, " ")));
  const auto eos = attributes.find("eos");
  lines.emplace_back(
      "  EOS", eos ? fmt::format("{} = {}, chosen by {}", (*eos)["token"].string(),
                                 (*eos)["id"].unsigned_integer(), (*eos)["chosen_by"].string())
                   : "none added");
  lines.emplace_back("  unknown",
                     fmt::format("{} tokens, {:.3f}%", format_counter("unknown_tokens"),
                                 100 * compute_rate_per_token(counts, "unknown_tokens")));
  if (counts.get_count("lossy_rows") > 0)
    lines.emplace_back("  lossy",
                       fmt::format("{} of {} sampled rows decode to other text: the tokenizer "
                                   "normalizes, or lacks characters",
                                   format_counter("lossy_rows"), format_counter("sampled_rows")));
  if (counts.get_count("special_texts") > 0)
    lines.emplace_back("  special",
                       "special-token text kept as text: " + format_counter("special_texts"));
  return lines;
}

std::vector<MeasuredArray> TextFieldReader::list_measured_arrays() const {
  const Counts& counts = field.entry->counts;
  return {{.array_index = field.first_array_index,
           .rates = {{"bytes_per_token", compute_rate_per_token(counts, "bytes")},
                     {"unknown_rate", compute_rate_per_token(counts, "unknown_tokens")}}}};
}

}  // namespace tokenmill
