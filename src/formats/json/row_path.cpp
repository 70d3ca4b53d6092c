#include "formats/json/row_path.h"

#include <fmt/format.h>

#include <vector>

#include "formats/row_format.h"
#include "json/json_scan.h"
#include "storage/chunked_stream.h"
#include "tokenmill/base/cancellation.h"
#include "tokenmill/base/error.h"
#include "tokenmill/json/json.h"

namespace tokenmill {
namespace {

// Copies the list at `row_path` from each JSON document. It tracks only strings, bracket depth, and
// the keys of the objects that enclose the list, which are said to be on the path. The row parser
// validates the rows later.
class RowPathStream final : public ChunkedStream {
 public:
  RowPathStream(std::unique_ptr<ByteStream> source, std::string row_path, std::string_view name)
      : source_(std::move(source)), row_path_(std::move(row_path)), name_(name) {}

 private:
  // What comes next in the innermost object on the path.
  enum class Expected : std::uint8_t { kKey, kColon, kValue, kComma };
  static constexpr std::size_t kMaxKeySize = 4096;
  static constexpr std::size_t kMaxListedKeys = 16;

  bool produce_chunk(std::string& chunk) override {
    check_cancelled();
    input_.resize(source_->read(input_));
    for (const char byte : input_) {
      const bool was_in_list = is_in_list_;
      if (is_in_string_) {
        scan_string_byte(byte);
      } else {
        scan_structure_byte(byte);
      }
      if (was_in_list || is_in_list_ || byte == '\n') chunk.push_back(byte);
      if (byte == '\n') ++line_;
    }
    if (input_.size() == kInputSize) return true;
    if (depth_ > 0)
      throw_data_error("the JSON document is never closed; the file may be truncated");
    // An empty file has no rows.
    if (!has_list_) chunk += "[]";
    return false;
  }

  [[nodiscard]] bool is_on_path() const { return depth_ == prefixes_.size(); }

  void scan_string_byte(char byte) {
    if (is_in_key_ && key_.size() < kMaxKeySize) key_.push_back(byte);
    if (std::exchange(is_escaped_, false)) return;
    is_escaped_ = byte == '\\';
    is_in_string_ = byte != '"';
    is_in_key_ &= is_in_string_;
  }

  void scan_structure_byte(char byte) {
    if (json_scan::kWhitespace.contains(byte)) return;
    if (depth_ == 0) return open_document(byte);
    if (is_on_path()) scan_member_byte(byte);
    if (byte == '"') is_in_string_ = true;
    if (byte == '{' || byte == '[') ++depth_;
    if (byte == '}' || byte == ']') close_container();
  }

  void open_document(char byte) {
    if (byte != '{')
      throw_data_error(fmt::format(
          "row_path is {}, so expected a JSON object, found {}; unset `row_path` if the "
          "file is a list of rows",
          quote(row_path_), quote({&byte, 1})));
    depth_ = 1;
    prefixes_ = {""};
    expected_ = Expected::kKey;
    has_list_ = false;
    seen_keys_.clear();
    document_line_ = line_;
  }

  void scan_member_byte(char byte) {
    if (expected_ == Expected::kKey && byte == '"') {
      key_ = "\"";
      is_in_key_ = true;
      expected_ = Expected::kColon;
    } else if (expected_ == Expected::kColon && byte == ':') {
      expected_ = Expected::kValue;
    } else if (expected_ == Expected::kValue) {
      open_value(byte);
    } else if (expected_ == Expected::kComma && byte == ',') {
      expected_ = Expected::kKey;
    } else if (byte != '}' && (expected_ != Expected::kComma || byte == ':' || byte == ']')) {
      throw_data_error("invalid JSON: a value, comma, quote or bracket is missing or misplaced");
    }
  }

  [[nodiscard]] std::string decode_key() const {
    if (!key_.contains('\\') || key_.size() == kMaxKeySize) return key_.substr(1, key_.size() - 2);
    return JsonDocument(key_, fmt::format("{}:{}", name_, line_)).get_root().as<std::string>();
  }

  void open_value(char byte) {
    const std::string path = prefixes_.back() + decode_key();
    expected_ = Expected::kComma;
    if (path == row_path_) {
      if (byte != '[')
        throw_data_error(fmt::format("the key {} holds no list; correct `row_path`", quote(path)));
      if (has_list_)
        throw_data_error(fmt::format("the key {} appears twice; keep one", quote(path)));
      is_in_list_ = has_list_ = true;
    } else if (byte == '{' && row_path_.starts_with(path + ".")) {
      prefixes_.push_back(path + ".");
      expected_ = Expected::kKey;
    } else if (seen_keys_.size() < kMaxListedKeys) {
      seen_keys_.push_back(path);
    }
  }

  void close_container() {
    if (is_on_path()) prefixes_.pop_back();
    --depth_;
    if (!is_on_path()) return;
    is_in_list_ = false;
    expected_ = Expected::kComma;
    if (depth_ > 0 || has_list_) return;
    line_ = document_line_;
    throw_data_error(describe_missing_column(
        "key", {.name = row_path_, .remedy = "correct `row_path`"},
        std::vector<std::string_view>(seen_keys_.begin(), seen_keys_.end())));
  }

  [[noreturn]] void throw_data_error(std::string_view message) const {
    throw DataError(fmt::format("{}:{}: {}", name_, line_, message));
  }

  std::unique_ptr<ByteStream> source_;
  std::string row_path_;
  std::string name_;
  std::string input_ = std::string(kInputSize, 0);
  std::uint64_t line_ = 1;
  std::uint64_t document_line_ = 1;

  std::size_t depth_ = 0;
  // For each open object on the path, the prefix of its members' paths: "" for the root, and
  // otherwise the object's path followed by a dot.
  std::vector<std::string> prefixes_;
  Expected expected_ = Expected::kKey;
  // The current key as written, with its quotes.
  std::string key_;
  // The paths of other keys, which are listed in the error message if `row_path_` is missing.
  std::vector<std::string> seen_keys_;
  bool is_in_string_ = false;
  bool is_in_key_ = false;
  bool is_escaped_ = false;
  bool is_in_list_ = false;
  bool has_list_ = false;
};

}  // namespace

std::unique_ptr<ByteStream> select_row_path(std::unique_ptr<ByteStream> source,
                                            std::string row_path, std::string_view name) {
  return std::make_unique<RowPathStream>(std::move(source), std::move(row_path), name);
}

}  // namespace tokenmill
