#include "tokenizer/training/text_counter.h"

#include <algorithm>

#include "tokenizer/byte_alphabet.h"
#include "tokenizer/plan/chunker.h"

namespace tokenmill::training {
namespace {

SortedWords to_sorted_words(WordCounter counter) {
  const auto owner = std::make_shared<WordCounter>(std::move(counter));
  return {owner->get_words_by_frequency(), owner};
}

// The byte-level mapping is injective, so the pieces need not be counted again.
SortedWords to_byte_level_words(SortedWords pieces) {
  const auto text = std::make_shared<Buffer<char>>();
  std::size_t size = 0;
  for (const CountedWord& piece : pieces.entries) size += piece.token.size();
  char* end = text->prepare_append(2 * size);
  for (CountedWord& piece : pieces.entries) {
    char* begin = std::exchange(end, byte_alphabet::encode_bytes(piece.token, end));
    piece.token = {begin, end};
  }
  return {std::move(pieces.entries), text};
}

// Runs `steps` on each of `pieces`, and adds the resulting words to `out` with the piece's count.
void add_after_steps(std::span<const CountedWord> pieces, const PreTokenizer::Steps& steps,
                     WordCounter& out) {
  constexpr std::size_t kBatchSize = 256;
  std::vector<Piece> sub_pieces;
  std::vector<Piece> word_owners;
  std::vector<CountedWord> words;
  for (const CountedWord& piece : pieces) {
    sub_pieces.assign(1, {NormalizedString(piece.token, NormalizedString::Offsets::kSkip)});
    run_steps(steps, sub_pieces);
    for (Piece& sub_piece : sub_pieces) {
      if (sub_piece.text.empty()) continue;
      word_owners.push_back(std::move(sub_piece));
      words.push_back({{}, piece.count});
    }
    if (words.size() < kBatchSize && &piece != &pieces.back()) continue;
    for (std::size_t index = 0; index < words.size(); ++index)
      words[index].token = word_owners[index].text.get_text();
    out.add(words);
    words.clear();
    word_owners.clear();
  }
}

}  // namespace

WordStages::WordStages(Definition source) : definition(std::move(source)), segmenter(definition) {
  if (!definition.pre_tokenizer || definition.pre_tokenizer->get_steps())
    steps.emplace(definition, segmenter);
}

class TextCounter::PieceScanner final : public Chunker {
 public:
  PieceScanner(TextCounter& counter, const FusedSteps& steps)
      : Chunker(steps), counter_(counter), scanner_(steps.scanner) {}

  void add(std::string_view text, bool continues_text) {
    add_valid_text(text, /*parse_special_tokens=*/true, continues_text);
  }

 private:
  void process_chunk(Buffer<char>& chunk, std::span<const TokenId> /*separator_ids*/) override {
    chunk.prepare_append(simd::kPadding);
    scanner_.scan(chunk.view(), nullptr, pieces_);
    texts_.clear();
    std::string_view* out = texts_.prepare_append(pieces_.size());
    const std::uint32_t* begins = pieces_.get_begins();
    const std::uint32_t* ends = pieces_.get_ends();
    const char* text = chunk.data();
    for (std::size_t piece_index = 0, piece_count = pieces_.size(); piece_index < piece_count;
         ++piece_index) {
      *out = {text + begins[piece_index], text + ends[piece_index]};
      out += text[begins[piece_index]] == Scanner::kSeparator ? 0 : 1;
    }
    texts_.commit_append(out);
    counter_.pieces_.add(texts_);
  }
  void on_added_token(std::string_view text) override { counter_.count_added_token(text); }

  TextCounter& counter_;
  const Scanner& scanner_;
  Pieces pieces_;
  Buffer<std::string_view> texts_;
};

TextCounter::TextCounter(const WordStages& stages, bool counts_added_tokens)
    : stages_(stages), counts_added_tokens_(counts_added_tokens) {
  if (stages.steps) piece_scanner_ = std::make_unique<PieceScanner>(*this, *stages.steps);
}

TextCounter::~TextCounter() = default;

void TextCounter::add(std::string_view text, bool continues_text) {
  byte_count += text.size();
  piece_scanner_ ? piece_scanner_->add(text, continues_text) : add_unfused(text);
}

void TextCounter::flush() {
  if (piece_scanner_) piece_scanner_->flush();
}

void TextCounter::count_added_token(std::string_view text) {
  counts_added_tokens_ ? words_.add({&text, 1}) : void(++added_token_count);
}

void TextCounter::add_unfused(std::string_view text) {
  std::vector<Piece> pieces = stages_.segmenter.split_into_pieces(
      NormalizedString(text).to_owned(), stages_.definition.normalizer.get(),
      /*parse_special=*/true);
  stages_.definition.pre_tokenizer->pre_tokenize(pieces);
  std::vector<std::string_view> words;
  for (const Piece& piece : pieces) {
    if (piece.added_token_id) {
      count_added_token(piece.text.get_text());
    } else if (!piece.text.empty()) {
      words.push_back(piece.text.get_text());
    }
  }
  words_.add(words);
}

void TextCounter::merge_from(TextCounter& other) {
  byte_count += std::exchange(other.byte_count, 0);
  added_token_count += std::exchange(other.added_token_count, 0);
  pieces_.add_counts(std::exchange(other.pieces_, {}));
  words_.add_counts(std::exchange(other.words_, {}));
}

void TextCounter::swap_counts(PartialCounts& counts, std::size_t first_index) {
  counts.counters.resize(std::max(counts.counters.size(), first_index + 2));
  std::swap(pieces_, counts.counters[first_index]);
  std::swap(words_, counts.counters[first_index + 1]);
  std::swap(byte_count, counts.totals["bytes " + std::to_string(first_index)]);
  std::swap(added_token_count, counts.totals["added tokens " + std::to_string(first_index)]);
}

SortedWords TextCounter::take_words() {
  SortedWords pieces = to_sorted_words(std::exchange(pieces_, {}));
  if (const auto& steps = stages_.steps) {
    if (words_.size() == 0 && steps->trailing.empty()) return pieces;
    if (words_.size() == 0 && steps->has_only_trailing<EncodeBytesStep>())
      return to_byte_level_words(std::move(pieces));
    add_after_steps(pieces.entries, steps->trailing, words_);
  }
  pieces = {};
  return to_sorted_words(std::exchange(words_, {}));
}

}  // namespace tokenmill::training
