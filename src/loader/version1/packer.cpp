#include "loader/version1/packer.h"

#include <algorithm>

#include "loader/sampling/source_packer.h"

namespace tokenmill {
namespace {

// Concatenates all rows, and splits them into samples of `length` tokens.
class ConcatPacker final : public Packer {
 public:
  ConcatPacker(const Source& source, std::uint32_t length)
      : blocks_(source, {.block_size = length}, {.length = length}, /*seed=*/std::nullopt) {}

  [[nodiscard]] std::uint64_t size() const override { return blocks_.get_sample_count(); }
  void append_segments(std::uint64_t sample_index, std::vector<Segment>& out) const override {
    const Window sample = blocks_.pack_window({.round = sample_index}, {});
    sample.append_segments({0, sample.get_unit_count()}, /*may_extend=*/false, out);
  }

 private:
  // Each of its windows is one sample.
  SourcePacker blocks_;
};

// Packs the whole source as one window.
class DocumentPacker final : public Packer {
 public:
  DocumentPacker(const Source& source, std::uint32_t length)
      : window_(read_documents(source, length),
                source.packing == Packing::kBestFit ? Packing::kBestFit : Packing::kPad,
                {.length = length}, /*random=*/nullptr) {}

  [[nodiscard]] std::uint64_t size() const override { return window_.get_unit_count(); }
  void append_segments(std::uint64_t sample_index, std::vector<Segment>& out) const override {
    window_.append_segments({sample_index, sample_index + 1}, /*may_extend=*/false, out);
  }

 private:
  Buffer<Segment> read_documents(const Source& source, std::uint32_t length) {
    Buffer<Segment> documents;
    append_documents(source, source.rows, documents);
    if (source.array_index) removed = apply_overlong_policy(documents, length, source.overlong);
    return documents;
  }

  Window window_;
};

}  // namespace

std::unique_ptr<Packer> make_packer(const Source& source, std::uint32_t length) {
  if (source.packing == Packing::kConcat) return std::make_unique<ConcatPacker>(source, length);
  return std::make_unique<DocumentPacker>(source, length);
}

}  // namespace tokenmill
