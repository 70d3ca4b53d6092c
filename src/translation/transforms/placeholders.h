#pragma once

#include "translation/transforms/subwords.h"

/// The placeholders that OpenNMT-py 3.5 recognizes in text before it applies a subword model:
/// `</s>` stays one token, `｟_mask_before_｠` becomes `<blank>`, and `｟newline｠` becomes LF for
/// a model that encodes whitespace.
namespace tokenmill::translation::transforms {

/// Like `Segmenter::segment`, but splits the text at each `</s>` and `｟_mask_before_｠`, and
/// segments each part as a line of its own. `words` may come from `split_at_spaces`. No subword
/// contains LF.
void segment_with_placeholders(const Segmenter& segmenter, const Words& words,
                               const Segmenter::Context& context, TrackedWords& out);

/// Appends the text of `subwords[index]` to `text`, with the placeholders restored.
void decode_with_placeholders(const Segmenter& segmenter, const Words& subwords, std::size_t index,
                              std::string& text);

}  // namespace tokenmill::translation::transforms
