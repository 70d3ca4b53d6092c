#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chat/conversation.h"

/// Helpers for the loosely typed JSON of conversation datasets.
namespace tokenmill::chat {

/// Returns `text` in ASCII lower case, without the whitespace around it.
std::string fold_name(std::string_view text);

/// Whether `value` is null, whitespace, an empty list in a string, or a container of only those.
bool is_blank(Json value);

/// Parses true, false, 0 or 1 from the JSON text of a boolean, a number or a string.
std::optional<bool> parse_boolean(std::string_view json);

/// If `value` is a string that holds a JSON list or object, returns the parsed value, owned by
/// `owner`. Otherwise returns `value`. CSV cells and many Parquet columns store nested values as
/// such strings.
Json decode_embedded_json(Json value, Conversation& owner);

/// Returns the items of a list, or else `value` as the only item.
std::vector<Json> get_items(Json value);

/// Returns `value` as JSON text without the object members that are null.
std::string dump_without_nulls(Json value);

/// Returns `value` as Python's `json.dumps` writes it with `ensure_ascii=False`.
std::string dump_with_spaces(Json value);

}  // namespace tokenmill::chat
