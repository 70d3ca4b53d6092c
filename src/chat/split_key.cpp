#include "chat/split_key.h"

#include <algorithm>
#include <iterator>

namespace tokenmill::chat {
namespace {

// The byte 0xFF occurs in no UTF-8 text, so it separates texts unambiguously.
void append_text(std::string_view text, std::string& key) {
  const std::size_t previous_size = key.size();
  std::ranges::copy_if(text, std::back_inserter(key),
                       [](char byte) { return byte != ' ' && (byte < '\t' || byte > '\r'); });
  if (key.size() > previous_size) key += '\xFF';
}

// Appends only the strings, in key order: Arrow adds nulls, and turns integers into floats.
void append_strings(Json value, std::string& key) {
  if (value.is_string()) {
    append_text(value.string(), key);
  } else if (value.is_array()) {
    value.for_each_item([&](Json item) { append_strings(item, key); });
  } else if (value.is_object()) {
    std::map<std::string_view, Json> members;
    value.for_each_member(
        [&](std::string_view name, Json member) { members.emplace(name, member); });
    for (const auto& [name, member] : members) append_strings(member, key);
  }
}

}  // namespace

std::string make_split_key(const Conversation& conversation) {
  std::string key;
  bool follows_user = false;
  for (const Message& message : conversation.messages) {
    const bool is_user = message.role == "user";
    if (message.content && (is_user || message.is_system() || !follows_user))
      append_text(*message.content, key);
    follows_user = follows_user || is_user;
  }
  if (const auto documents = conversation.variables.find("documents");
      documents != conversation.variables.end())
    append_strings(documents->second, key);
  return key;
}

}  // namespace tokenmill::chat
