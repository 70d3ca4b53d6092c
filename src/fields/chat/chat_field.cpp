#include "tokenmill/fields/chat/chat_field.h"

#include <algorithm>

#include "chat/row_columns.h"
#include "fields/saved_tokenizer.h"

namespace tokenmill {
namespace {

// Indices into the result of `ChatField::get_array_specs`.
constexpr std::size_t kChatIdsArrayIndex = 0;
constexpr std::size_t kChatLossMaskArrayIndex = 1;

ChatOptions get_template_options(const ChatFieldOptions& options) {
  ChatOptions result = options.chat;
  result.columns.field_name = options.name;
  return result;
}

class ChatField final : public Field {
 public:
  ChatField(ChatFieldOptions options, RenderChats render, const std::string& path,
            std::string stored_name)
      : options_(std::move(options)),
        template_(path, get_template_options(options_), std::move(render)),
        column_names_(template_.get_column_names()),
        saved_tokenizer_(template_.get_tokenizer(), std::move(stored_name)),
        dtype_(select_id_dtype(template_.get_tokenizer().get_id_limit())) {}

  [[nodiscard]] const std::string& get_name() const override { return options_.name; }
  [[nodiscard]] std::vector<ColumnRequest> get_columns() const override {
    return get_column_requests(options_);
  }
  [[nodiscard]] std::vector<ArraySpec> get_array_specs() const override {
    return {{get_name() + ".input_ids", dtype_},
            {get_name() + ".loss_mask", Dtype::kUint8, LogicalType::kBools}};
  }
  [[nodiscard]] Spec get_spec() const override {
    SpecDict components;
    components.add(
        "input_ids",
        {TensorSpec("length", std::string(get_dtype_name(dtype_)))
             .within({0, static_cast<double>(template_.get_tokenizer().get_id_limit())})});
    components.add("loss_mask", {TensorSpec("length", "bool")});
    // Both components have the same length in each row.
    components.tie();
    return {std::move(components)};
  }
  [[nodiscard]] std::unique_ptr<FieldEncoder> create_encoder() const override {
    return std::make_unique<Encoder>(*this);
  }

  std::string_view get_split_key(const FieldRows& rows, std::size_t row_index,
                                 std::string& scratch) const override {
    scratch = template_.get_split_key(make_input(rows, row_index)).value_or("");
    return scratch;
  }

  [[nodiscard]] Revision get_revision() const override {
    return {2, "chat fields now apply system columns and per-turn flags, and convert tool calls"};
  }
  [[nodiscard]] Revision get_split_revision() const override {
    return {2, "conversations are now split by their prompt"};
  }

  void write_manifest_entry(JsonWriter& out) const override {
    out.member("tokenizer", saved_tokenizer_);
    out.member("pad_id", template_.get_padding_id());
    out.member("is_prompt", options_.chat.add_generation_prompt);
    JsonDocument(template_.get_source(), "the template").get_root().write(out.key("source"));
  }
  [[nodiscard]] std::vector<StoredFile> get_stored_files() const override {
    return {saved_tokenizer_.get_stored_file()};
  }

 private:
  [[nodiscard]] ChatInput make_input(const FieldRows& rows, std::size_t row_index) const {
    ChatInput input;
    for (std::size_t index = 0; index < column_names_.size(); ++index) {
      if (const std::string_view cell = rows.columns[index][row_index]; !is_null(cell))
        input.row.push_back({column_names_[index], cell});
    }
    return input;
  }

  class Encoder final : public FieldEncoder {
   public:
    explicit Encoder(const ChatField& field) : field_(field) {}

    void encode(const FieldRows& rows, FieldBatch& out) override {
      std::vector<ChatInput> inputs;
      inputs.reserve(rows.columns[0].size());
      for (std::size_t row_index = 0; row_index < rows.columns[0].size(); ++row_index)
        inputs.push_back(field_.make_input(rows, row_index));
      for (std::size_t row_index = 0; ChatResult& result : field_.template_.encode(inputs)) {
        if (result.samples.empty()) {
          out.dropped_rows.push_back({.row_index = row_index,
                                      .reason = result.drop_reason,
                                      .error = std::move(result.error)});
          // A dropped row still needs a row in each array.
          result.samples.emplace_back();
        }
        out.counts += {{{"control_texts", result.escaped_control_token_count},
                        {"dropped_reasoning", result.dropped_reasoning_count},
                        {"cut_tokens", result.truncated_token_count},
                        {"extra_samples", result.samples.size() - 1}}};
        if (result.overrides_system_column) ++out.counts["overridden_system_prompts"];
        out.output_row_counts.push_back(result.samples.size());
        for (const ChatSample& sample : result.samples) store_sample(sample, out.arrays);
        ++row_index;
      }
    }

    void count_kept_rows(FieldBatch& batch) const override {
      batch.counts["tokens"] = batch.arrays[kChatLossMaskArrayIndex].bytes.size();
      batch.counts["trained_tokens"] =
          std::ranges::count(batch.arrays[kChatLossMaskArrayIndex].bytes, 1);
    }

   private:
    void store_sample(const ChatSample& sample, std::vector<ArrayBatch>& arrays) const {
      arrays[kChatIdsArrayIndex].append_ids(sample.ids, field_.dtype_);
      arrays[kChatLossMaskArrayIndex].bytes.append(
          {reinterpret_cast<const char*>(sample.loss_mask.data()), sample.ids.size()});
      for (ArrayBatch& array : arrays) array.lengths.push_back(sample.ids.size());
    }

    const ChatField& field_;
  };

  ChatFieldOptions options_;
  ChatTemplate template_;
  std::vector<std::string> column_names_;
  SavedTokenizer saved_tokenizer_;
  Dtype dtype_;
};

}  // namespace

std::vector<ColumnRequest> get_column_requests(const ChatFieldOptions& options) {
  std::vector<ColumnRequest> columns;
  for (chat::RowColumn& row_column :
       chat::list_row_columns(get_template_options(options).columns)) {
    ColumnRequest& column =
        columns.emplace_back(std::move(row_column.name), ColumnRequest::CellFormat::kJson);
    column.is_optional = !row_column.is_required;
    column.omits_null_fields = true;
    if (row_column.kind == chat::ColumnKind::kPrompt)
      column.remedy = "name it with the field's prompt";
  }
  return columns;
}

std::unique_ptr<Field> make_chat_field(ChatFieldOptions options, RenderChats render,
                                       const std::string& tokenizer_path, std::string stored_name) {
  return std::make_unique<ChatField>(std::move(options), std::move(render), tokenizer_path,
                                     std::move(stored_name));
}

}  // namespace tokenmill
