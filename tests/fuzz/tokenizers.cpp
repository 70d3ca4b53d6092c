#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "fuzz/scratch.h"
#include "fuzz/targets.h"
#include "text/utf8.h"
#include "tokenizer/decode_stream.h"
#include "tokenizer/formats/formats.h"
#include "tokenizer/model_directory.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill::fuzz {
namespace {

constexpr std::string_view kSampleText = "the Hello  ab's 中文 é\u0301 123\n<s> ▁st";
constexpr std::string_view kDemoTokenizerPath =
    TOKENMILL_SOURCE_DIR "/examples/demo/tokenizer.json";

bool is_deterministic(const Tokenizer& tokenizer) {
  return tokenizer.get_definition().model->is_deterministic();
}

// Checks that the compiled plan encodes `text` as the definition, the reference path, does.
void compare_with_definition(const Tokenizer& tokenizer, std::string_view text) {
  const bool parse_special_tokens = text.size() % 2 == 0;
  const auto encode = [&](bool use_reference_path) {
    return tokenizer.encode({{{text}}}, {.parse_special_tokens = parse_special_tokens,
                                         .use_reference_path = use_reference_path});
  };
  const Encoding expected = encode(/*use_reference_path=*/true);
  const Encoding actual = encode(/*use_reference_path=*/false);
  const Buffer<TokenId> ids =
      tokenizer.encode_ids(text, {.parse_special_tokens = parse_special_tokens});
  if (!is_deterministic(tokenizer)) return;
  // Unlike `encode`, `encode_ids` prevents Unigram from matching special tokens in the text.
  const bool excludes_special_tokens =
      !parse_special_tokens && tokenizer.get_definition().model->get_type() == "Unigram";
  check_invariant(excludes_special_tokens || std::ranges::equal(ids, expected.ids()),
                  "the plan's ids differ");
  check_invariant(actual.ids() == expected.ids(), "the encoding's ids differ");
  const auto to_tuple = [](Encoding::TokenLocation location) {
    return std::tuple(location.begin, location.end, location.word_index);
  };
  check_invariant(
      std::ranges::equal(actual.get_locations(), expected.get_locations(), {}, to_tuple, to_tuple),
      "the offsets differ");

  const auto split_offset = tokenizer.find_split_offset(text, text.size() / 3);
  if (!split_offset) return;
  IdOptions id_options{.add_special_tokens = false, .parse_special_tokens = parse_special_tokens};
  const Buffer<TokenId> unsplit = tokenizer.encode_ids(text, id_options);
  Buffer<TokenId> concatenated = tokenizer.encode_ids(text.substr(0, *split_offset), id_options);
  id_options.continues_text = true;
  concatenated.append(tokenizer.encode_ids(text.substr(*split_offset), id_options));
  check_invariant(std::ranges::equal(concatenated, unsplit), "splitting the text changes the ids");
}

std::string serialize_tokenizer(const Tokenizer& tokenizer) {
  JsonWriter out;
  tokenizer.get_definition().write_json(out);
  return out.take();
}

void exercise_tokenizer(const Tokenizer& tokenizer, std::string_view text) {
  const std::string saved = serialize_tokenizer(tokenizer);
  check_invariant(try_run([&] { return Tokenizer::from_json(saved); }), "saved JSON is rejected");

  std::vector<TokenId> ids;
  for (const unsigned char byte : text)
    ids.push_back(byte * ids.size() % (tokenizer.get_id_limit() + 1));
  check_invariant(!utf8::find_invalid(tokenizer.decode(ids, /*skip_special_tokens=*/false)),
                  "the decoded text is invalid UTF-8");
  DecodeStream stream;
  for (const TokenId& id : ids) stream.step(tokenizer, {&id, 1});
  stream.flush(tokenizer);

  compare_with_definition(tokenizer, text);
  EncodingOptions options = tokenizer.get_default_options();
  options.padding.reset();  // Padding can allocate an unbounded amount of memory.
  const Encoding pair = tokenizer.encode({{{text}, {text}}}, options);
  check_invariant(pair.get_locations().size() == pair.ids().size(),
                  "ids and offsets differ in number");
}

// Returns the demo tokenizer, and those in the directory TOKENMILL_FUZZ_TOKENIZERS if it is set.
const std::vector<Tokenizer>& get_test_tokenizers() {
  static const std::vector<Tokenizer> tokenizers = [] {
    std::vector<Tokenizer> loaded{Tokenizer::from_file(std::string(kDemoTokenizerPath))};
    const char* directory = std::getenv("TOKENMILL_FUZZ_TOKENIZERS");
    if (directory == nullptr) return loaded;
    for (const auto& [name, status] : get_local_storage().list(directory))
      try_run([&] { loaded.push_back(Tokenizer::from_file(join_path(directory, name))); });
    return loaded;
  }();
  return tokenizers;
}

// Redirects the plan cache to the temporary directory until this object is destroyed.
struct ScopedPlanCache {
  ScopedPlanCache() { setenv(kVariable, get_temp_directory().c_str(), 1); }
  ~ScopedPlanCache() {
    previous_value ? setenv(kVariable, previous_value->c_str(), 1) : unsetenv(kVariable);
  }

  static constexpr const char* kVariable = "TOKENMILL_CACHE";
  std::optional<std::string> previous_value =
      std::getenv(kVariable) ? std::optional<std::string>(std::getenv(kVariable)) : std::nullopt;
};

}  // namespace

// Input: a line with a tokenizer.json, then a text.
void fuzz_tokenizer_json(std::string_view input) {
  const auto [json, text] = split_first_line(input);
  exercise_tokenizer(Tokenizer::from_json(json), text.empty() ? kSampleText : text);
}

void fuzz_sentencepiece(std::string_view input) {
  exercise_tokenizer(Tokenizer::from_json(formats::convert_sentencepiece(input, "model")),
                     kSampleText);
}

// Input: a line with the pattern, then the rank file.
void fuzz_rank_file(std::string_view input) {
  const auto [pattern, ranks] = split_first_line(input);
  exercise_tokenizer(Tokenizer::from_json(formats::convert_tiktoken(ranks, "ranks", pattern, {})),
                     kSampleText);
}

// Input: a line with the content of each file in `ModelDirectory::get_file_names`. An empty line
// means that the file is absent. The directory's tokenizer.json is the demo tokenizer.
void fuzz_model_directory(std::string_view input) {
  const std::filesystem::path path = get_temp_directory() / "model";
  std::filesystem::remove_all(path);
  std::filesystem::create_directories(path / "additional_chat_templates");
  std::filesystem::create_symlink(kDemoTokenizerPath, path / "tokenizer.json");
  for (const std::string_view name : ModelDirectory::get_file_names()) {
    const auto [content, rest] = split_first_line(input);
    if (!content.empty()) write_temp_file(path / name, content);
    input = rest;
  }
  ModelDirectory directory(path);
  for (const std::string_view name : ModelDirectory::kStandardTokenNames)
    directory.resolve_token(name);
  static_cast<void>(directory.read_chat_templates());
  exercise_tokenizer(directory.load_text_tokenizer(), kSampleText);
  exercise_tokenizer(directory.load_chat_tokenizer(), kSampleText);
}

// Input: a byte that selects the tokenizer, then a text.
void fuzz_plan(std::string_view input) {
  if (input.empty()) return;
  const auto& tokenizers = get_test_tokenizers();
  compare_with_definition(tokenizers[static_cast<unsigned char>(input[0]) % tokenizers.size()],
                          input.substr(1));
}

// Input: a 4-byte offset into a cached plan, then the bytes to write there. If there are no such
// bytes, the plan is truncated at the offset.
void fuzz_plan_file(std::string_view input) {
  if (input.size() < 4) return;
  const ScopedPlanCache cache;
  // Trailing spaces make the JSON large enough to be cached.
  static const std::string source =
      std::string(get_local_storage().map(std::string(kDemoTokenizerPath)).bytes) +
      std::string(128 << 10, ' ');
  static const Buffer<TokenId> expected = Tokenizer::from_json(source).encode_ids(kSampleText);
  static const std::string path = [] {
    Tokenizer::from_json(source);  // The second load saves the plan.
    return std::filesystem::directory_iterator(get_temp_directory() / "plans")->path();
  }();
  static const std::string plan_bytes(get_local_storage().map(path).bytes);
  check_invariant(plan_bytes.starts_with("tokenmill plan"), "no plan was cached");

  std::uint32_t offset = 0;
  input.copy(reinterpret_cast<char*>(&offset), sizeof offset);
  const std::string_view bytes = input.substr(sizeof offset);
  write_temp_file(path, std::string(plan_bytes)
                            .replace(offset % plan_bytes.size(),
                                     bytes.empty() ? plan_bytes.size() : bytes.size(), bytes));
  check_invariant(
      std::ranges::equal(Tokenizer::from_json(source).encode_ids(kSampleText), expected),
      "a corrupt plan was used");
}

}  // namespace tokenmill::fuzz
