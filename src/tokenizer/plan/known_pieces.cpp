#include "tokenizer/plan/known_pieces.h"

#include <algorithm>

#include "text/strings.h"
#include "tokenizer/byte_alphabet.h"
#include "tokenizer/plan/piece_encoder.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// At both limits, the known pieces leave a third of a `PieceCache`'s log free.
constexpr std::size_t kMaxKnownPieceCount = std::size_t{1} << 18;
constexpr std::size_t kMaxKnownPieceSize = 32;

// A token, and the piece that probably encodes to that token. A wrong guess only costs time.
struct PieceGuess {
  Vocabulary::Entry entry;
  IndexRange piece;
};

// Appends the pieces to `text`, and returns their ranges in it.
std::vector<PieceGuess> guess_pieces(const Plan& plan, std::span<const Vocabulary::Entry> entries,
                                     std::string& text) {
  const FusedSteps& steps = plan.steps;
  const bool is_byte_level = steps.has_only_trailing<EncodeBytesStep>();
  const auto* marker_step = steps.trailing.empty()
                                ? nullptr
                                : dynamic_cast<const ReplaceSpacesStep*>(steps.trailing[0].get());
  std::vector<PieceGuess> guesses;
  std::string piece;
  for (const Vocabulary::Entry& entry : entries) {
    piece.clear();
    if (is_byte_level) {
      byte_alphabet::append_decoded_bytes(entry.token, piece);
    } else if (plan.model.get_min_source_text(entry.id) == entry.token) {
      piece = entry.token;
      // The marker stands for a space. If `steps.space` is ' ', the scanner is assumed to have
      // removed the spaces, so the piece has none.
      if (marker_step != nullptr)
        replace_all(piece, utf8::encode(marker_step->get_marker()), steps.space != ' ' ? " " : "");
    }
    if (piece.empty() || utf8::find_invalid(piece)) continue;
    guesses.push_back({entry, {text.size(), text.size() + piece.size()}});
    text += piece;
  }
  text.append(PieceKey::kMaxExactSize, 0);
  return guesses;
}

}  // namespace

KnownPieces KnownPieces::from_plan(const Plan& plan) {
  std::string text;
  const std::vector<PieceGuess> guesses =
      guess_pieces(plan, plan.model.get_vocabulary().get_entries(), text);
  Buffer<UnseenPiece> pieces;
  for (const PieceGuess& guess : guesses) pieces.push_back({guess.piece.slice(text)});
  const bool ignores_merges = plan.bpe != nullptr && plan.bpe->get_options().ignore_merges;
  IdBatch ids;
  try {
    PieceEncoder(plan).encode(pieces, ids);
  } catch (const DataError&) {
    // The model lacks its unknown token, which is an error only for text that needs it.
    return {.whole_tokens = ignores_merges ? plan.model.get_vocabulary() : Vocabulary()};
  }

  TokenTable table({});
  PieceCache cache({});
  std::vector<Vocabulary::Entry> whole_tokens;
  std::vector<std::uint64_t> filter(kFilterWordCount);
  // Low ids are the frequent ones. They are inserted last, so that they win hash collisions.
  for (std::size_t index = guesses.size(); index-- > 0;) {
    const std::string_view piece = pieces[index].text;
    const std::uint64_t hash = PieceKey(piece).hash();
    if (!std::ranges::equal(ids[index], std::array{guesses[index].entry.id})) {
      if (!ignores_merges) continue;
      whole_tokens.push_back(guesses[index].entry);
      filter[get_filter_index(hash)] |= get_filter_bit(hash);
    } else if (index < kMaxKnownPieceCount && piece.size() <= kMaxKnownPieceSize) {
      cache.insert(hash, piece, ids[index]);
      table.insert_if_short(PieceKey(piece), ids[index][0]);
    }
  }
  return {std::move(table).take_contents(), std::move(cache).take_contents(),
          Vocabulary(whole_tokens), make_shared_span(std::move(filter))};
}

}  // namespace tokenmill
