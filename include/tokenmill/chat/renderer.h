#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tokenmill {

/// Renders Jinja templates; supplied by the host program. Any thread may call it. All text is JSON:
///
/// - `source` has `template`, `tool_template` or null, `variables` and `date`. It also has
///   `missing_tokens` if the templates use special token names that the tokenizer does not define.
/// - `requests` is a list with the variables of each render.
/// - Where a request's `__marks` is true, a `{% generation %}` block is written between U+FDD4 and
///   U+FDD5.
///
/// Returns a JSON list: for each request its text, or an object with an `error`.
using RenderChats = std::function<std::string(std::string_view source, std::string_view requests)>;

}  // namespace tokenmill
