// Reads the files of a model directory.

#include "tokenizer/directory/model_files.h"

#include "json/json_scan.h"
#include "storage/git_lfs.h"
#include "text/byte_order_mark.h"
#include "text/utf8.h"
#include "tokenizer/formats/formats.h"
#include "tokenizer/model_directory.h"
#include "tokenmill/base/error.h"
#include "tokenmill/storage/storage.h"

namespace tokenmill {

using namespace model_files;

namespace {

std::map<std::string_view, std::string> read_existing_files(const std::string& directory) {
  std::map<std::string_view, std::string> files;
  for (const std::string_view name : ModelDirectory::get_file_names()) {
    const std::string path = join_path(directory, name);
    const auto status = get_default_storage().get_status(path);
    if (status && status->kind == FileStatus::Kind::kFile) files.emplace(name, read_file(path));
  }
  return files;
}

}  // namespace

std::string model_files::read_file(const std::string& path) {
  const SharedBytes file = get_default_storage().map(path);
  check_not_lfs_pointer(file.bytes, path);
  return std::string(file.bytes);
}

std::string model_files::decode_text(std::string_view bytes, const std::string& path) {
  bytes.remove_prefix(get_byte_order_mark_size(bytes, path));
  if (utf8::find_invalid(bytes))
    throw DataError(path + ": invalid UTF-8; convert the file to UTF-8");
  return std::string(bytes);
}

std::span<const std::string_view> ModelDirectory::get_file_names() {
  static constexpr std::array kNames{kTokenizerConfig, kSpecialTokensMap, kAddedTokens,
                                     kModelConfig,     kChatTemplate,     kProcessorTemplate,
                                     kDefaultTemplate, kToolTemplate};
  return kNames;
}

ModelDirectory::ModelDirectory(std::string tokenizer_path)
    : tokenizer_path_(std::move(tokenizer_path)),
      directory_(get_tokenizer_directory(tokenizer_path_)),
      files_(read_existing_files(directory_)),
      tokenizer_config_(parse_file(kTokenizerConfig)) {
  declare_tokens(tokenizer_config_.get_root(), kTokenizerConfig);
  // "added_tokens_decoder" supersedes special_tokens_map.json and added_tokens.json.
  if (!tokenizer_config_.get_root().find("added_tokens_decoder"))
    declare_tokens(parse_file(kSpecialTokensMap).get_root(), kSpecialTokensMap);
}

std::optional<std::string> ModelDirectory::find_text(std::string_view file_name) const {
  const auto file = files_.find(file_name);
  if (file == files_.end()) return std::nullopt;
  return decode_text(file->second, join_path(directory_, file_name));
}

JsonDocument ModelDirectory::parse_file(std::string_view file_name) const {
  std::string text = find_text(file_name).value_or("{}");
  // Python's json module writes `Infinity` and `NaN`, which are not valid JSON, for non-finite
  // numbers, as in the config.json of Mamba 2.
  if (text.contains("Infinity") || text.contains("NaN"))
    text = json_scan::replace_non_finite(text, {"null", "null", "null"});
  return {text, join_path(directory_, file_name)};
}

const Tokenizer& ModelDirectory::load_file_tokenizer() {
  if (!file_tokenizer_) file_tokenizer_ = Tokenizer::from_file(tokenizer_path_);
  return *file_tokenizer_;
}

std::optional<std::string> ModelDirectory::find_sentencepiece_eos() const {
  if (directory_ == tokenizer_path_ || !is_sentencepiece_path(tokenizer_path_)) return std::nullopt;
  return formats::find_eos_piece(read_file(tokenizer_path_));
}

}  // namespace tokenmill
