#include "tokenizer/decoders/decoders.h"

namespace tokenmill::decoders {
namespace {

class Strip final : public TokenwiseDecoder {
 public:
  explicit Strip(Json json)
      : content_(read_single_char(json["content"])),
        max_leading_count_(json["start"].unsigned_integer()),
        max_trailing_count_(json["stop"].unsigned_integer()) {}

  void rewrite_token(std::string& token, TokenPosition /*position*/) const override {
    std::string_view remaining = token;
    for (std::size_t count = 0; count < max_leading_count_ && remaining.starts_with(content_);
         ++count)
      remaining.remove_prefix(content_.size());
    for (std::size_t count = 0; count < max_trailing_count_ && remaining.ends_with(content_);
         ++count)
      remaining.remove_suffix(content_.size());
    token = remaining;
  }
  [[nodiscard]] bool is_single_prefix_strip() const override {
    return max_leading_count_ <= 1 && max_trailing_count_ == 0;
  }
  void write_json(JsonWriter& out) const override {
    write_component(out, "Strip", "content", content_, "start", max_leading_count_, "stop",
                    max_trailing_count_);
  }

 private:
  std::string content_;
  std::size_t max_leading_count_;
  std::size_t max_trailing_count_;
};

}  // namespace

Pointer make_strip(Json json) { return std::make_shared<Strip>(json); }

}  // namespace tokenmill::decoders
