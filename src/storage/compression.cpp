#include "storage/compression.h"

#include <bzlib.h>
#include <fmt/format.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";

// Accepts the magic number of a zstd frame, or of a skippable frame, with which a parallel
// compressor starts its file.
bool is_zstd(std::string_view first_bytes) {
  return first_bytes.starts_with("\x28\xB5\x2F\xFD") ||
         (first_bytes.size() >= 4 && (first_bytes[0] & 0xF0) == 0x50 &&
          first_bytes.substr(1, 3) == "\x2A\x4D\x18");
}

bool is_xz(std::string_view first_bytes) {
  return first_bytes.starts_with(std::string_view("\xFD\x37zXZ\0", 6));
}

// A text could start with "BZh", so the level and the block or end-of-stream magic must match too.
bool is_bzip2(std::string_view first_bytes) {
  if (first_bytes.size() < kCompressionSignatureSize || !first_bytes.starts_with("BZh"))
    return false;
  const std::string_view magic = first_bytes.substr(4, 6);
  return first_bytes[3] >= '1' && first_bytes[3] <= '9' &&
         (magic == "1AY&SY" || magic == "\x17\x72\x45\x38\x50\x90");
}

// Skips the zero bytes that tapes and some archivers add after a frame. Returns true if `input` has
// more data.
bool skip_padding(std::span<char>& input) {
  input = {std::ranges::find_if(input, [](char byte) { return byte != 0; }), input.end()};
  return !input.empty();
}

class Decompressor : public ByteStream {
 public:
  Decompressor(std::unique_ptr<ByteStream> source, std::string_view name, std::string_view format)
      : source_(std::move(source)), name_(name), format_(format) {}

  std::size_t read(std::span<char> out) final {
    const std::size_t requested_size = out.size();
    while (!out.empty()) {
      if (input_.size() < (is_inside_frame_ ? 1 : kMaxHeaderSize)) refill();
      if (input_.empty() && !is_inside_frame_) break;
      const std::size_t previous_size = input_.size() + out.size();
      is_inside_frame_ = decompress_step(input_, out, !is_inside_frame_);
      if (is_inside_frame_ && input_.size() + out.size() == previous_size)
        throw_data_error("is truncated");
    }
    return requested_size - out.size();
  }

 protected:
  /// Advances `input` and `out` past the bytes read and written. Returns true if a frame is still
  /// open.
  virtual bool decompress_step(std::span<char>& input, std::span<char>& out, bool starts_frame) = 0;

  [[noreturn]] void throw_data_error(std::string_view problem) const {
    throw DataError(
        fmt::format("{}: the {} data {}; fetch or compress it again", name_, format_, problem));
  }

 private:
  // ISA-L needs a gzip header in one contiguous buffer.
  static constexpr std::size_t kMaxHeaderSize = std::size_t{80} << 10;

  void refill() {
    if (is_at_end_) return;
    const std::size_t unconsumed_size = input_.size();
    std::memmove(buffer_.data(), input_.data(), unconsumed_size);
    input_ = std::span(buffer_).first(unconsumed_size +
                                      source_->read(std::span(buffer_).subspan(unconsumed_size)));
    is_at_end_ = input_.size() < buffer_.size();
  }

  std::unique_ptr<ByteStream> source_;
  std::string name_;
  std::string_view format_;
  std::vector<char> buffer_ = std::vector<char>(4 * kMaxHeaderSize);
  std::span<char> input_{buffer_.data(), 0};
  bool is_inside_frame_ = false;
  bool is_at_end_ = false;
};

class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor(std::unique_ptr<ByteStream> source, std::string_view name)
      : Decompressor(std::move(source), name, "gzip") {
    isal_inflate_init(&state_);
  }

 private:
  bool decompress_step(std::span<char>& input, std::span<char>& out, bool starts_frame) override {
    if (starts_frame) {
      if (!skip_padding(input)) return false;
      isal_inflate_reset(&state_);
      state_.crc_flag = ISAL_GZIP;
    }
    state_.next_in = reinterpret_cast<std::uint8_t*>(input.data());
    state_.avail_in = input.size();
    state_.next_out = reinterpret_cast<std::uint8_t*>(out.data());
    const std::uint32_t capacity = state_.avail_out = std::min<std::size_t>(out.size(), INT32_MAX);
    if (isal_inflate(&state_) < 0) throw_data_error("is damaged");
    input = input.last(state_.avail_in);
    out = out.subspan(capacity - state_.avail_out);
    return state_.block_state != ISAL_BLOCK_FINISH;
  }

  inflate_state state_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor(std::unique_ptr<ByteStream> source, std::string_view name)
      : Decompressor(std::move(source), name, "zstd") {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax,
                           ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

 private:
  bool decompress_step(std::span<char>& input, std::span<char>& out,
                       bool /*starts_frame*/) override {
    ZSTD_inBuffer input_buffer{input.data(), input.size(), 0};
    ZSTD_outBuffer output_buffer{out.data(), out.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &output_buffer, &input_buffer);
    if (ZSTD_isError(result) != 0)
      throw_data_error(fmt::format("is damaged ({})", ZSTD_getErrorName(result)));
    input = input.subspan(input_buffer.pos);
    out = out.subspan(output_buffer.pos);
    return result != 0;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor(std::unique_ptr<ByteStream> source, std::string_view name)
      : Decompressor(std::move(source), name, "xz") {}

 private:
  // Allows a dictionary as large as zstd's largest window, 2 GiB, plus 1 MiB for the decoder's own
  // state.
  static constexpr std::uint64_t kMemoryLimit = (std::uint64_t{2} << 30) + (std::uint64_t{1} << 20);

  bool decompress_step(std::span<char>& input, std::span<char>& out, bool starts_frame) override {
    if (starts_frame) {
      if (!skip_padding(input)) return false;
      if (lzma_stream_decoder(&state_, kMemoryLimit, 0) != LZMA_OK) throw std::bad_alloc();
    }
    state_.next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    state_.avail_in = input.size();
    state_.next_out = reinterpret_cast<std::uint8_t*>(out.data());
    state_.avail_out = out.size();
    const lzma_ret result = lzma_code(&state_, LZMA_RUN);
    if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (result == LZMA_MEMLIMIT_ERROR) throw_data_error("has a dictionary of over 2 GiB");
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR)
      throw_data_error("is damaged");
    input = input.last(state_.avail_in);
    out = out.last(state_.avail_out);
    return result != LZMA_STREAM_END;
  }

  lzma_stream state_{};
  std::unique_ptr<lzma_stream, decltype(&lzma_end)> cleanup_{&state_, lzma_end};
};

class Bzip2Decompressor final : public Decompressor {
 public:
  Bzip2Decompressor(std::unique_ptr<ByteStream> source, std::string_view name)
      : Decompressor(std::move(source), name, "bzip2") {}

 private:
  bool decompress_step(std::span<char>& input, std::span<char>& out, bool starts_frame) override {
    if (starts_frame) {
      if (!skip_padding(input)) return false;
      cleanup_.reset();
      if (BZ2_bzDecompressInit(&state_, 0, 0) != BZ_OK) throw std::bad_alloc();
      cleanup_.reset(&state_);
    }
    state_.next_in = input.data();
    state_.avail_in = input.size();
    state_.next_out = out.data();
    const unsigned capacity = state_.avail_out = std::min<std::size_t>(out.size(), INT32_MAX);
    const int result = BZ2_bzDecompress(&state_);
    if (result == BZ_MEM_ERROR) throw std::bad_alloc();
    if (result != BZ_OK && result != BZ_STREAM_END) throw_data_error("is damaged");
    input = input.last(state_.avail_in);
    out = out.subspan(capacity - state_.avail_out);
    return result != BZ_STREAM_END;
  }

  bz_stream state_{};
  std::unique_ptr<bz_stream, decltype(&BZ2_bzDecompressEnd)> cleanup_{nullptr, BZ2_bzDecompressEnd};
};

}  // namespace

bool is_compressed(std::string_view first_bytes) {
  return first_bytes.starts_with(kGzipMagic) || is_zstd(first_bytes) || is_xz(first_bytes) ||
         is_bzip2(first_bytes);
}

std::unique_ptr<ByteStream> decompress_stream(std::unique_ptr<ByteStream> source,
                                              std::string_view first_bytes, std::string_view name) {
  if (is_zstd(first_bytes)) return std::make_unique<ZstdDecompressor>(std::move(source), name);
  if (is_xz(first_bytes)) return std::make_unique<XzDecompressor>(std::move(source), name);
  if (is_bzip2(first_bytes)) return std::make_unique<Bzip2Decompressor>(std::move(source), name);
  return std::make_unique<GzipDecompressor>(std::move(source), name);
}

}  // namespace tokenmill
