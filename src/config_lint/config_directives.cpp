#include "config_lint/config_directives.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

namespace tokenmill {
namespace {

// All keywords in this file are in lower case. A comment that starts with a keyword of kPrefixes is
// a directive.
constexpr auto kPrefixes = std::to_array<std::string_view>(
    {// Linters, formatters, type checkers and editors.
     "yamllint", "yamlfmt", "yamlfix", "noqa", "nolint", "prettier-ignore", "dprint-ignore",
     "biome-ignore", "trunk-ignore", "eslint-disable", "eslint-enable", "editorconfig-checker",
     "ansible-lint", "pragma:", "fmt:", "type:", "pylint:", "pyright:", "mypy:", "ruff:", "flake8:",
     "isort:", "yapf:", "yaml-language-server:", "$schema:", "@schema", "@formatter:", "@package",
     "language=", "shellcheck disable", "hadolint ignore", "vim:", "-*-",
     // Security scanners and spelling checkers.
     "checkov:", "bridgecrew:", "trivy:", "tfsec:", "ts:skip", "kics-scan",
     "zizmor:", "cspell:", "spell-checker:", "spellchecker:", "typos:",
     // Tools that update the value on the line.
     "renovate:", "ratchet:", "frozen:", "x-release-please", "{\"$", "kpt-set:"});

// A comment that contains one of these keywords, at any position, is a directive.
constexpr auto kMarkers = std::to_array<std::string_view>(
    {"pragma: allowlist", "pragma: whitelist", "gitleaks:allow", "trufflehog:ignore", "ggignore",
     "nosec", "nosemgrep", "nosonar", "noqa", "codespell:ignore"});

// A directive that contains one of these keywords applies to the next line.
constexpr auto kNextLineMarkers = std::to_array<std::string_view>(
    {"disable-line", "next-line", "nextline", "prettier-ignore", "dprint-ignore", "biome-ignore",
     "trunk-ignore", "ignore-line", "nosemgrep", "renovate:", "trivy:", "tfsec:", "language="});

bool is_alphanumeric(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
}

// Returns the comment's text in lower case, without the leading `#` and spaces.
std::string normalize_comment(std::string_view comment) {
  std::string text(comment.substr(std::min(comment.find_first_not_of("# \t"), comment.size())));
  for (char& byte : text) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
  }
  return text;
}

// Whether `keyword` is at `offset` of `text`, and is not part of a longer word.
bool has_keyword_at(std::string_view text, std::size_t offset, std::string_view keyword) {
  if (!text.substr(offset).starts_with(keyword)) return false;
  const std::size_t end = offset + keyword.size();
  return (offset == 0 || !is_alphanumeric(text[offset - 1])) &&
         (end == text.size() || !is_alphanumeric(keyword.back()) || !is_alphanumeric(text[end]));
}

bool contains_keyword(std::string_view text, std::span<const std::string_view> keywords) {
  for (const std::string_view keyword : keywords) {
    for (std::size_t offset = text.find(keyword); offset != std::string_view::npos;
         offset = text.find(keyword, offset + 1)) {
      if (has_keyword_at(text, offset, keyword)) return true;
    }
  }
  return false;
}

}  // namespace

bool is_directive(std::string_view comment) {
  const std::string text = normalize_comment(comment);
  return contains_keyword(text, kMarkers) ||
         std::ranges::any_of(
             kPrefixes, [&](std::string_view prefix) { return has_keyword_at(text, 0, prefix); });
}

bool is_next_line_directive(std::string_view comment) {
  return is_directive(comment) && contains_keyword(normalize_comment(comment), kNextLineMarkers);
}

}  // namespace tokenmill
