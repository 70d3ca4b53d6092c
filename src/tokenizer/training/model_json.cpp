#include "tokenizer/training/model_json.h"

#include <set>

namespace tokenmill::training {
namespace {

void write_ids(const WordTable& tokens, JsonWriter& out) {
  out.key("vocab").object([&] {
    for (std::size_t id = 0; id < tokens.size(); ++id) out.member(tokens[id], id);
  });
}

void write_scores(const LearnedModel& learned, JsonWriter& out) {
  out.member("unk_id", learned.unk_id);
  out.key("vocab").array([&] {
    for (std::size_t id = 0; id < learned.tokens.size(); ++id) {
      out.array([&] {
        out.value(learned.tokens[id]);
        out.value(static_cast<float>(learned.scores[id]));
      });
    }
  });
}

void write_merges(const LearnedModel& learned, JsonWriter& out) {
  out.key("merges").array([&] {
    std::set<std::array<TokenId, 2>> written;
    for (const auto& pair : learned.merges) {
      if (written.insert(pair).second)
        out.value(std::array{learned.tokens[pair[0]], learned.tokens[pair[1]]});
    }
  });
}

}  // namespace

std::shared_ptr<const Model> make_model(const LearnedModel& learned, const TrainerOptions& options,
                                        const Model& base_model) {
  const JsonDocument base_json(to_json(base_model), "model");
  JsonWriter out;
  out.object([&] {
    for (const char* key : {"type", "unk_token", "dropout", "fuse_unk", "byte_fallback",
                            "ignore_merges", "max_input_chars_per_word", "alpha", "nbest_size"}) {
      if (const auto value = base_json.get_root().find(key)) value->write(out.key(key));
    }
    options.type == ModelType::kUnigram ? write_scores(learned, out)
                                        : write_ids(learned.tokens, out);
    if (options.type == ModelType::kWordPiece)
      out.member("continuing_subword_prefix", options.continuing_subword_prefix.value_or("##"));
    if (options.type != ModelType::kBpe) return;
    out.member("continuing_subword_prefix", options.continuing_subword_prefix);
    out.member("end_of_word_suffix", options.end_of_word_suffix);
    write_merges(learned, out);
  });
  return Model::from_json(JsonDocument(out.take(), "the trained model").get_root());
}

}  // namespace tokenmill::training
