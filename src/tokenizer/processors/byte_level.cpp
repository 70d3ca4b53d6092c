#include "tokenizer/byte_alphabet.h"
#include "tokenizer/processors/processors.h"

namespace tokenmill::processors {
namespace {

class ByteLevel final : public PostProcessor {
 public:
  explicit ByteLevel(Json json) : options_(json) {}
  void process(std::vector<Encoding>& encodings, bool /*add_special_tokens*/) const override {
    for (std::size_t index = 0; index < encodings.size(); ++index) {
      if (options_.trim_offsets) encodings[index].trim_offsets(options_.add_prefix_space);
      encodings[index].set_sequence_id(index);
    }
  }
  [[nodiscard]] std::size_t count_added_tokens(bool /*is_pair*/) const override { return 0; }
  void write_json(JsonWriter& out) const override { out.value(options_); }

 private:
  byte_alphabet::Options options_;
};

}  // namespace

Pointer make_byte_level(Json json) { return std::make_shared<ByteLevel>(json); }

}  // namespace tokenmill::processors
