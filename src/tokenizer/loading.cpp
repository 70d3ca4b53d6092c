#include "tokenizer/loading.h"

#include <filesystem>

#include "storage/git_lfs.h"
#include "tokenizer/compiled_state.h"
#include "tokenizer/formats/formats.h"
#include "tokenizer/plan/plan_file.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {
namespace {

// Returns the tokenizer.json with "vocab" and "merges" emptied. The keys remain because they
// identify a model that has no "type".
SharedSpan<char> build_tokenizer_outline(Json root) {
  JsonWriter out;
  out.object([&] {
    root.for_each_member([&](std::string_view key, Json value) {
      if (key != "model") out.key(key).raw(value.dump());
    });
    out.key("model").object([&] {
      root["model"].for_each_member([&](std::string_view key, Json value) {
        const bool is_large_list = key == "vocab" || key == "merges";
        const std::string_view empty_json = value.is_array() ? "[]" : "{}";
        out.key(key).raw(is_large_list && !value.is_null() ? empty_json : value.dump());
      });
    });
  });
  return make_shared_span(out.take());
}

}  // namespace

std::shared_ptr<const Tokenizer::CompiledState> Tokenizer::CompiledState::load(
    std::string_view source, const std::string& name, const std::function<std::string()>& convert) {
  const auto compile = [](Json root, PlanArchive& archive) {
    auto compiled = std::make_shared<const CompiledState>(read_definition(root, archive), nullptr);
    static_cast<void>(compiled->engine->get_plan(archive));
    return compiled;
  };
  const auto find_plan_file = [&] {
    return PlanFile::from_source(source, convert ? "model" : "json");
  };
  const auto plan_file = find_plan_file();
  if (auto archive_reader = plan_file ? plan_file->open() : std::nullopt) {
    // The archive is replaying, so it returns the saved outline and does not call the lambda.
    const SharedSpan<char> outline =
        archive_reader->get_or_build([] { return SharedSpan<char>(); });
    return compile(JsonDocument({outline.data(), outline.size()}, name).get_root(),
                   *archive_reader);
  }
  const JsonDocument document(convert ? convert() : source, name);
  const Json root = document.get_root();
  // `Definition::from_json` rejects a document that has no "model". A plan is saved only when its
  // tokenizer is loaded for the second time, which the marker file detects.
  if (!plan_file || !root.find("model") || !plan_file->test_and_set_seen_marker())
    return std::make_shared<CompiledState>(Definition::from_json(root), nullptr);
  PlanArchive archive_writer = PlanArchive::create_recorder();
  archive_writer.get_or_build([&] { return build_tokenizer_outline(root); });
  auto compiled = compile(root, archive_writer);
  // `source` may be a memory mapping of a file that is being rewritten, so the plan is saved only
  // if `source` still selects the same plan file.
  if (find_plan_file() == plan_file) plan_file->save(archive_writer);
  return compiled;
}

std::string get_tokenizer_directory(const std::string& path) {
  const auto status = get_default_storage().get_status(path);
  const bool is_directory = status && status->kind == FileStatus::Kind::kDirectory;
  return is_directory ? path : std::filesystem::path(path).parent_path().string();
}

bool is_sentencepiece_path(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  return name.ends_with(".model") || name.ends_with(".spm") ||
         (name.contains(".model.v") && !name.ends_with(".json"));
}

Tokenizer Tokenizer::from_file(const std::string& path) {
  const std::string name =
      get_tokenizer_directory(path) == path ? join_path(path, "tokenizer.json") : path;
  const SharedBytes file = get_default_storage().map(name);
  check_not_lfs_pointer(file.bytes, name);
  if (name.ends_with(".tiktoken")) {
    throw UsageError(name +
                     ": a tiktoken rank file has no split pattern; load it with from_tiktoken, "
                     "and save the result as a tokenizer.json");
  }
  if (!is_sentencepiece_path(name)) return from_json(file.bytes, name);
  return Tokenizer(CompiledState::load(
      file.bytes, name, [&] { return formats::convert_sentencepiece(file.bytes, name); }));
}

Tokenizer Tokenizer::from_json(std::string_view json, const std::string& name) {
  return Tokenizer(CompiledState::load(json, name, nullptr));
}

Tokenizer Tokenizer::from_tiktoken(
    const std::string& path, std::string_view pattern,
    const std::optional<std::map<std::string, TokenId>>& special_tokens) {
  const SharedBytes file = get_default_storage().map(path);
  check_not_lfs_pointer(file.bytes, path);
  return from_json(formats::convert_tiktoken(file.bytes, path, pattern, special_tokens), path);
}

}  // namespace tokenmill
