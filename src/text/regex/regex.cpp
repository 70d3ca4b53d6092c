#include "text/regex/regex.h"

#include <fmt/format.h>
#include <oniguruma.h>

#include <array>
#include <string>

#include "text/utf8.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

OnigEncoding get_onig_encoding() {
  static OnigEncodingType* const initialized = [] {
    OnigEncoding utf8 = ONIG_ENCODING_UTF8;
    onig_initialize(&utf8, 1);
    return utf8;
  }();
  return initialized;
}

std::string describe_onig_error(int code, OnigErrorInfo* info) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  const int size = onig_error_code_to_str(message.data(), code, info);
  return {message.begin(), message.begin() + size};
}

}  // namespace

Regex::Regex(std::string_view source) {
  const auto* bytes = utf8::as_bytes(source).data();
  OnigRegex compiled = nullptr;
  OnigErrorInfo info{};
  const int status = onig_new(&compiled, bytes, bytes + source.size(), ONIG_OPTION_NONE,
                              get_onig_encoding(), ONIG_SYNTAX_DEFAULT, &info);
  if (status != ONIG_NORMAL) {
    throw DataError(
        fmt::format("bad pattern {}: {}", quote(source), describe_onig_error(status, &info)));
  }
  compiled_.reset(compiled, onig_free);
}

void Regex::find_all(std::string_view text, std::vector<IndexRange>& matches) const {
  if (text.size() > INT32_MAX) {
    throw DataError(
        fmt::format("the regex engine accepts at most 2 GiB of text, got {} bytes", text.size()));
  }
  const std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> region(
      onig_region_new(), [](OnigRegion* owned) { onig_region_free(owned, /*free_self=*/1); });
  const auto* begin = utf8::as_bytes(text).data();
  const auto* end = begin + text.size();
  std::optional<std::size_t> previous_end;
  for (std::size_t offset = 0; offset <= text.size();) {
    const int status = onig_search(compiled_.get(), begin, end, begin + offset, end, region.get(),
                                   ONIG_OPTION_NONE);
    if (status == ONIG_MISMATCH) return;
    if (status < 0)
      throw DataError("the regex engine failed: " + describe_onig_error(status, nullptr));
    const IndexRange match{static_cast<std::size_t>(*region->beg),
                           static_cast<std::size_t>(*region->end)};
    if (match.empty() && previous_end == match.end) {
      offset = utf8::ceil_char_boundary(text, offset + 1);
      continue;
    }
    matches.push_back(match);
    previous_end = offset = match.end;
  }
}

std::optional<CharSet> Regex::find_property(std::string_view name) {
  std::vector<OnigUChar> bytes(name.begin(), name.end());
  const int type = ONIGENC_PROPERTY_NAME_TO_CTYPE(get_onig_encoding(), bytes.data(),
                                                  bytes.data() + bytes.size());
  OnigCodePoint single_byte_limit = 0;
  const OnigCodePoint* table = nullptr;
  if (type < 0 ||
      ONIGENC_GET_CTYPE_CODE_RANGE(get_onig_encoding(), type, &single_byte_limit, &table) != 0) {
    return std::nullopt;
  }
  std::vector<CharRange> ranges;
  ranges.reserve(ONIGENC_CODE_RANGE_NUM(table));
  for (int index = 0; index < ONIGENC_CODE_RANGE_NUM(table); ++index) {
    ranges.push_back({ONIGENC_CODE_RANGE_FROM(table, index), ONIGENC_CODE_RANGE_TO(table, index)});
  }
  return CharSet(ranges);
}

std::optional<CharSet> Regex::find_case_variants(std::string_view literal) {
  const auto* bytes = utf8::as_bytes(literal).data();
  std::array<OnigCaseFoldCodeItem, ONIGENC_GET_CASE_FOLD_CODES_MAX_NUM> items{};
  const int item_count = ONIGENC_GET_CASE_FOLD_CODES_BY_STR(
      get_onig_encoding(), ONIGENC_CASE_FOLD_DEFAULT, bytes, bytes + literal.size(), items.data());
  CharSet variants = CharSet::from_code_point(utf8::decode_at(literal, 0));
  for (const auto& item : std::span(items).first(item_count)) {
    if (item.code_len != 1 || item.byte_len != static_cast<int>(utf8::get_char_size(literal[0]))) {
      return std::nullopt;
    }
    variants = variants | CharSet::from_code_point(item.code[0]);
  }
  return variants;
}

}  // namespace tokenmill
