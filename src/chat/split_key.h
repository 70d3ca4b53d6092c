#pragma once

#include <string>

#include "chat/conversation.h"

namespace tokenmill::chat {

/// Returns the text of the conversation's prompt, without ASCII whitespace: its system messages,
/// documents, every user turn, and whatever precedes the first user turn.
///
/// Answers and tool results are omitted, so that all responses to one prompt get one key. Later
/// user turns are included, so that a shared greeting or shared few-shot examples do not give all
/// rows one key. Changing how the key is computed requires a new `Field::get_split_revision`.
std::string make_split_key(const Conversation& conversation);

}  // namespace tokenmill::chat
