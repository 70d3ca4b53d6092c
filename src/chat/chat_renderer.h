#pragma once

#include <array>
#include <map>

#include "base/lazy.h"
#include "chat/template_source.h"
#include "chat/turns.h"

namespace tokenmill::chat {

/// Renders conversations in batches, and locates their turns. Thread-safe.
class ChatRenderer {
 public:
  /// The first `message_count` messages of a conversation, and the result of rendering them.
  struct RenderTask {
    const Conversation* conversation;
    std::size_t message_count;
    std::optional<RenderedChat> rendered_chat;
    std::string error;
    std::size_t escaped_control_token_count = 0;
    /// Whether `error` is the message of a RewriteError.
    bool has_rewrite_error = false;
  };

  ChatRenderer(const Definition& definition, TemplateSource source, const ChatOptions& options,
               RenderChats render);

  /// Sets `rendered_chat` or `error` in each of `tasks`.
  void render_tasks(std::span<RenderTask> tasks) const;

  const TemplateSource source;

 private:
  /// The probed behavior of the template under one set of variables, with or without tools.
  struct Profile {
    /// `probe_variables` is a JSON object of all variables but the messages.
    Profile(const ChatRenderer& owner, std::string probe_variables);

    std::string variables;
    Capabilities capabilities;
    TurnSyntax syntax;
  };
  /// Holds the profiles of one call that do not fit in `profiles_`.
  using ProfileOverflow = std::map<std::string, Profile>;

  /// Returns a JSON list with a string or an error object for each of `requests`.
  [[nodiscard]] JsonDocument render_requests(std::span<const std::string_view> requests) const;
  /// Renders the JSON object `request` with the members of `variables` added. Returns nothing if
  /// the template fails.
  [[nodiscard]] std::optional<std::string> render_probe(std::string_view variables,
                                                        std::string_view request) const;
  /// See `TurnSyntax::Probe`.
  [[nodiscard]] std::optional<std::string> probe_turn(const Profile& profile,
                                                      std::string_view messages,
                                                      std::size_t message_index,
                                                      bool add_generation_prompt) const;
  [[nodiscard]] const Profile& get_profile(const Conversation& conversation,
                                           ProfileOverflow& overflow) const;
  /// Renders `tasks` in `form`. Sets `rendered_chat` in a task that succeeds, and `error` in one
  /// that fails for the first time.
  void try_render(std::span<RenderTask* const> tasks, Request::Form form,
                  ProfileOverflow& overflow) const;

  RenderChats render_;
  bool escapes_controls_;
  bool add_generation_prompt_;
  ControlTokens controls_;
  AddedTokenFinder added_tokens_;
  // Filled from the front. Unlike a map under a lock, it stays usable in a forked child.
  std::array<Lazy<Profile>, 64> profiles_;
};

}  // namespace tokenmill::chat
