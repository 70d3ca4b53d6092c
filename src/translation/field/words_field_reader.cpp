#include "translation/field/words_field_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tokenmill/dataset/summary.h"
#include "translation/batching/word_sampler.h"
#include "translation/field/word_row_reader.h"

namespace tokenmill::translation {
namespace {

// Reads the rows of a words field as their original text, as far as the applied transforms are
// reversible.
struct WordTextReader {
  WordTextReader(const Dataset& dataset, const StoredField& field)
      : words(dataset, field), applied_transforms(words.load_applied_transforms()) {}
  // The result is valid until this thread's next call.
  [[nodiscard]] Example& read(std::size_t row_index) const;

  WordRowReader words;
  TransformChains applied_transforms;
};

Example& WordTextReader::read(std::size_t row_index) const {
  thread_local Example example;
  example.arena.clear();
  words.read(row_index, example);
  applied_transforms.undo(example, words.dataset.find_source_index(row_index));
  return example;
}

// Writes the ids of one side, and the tokens of `vocab` that they stand for.
void write_word_side(const ArrayRow& row, const Vocab& vocab, JsonWriter& out) {
  std::vector<TokenId> ids;
  Words tokens;
  row.visit_elements([&](auto stored) {
    for (const auto id : stored) tokens.push_back(vocab.get_token(ids.emplace_back(id)));
  });
  out.object([&] {
    out.member("ids", ids);
    out.member("text", fmt::to_string(fmt::join(tokens, " ")));
  });
}

void write_terminated_lines(std::string_view text, JsonWriter& out) {
  out.array([&] {
    for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      out.value(text.substr(0, end));
      text.remove_prefix(end + 1);
    }
  });
}

}  // namespace

FieldReader::RowCheck WordsFieldReader::create_row_check() const {
  return [row_reader = std::make_shared<WordRowReader>(dataset, field)](IndexRange row_range) {
    Example example;
    for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index)
      row_reader->read(row_index, example);
  };
}

TableView::Group WordsFieldReader::create_column_group() const {
  const auto reader = std::make_shared<WordTextReader>(dataset, field);
  const Fields& fields = reader->words.fields;
  std::vector<std::string> names{"src"};
  if (!fields.settings.is_lm()) names.emplace_back("tgt");
  for (const auto& feature : fields.features) names.push_back(feature.name);
  if (fields.settings.lambda_align > 0) names.emplace_back("align");
  const std::size_t column_count = names.size();
  const auto read = [reader, column_count](std::size_t row_index, std::vector<Cell>& scratch) {
    Example& example = reader->read(row_index);
    const auto add_text_cell = [&] -> std::string& {
      return std::get<std::string>(scratch.emplace_back(std::string()));
    };
    for (const Words& side : example.get_sides()) join_words(side, add_text_cell());
    for (const Words& labels : example.features) join_words(labels, add_text_cell());
    // The only remaining column is the word alignment.
    if (scratch.size() < column_count) {
      std::string& pairs = add_text_cell();
      for (const auto& [source, target] : example.align)
        pairs += fmt::format("{}{}-{}", pairs.empty() ? "" : " ", source, target);
    }
    return Cells{std::span<const Cell>(scratch)};
  };
  return {std::move(names), read, column_count};
}

std::vector<TextOutput> WordsFieldReader::create_text_outputs() const {
  const auto reader = std::make_shared<WordTextReader>(dataset, field);
  const auto make_side_writer = [&](std::size_t side) {
    return [reader, side](std::size_t row_index, std::string& out) {
      join_words(reader->read(row_index).words[side], out);
    };
  };
  if (reader->words.fields.settings.is_lm()) return {TextOutput{.append_row = make_side_writer(0)}};
  return {{make_side_writer(0), "source", ".src"}, {make_side_writer(1), "target", ".tgt"}};
}

std::vector<SummaryLine> WordsFieldReader::summarize_field() const {
  const Counts& counts = field.entry->counts;
  std::vector<std::string_view> transform_names;
  field.get_attributes()["transforms"].for_each_member(
      [&](std::string_view name, Json) { transform_names.push_back(name); });
  if (transform_names.empty()) transform_names.emplace_back("none");
  std::vector<SummaryLine> lines;
  lines.emplace_back(field.name, fmt::format("transforms: {}", fmt::join(transform_names, ", ")));
  field.get_attributes()["vocab_sizes"].for_each_member([&](std::string_view name, Json size) {
    std::string text = "a vocabulary of " + format_count(size.unsigned_integer());
    if (name == "src" || name == "tgt") {
      const std::uint64_t token_count = counts.get_count(fmt::format("{}_tokens", name));
      const std::uint64_t unknown_count = counts.get_count(fmt::format("{}_unknown", name));
      text = fmt::format("{} tokens, {:.3f}% unknown to {}", format_count(token_count),
                         100 * compute_rate(unknown_count, token_count), text);
    }
    lines.emplace_back(fmt::format("  {}", name), std::move(text));
  });
  return lines;
}

std::vector<MeasuredArray> WordsFieldReader::list_measured_arrays() const {
  std::vector<MeasuredArray> arrays;
  for (std::size_t array_index = field.first_array_index; array_index < field.end_array_index;
       ++array_index) {
    const std::string name = field.get_component_name(array_index);
    if (name == "src" || name == "tgt") arrays.push_back({.array_index = array_index});
  }
  return arrays;
}

void WordsFieldReader::write_row(std::size_t row_index, JsonWriter& out) const {
  const WordRowReader row_reader(dataset, field);
  Example example;
  row_reader.read(row_index, example);  // Checks that each id is in its vocabulary.
  out.object([&] {
    for (std::size_t array_index = field.first_array_index; array_index < field.end_array_index;
         ++array_index) {
      const std::string name = field.get_component_name(array_index);
      const ArrayRow row = dataset.get_row(array_index, row_index);
      out.key(name);
      if (name == "src" || name == "tgt") {
        write_word_side(row, name == "src" ? row_reader.fields.src : row_reader.fields.tgt, out);
      } else if (name == "unknown") {
        write_terminated_lines(row.get_bytes(), out);
      } else {
        write_array_row(array_index, row_index, out);
      }
    }
  });
}

std::unique_ptr<FieldSampler> WordsFieldReader::create_sampler(std::span<const Dataset> datasets,
                                                               const LoaderOptions& options) const {
  const auto word_options = WordBatchOptions::parse(options);
  word_options.validate(options, datasets.size());
  return std::make_unique<WordSampler>(dataset, field, options, word_options);
}

std::vector<ArrowColumn> WordsFieldReader::read_arrow_columns(IndexRange row_range,
                                                              bool /*is_model_input*/) const {
  std::vector<ArrowColumn> columns;
  columns.push_back(read_field_column(dataset, field, row_range, /*contains_ids=*/true));
  return columns;
}

}  // namespace tokenmill::translation
