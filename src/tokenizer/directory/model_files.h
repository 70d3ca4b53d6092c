#pragma once

#include <string>
#include <string_view>

/// The names of the files in a model directory.
namespace tokenmill::model_files {

inline constexpr std::string_view kTokenizerConfig = "tokenizer_config.json";
inline constexpr std::string_view kSpecialTokensMap = "special_tokens_map.json";
inline constexpr std::string_view kAddedTokens = "added_tokens.json";
inline constexpr std::string_view kModelConfig = "config.json";
inline constexpr std::string_view kChatTemplate = "chat_template.jinja";
inline constexpr std::string_view kProcessorTemplate = "chat_template.json";
inline constexpr std::string_view kDefaultTemplate = "additional_chat_templates/default.jinja";
inline constexpr std::string_view kToolTemplate = "additional_chat_templates/tool_use.jinja";

/// Returns the bytes of a file. Throws DataError for a Git LFS pointer.
std::string read_file(const std::string& path);
/// Returns `bytes` without a byte order mark. Throws a DataError that names `path` unless `bytes`
/// is valid UTF-8.
std::string decode_text(std::string_view bytes, const std::string& path);

}  // namespace tokenmill::model_files
