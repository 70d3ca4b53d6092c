#pragma once

#include <memory>

#include "formats/inputs.h"

namespace tokenmill {

/// Checks a `file` whose format is text. Throws if its lines end with CR alone and its `split`
/// option needs LF. If `is_format_inferred`, also throws if the content is clearly JSON or WARC, so
/// an explicit `format=text` disables that check. `text` is the file's decoded content, of which
/// nothing is consumed.
void check_plain_text(std::unique_ptr<ByteStream>& text, const InputFile& file,
                      bool is_format_inferred);

}  // namespace tokenmill
