// Defines a field type outside the library, and tests it with each component that uses fields.

#include <algorithm>

#include "dataset/dataset_table_view.h"
#include "fields/declared_field_type.h"
#include "loader/field_batching.h"
#include "support.h"
#include "tokenmill/dataset/arrow_stream.h"
#include "tokenmill/dataset/checks.h"
#include "tokenmill/dataset/export.h"
#include "tokenmill/dataset/summary.h"
#include "tokenmill/loader/loader.h"
#include "tokenmill/pipeline/prepare.h"

namespace tokenmill::testing {
namespace {

// A string of letters, stored as each letter's offset from `first_letter`.
struct LettersOptions {
  static const FieldType& get_type();

  std::string name;
  std::string first_letter = "a";
};

void declare(LettersOptions& options, auto&& option) {
  option("first_letter", options.first_letter, "The letter that is stored as 0.");
}

std::vector<ColumnRequest> get_column_requests(const LettersOptions& options) {
  return {{.name = options.name}};
}

class LettersEncoder final : public FieldEncoder {
 public:
  explicit LettersEncoder(char first_letter) : first_letter_(first_letter) {}

  void encode(const FieldRows& rows, FieldBatch& out) override {
    for (const std::string_view cell : rows.columns[0]) {
      for (const char letter : cell)
        out.arrays[0].bytes.push_back(static_cast<char>(letter - first_letter_));
      out.arrays[0].lengths.push_back(cell.size());
      out.counts["letters"] += cell.size();
    }
  }

 private:
  char first_letter_;
};

class LettersField final : public Field {
 public:
  explicit LettersField(LettersOptions options) : options_(std::move(options)) {}

  [[nodiscard]] const std::string& get_name() const override { return options_.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(options_);
  }
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override {
    return {{get_name(), Dtype::kUint8}};
  }
  [[nodiscard]] Spec get_spec() const override { return {TensorSpec("length", "uint8")}; }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override {
    return std::make_unique<LettersEncoder>(options_.first_letter.at(0));
  }
  void write_manifest_entry(JsonWriter& out) const override {
    out.member("first_letter", options_.first_letter);
  }

 private:
  LettersOptions options_;
};

std::string decode_letters(const Dataset& dataset, const StoredField& field,
                           std::size_t row_index) {
  const char first_letter = field.get_attributes()["first_letter"].string().at(0);
  std::string text(dataset.get_row(field.first_array_index, row_index).get_bytes());
  for (char& letter : text) letter = static_cast<char>(letter + first_letter);
  return text;
}

// Batches the number of letters in each row.
class LettersCollator final : public FieldCollator {
 public:
  LettersCollator(std::span<const Dataset> datasets, std::string field_name)
      : datasets_(datasets), field_name_(std::move(field_name)) {}

  [[nodiscard]] SpecDict get_spec(std::optional<std::int64_t> batch_size) const override {
    SpecDict spec;
    spec.add("letter_counts", {TensorSpec("batch", "int64", {{"batch", batch_size}})});
    return spec;
  }
  void collate(const Selection& selection, BatchWriter& out) const override {
    std::int64_t* letter_count = out.add_array("letter_counts", {selection.samples.size()});
    for (const auto& sample : selection.samples) {
      const Dataset& dataset = datasets_[sample.dataset_index];
      *letter_count++ = static_cast<std::int64_t>(
          dataset.get_row_length(dataset.get_field(field_name_).first_array_index,
                                 selection.get_segments(sample)[0].row_index));
    }
  }

 private:
  std::span<const Dataset> datasets_;
  std::string field_name_;
};

class LettersReader final : public FieldReader, public FieldCollatorFactory {
 public:
  using FieldReader::FieldReader;

  [[nodiscard]] RowCheck create_row_check() const override {
    return [&dataset = dataset, &field = field](IndexRange row_range) {
      for (std::size_t row_index = row_range.begin; row_index < row_range.end; ++row_index) {
        if (decode_letters(dataset, field, row_index).contains('?'))
          throw DataError("row " + std::to_string(row_index) + " has a question mark");
      }
    };
  }
  [[nodiscard]] TableView::Group create_column_group() const override {
    const auto read = [&dataset = dataset, &field = field](std::size_t row_index,
                                                           std::vector<Cell>& scratch) {
      return make_single_cell(decode_letters(dataset, field, row_index), scratch);
    };
    return {{field.name}, read};
  }
  [[nodiscard]] std::vector<SummaryLine> summarize_field() const override {
    return {{.label = field.name,
             .text = format_count(field.entry->counts.get_count("letters")) + " letters"}};
  }
  [[nodiscard]] std::unique_ptr<FieldCollator> create_collator(
      std::span<const Dataset> datasets) const override {
    return std::make_unique<LettersCollator>(datasets, field.name);
  }
};

class LettersType final : public DeclaredFieldType<LettersOptions, LettersReader> {
 public:
  LettersType() : DeclaredFieldType({.name = "letters", .description = "A string of letters."}) {}

  [[nodiscard]] std::unique_ptr<Field> create_field(
      const FieldOptions& field, const FieldContext& /*context*/) const override {
    return std::make_unique<LettersField>(get_options(field));
  }
};

const FieldType& LettersOptions::get_type() {
  static const LettersType type;
  return type;
}

class CustomFieldType : public ::testing::Test {
 protected:
  CustomFieldType() { registry.register_type(LettersOptions::get_type()); }

  [[nodiscard]] Dataset prepare_rows(std::string_view rows) const {
    get_local_storage().write(directory + "/rows.jsonl", rows);
    get_local_storage().write(directory + "/recipe.yaml",
                              "sources: {rows: {paths: rows.jsonl}}\n"
                              "fields:\n"
                              "  word: {type: letters, first_letter: b}\n"
                              "  id: {type: value, dtype: int64}\n"
                              "output: {path: out}\n");
    return prepare(Recipe::from_file(directory + "/recipe.yaml", {}, registry));
  }

  FieldRegistry registry = get_built_in_field_types();
  std::string directory = create_temp_directory();
};

constexpr std::string_view kLetterRows = R"({"word": "bed", "id": 7}
{"word": "mill", "id": 8}
)";

TEST_F(CustomFieldType, IsPreparedVerifiedAndSummarized) {
  const Dataset data = prepare_rows(kLetterRows);
  EXPECT_EQ(data.get_row(0, 0).get_bytes(), std::string_view("\0\3\2", 3));
  EXPECT_TRUE(verify_dataset(data).empty());
  const SummaryLine line = summarize_dataset(data).at(2);
  EXPECT_EQ(line.label + ": " + line.text, "word: 7 letters");
}

TEST_F(CustomFieldType, ChecksRowsDuringVerification) {
  EXPECT_EQ(verify_dataset(prepare_rows(R"({"word": "b?", "id": 1})")),
            std::vector<std::string>{"row 0 has a question mark"});
}

TEST_F(CustomFieldType, IsExported) {
  export_dataset(prepare_rows(kLetterRows),
                 {.format = ExportFormat::kCsv, .path = directory + "/rows.csv"});
  EXPECT_EQ(read_file(directory + "/rows.csv"), "word,id\nbed,7\nmill,8\n");
}

TEST_F(CustomFieldType, IsExportedAsAnArrowStream) {
  const auto stream = make_arrow_struct<ArrowArrayStream>();
  ArrowExport(prepare_rows(kLetterRows)).open_stream(*stream);
  const auto schema = make_arrow_struct<ArrowSchema>();
  ASSERT_EQ(stream->get_schema(stream.get(), schema.get()), 0);
  ASSERT_EQ(schema->n_children, 2);
  EXPECT_STREQ(schema->children[0]->name, "word");
  EXPECT_STREQ(schema->children[0]->format, "+l");

  const auto batch = make_arrow_struct<ArrowArray>();
  ASSERT_EQ(stream->get_next(stream.get(), batch.get()), 0);
  ASSERT_EQ(batch->length, 2);
  const std::span offsets(static_cast<const std::int32_t*>(batch->children[0]->buffers[1]), 3);
  EXPECT_TRUE(std::ranges::equal(offsets, std::array{0, 3, 7}));
  const auto end = make_arrow_struct<ArrowArray>();
  ASSERT_EQ(stream->get_next(stream.get(), end.get()), 0);
  EXPECT_EQ(end->release, nullptr);
}

TEST_F(CustomFieldType, IsBatched) {
  const Loader loader({prepare_rows(kLetterRows)}, {.batch_size = 2, .shuffle = false});
  const auto batch = loader.steps().batch(0);
  EXPECT_TRUE(
      std::ranges::equal((*batch)["letter_counts"].elements<std::int64_t>(), std::array{3, 4}));
  EXPECT_TRUE(std::ranges::equal((*batch)["id"].elements<std::int64_t>(), std::array{7, 8}));
  EXPECT_TRUE(batch->mismatches(loader.get_spec(), /*exact_match=*/true).empty());
}

TEST_F(CustomFieldType, IsUnknownToTheBuiltInRegistry) {
  const std::string path = prepare_rows(kLetterRows).get_directory();
  EXPECT_THROW(Dataset{path}, DataError);
  EXPECT_THROW(Recipe::from_file(directory + "/recipe.yaml"), UsageError);
  EXPECT_THROW(registry.register_type(LettersOptions::get_type()), UsageError);
}

}  // namespace
}  // namespace tokenmill::testing
