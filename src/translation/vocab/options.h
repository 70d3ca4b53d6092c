#pragma once

#include "base/names.h"
#include "fields/source_affixes_options.h"
#include "tokenmill/translation/fields.h"
#include "tokenmill/vocab/transform.h"

/// OpenNMT's options, each declared once. See json/options.h.
namespace tokenmill::translation {

void declare(SourceTransforms& source, auto&& option) {
  option("transforms", source.transforms,
         "The transforms for this source, which override those of the words field.");
}

void declare(CorpusOptions& corpus, auto&& option) {
  declare(static_cast<SourceTransforms&>(corpus), option);
  declare(static_cast<SourceAffixes&>(corpus), option);
}

void declare(FieldSettings& settings, auto&& option) {
  option(
      "profile", settings.profile,
      "The OpenNMT version whose ids to reproduce: v2 for OpenNMT-py 2.3, or v3 for 3.5 and eole.",
      kProfiles);
  option("data_task", settings.data_task,
         "The task. With lm (language modeling), a row has only source text, which is also its "
         "target. The default is lm if every source lists files and none has a tgt file.",
         EnumNames<2>{"seq2seq", "lm"});
  option("share_vocab", settings.share_vocab, "Use one vocabulary for the source and the target.");
  option("unk_token", settings.unk_token, "The token for a word that is not in the vocabulary.");
  option("pad_token", settings.pad_token, "The token that pads the shorter rows of a batch.");
  option("bos_token", settings.bos_token, "The start token.");
  option("eos_token", settings.eos_token, "The end token.");
  option("decoder_start_token", settings.decoder_start_token,
         "The first token of a target sequence. By default, bos_token.");
  option("src_seq_length_trunc", settings.src_seq_length_trunc,
         "Truncate each source sequence in a batch to this many words.");
  option("tgt_seq_length_trunc", settings.tgt_seq_length_trunc,
         "Truncate each target sequence in a batch to this many words.");
  option("copy_attn", settings.copy_attn, "Include the maps for copy attention in batches.");
  option("lambda_align", settings.lambda_align,
         "If greater than 0, each row must have a word alignment, and batches include it.");
}

void declare(VocabOptions& options, auto&& option) {
  const auto& [src, tgt] = std::tie(options.src, options.tgt);
  option("src_vocab", src.vocab,
         "The source vocabulary file, which tokenmill vocab writes. If unset, tokenmill prepare "
         "builds the vocabulary by counting the words.");
  option("tgt_vocab", tgt.vocab,
         "The target vocabulary file, which tokenmill vocab writes. If unset, tokenmill prepare "
         "builds the vocabulary by counting the words.");
  option("src_vocab_size", src.vocab_size,
         "The maximum source vocabulary size. The default is 50000 excluding special tokens "
         "under profile v2, and 32768 including them under v3.");
  option("tgt_vocab_size", tgt.vocab_size,
         "The maximum target vocabulary size. The default is 50000 excluding special tokens "
         "under profile v2, and 32768 including them under v3.");
  option("src_words_min_frequency", src.words_min_frequency,
         "The minimum count of a word in the source vocabulary.");
  option("tgt_words_min_frequency", tgt.words_min_frequency,
         "The minimum count of a word in the target vocabulary.");
  option("src_specials", src.specials, "Additional special tokens for the source vocabulary.");
  option("tgt_specials", tgt.specials, "Additional special tokens for the target vocabulary.");
  option("vocab_size_multiple", options.vocab_size_multiple,
         "Pad each vocabulary's size to a multiple of this number. The default is 1 under "
         "profile v2, and 8 under v3.");
  option("src_feats_vocab", options.src_feats_vocab,
         "Maps each feature column, which has one label per source word, to its vocabulary file.");
  option("src_feats", options.src_feats,
         "The feature columns that have no vocabulary file. Each has one label per source word, "
         "and tokenmill prepare builds its vocabulary by counting the labels.");
  option("n_src_feats", options.n_src_feats,
         "An alternative to feature columns: the number of labels in each source word, as "
         "word￨label￨label.");
}

void declare(TransformOptions& options, auto&& option) {
  auto& [src, tgt] = options.sides;
  option("src_seq_length", src.seq_length,
         "The filtertoolong transform drops a row with more source tokens than this. The default "
         "is 200 under profile v2, and 192 under v3.");
  option("tgt_seq_length", tgt.seq_length,
         "The filtertoolong transform drops a row with more target tokens than this. The default "
         "is 200 under profile v2, and 192 under v3, where the start and end tokens count too.");
  option("src_min_seq_length", src.min_seq_length,
         "The filtertooshort transform drops a row with fewer source tokens than this.");
  option("tgt_min_seq_length", tgt.min_seq_length,
         "The filtertooshort transform drops a row with fewer target tokens than this. Under "
         "profile v3, the start and end tokens count too.");
  option("src_subword_model", src.subword_model,
         "The source subword model: a SentencePiece model for sentencepiece, or subword-nmt's "
         "codes for bpe.");
  option("tgt_subword_model", tgt.subword_model,
         "The target subword model: a SentencePiece model for sentencepiece, or subword-nmt's "
         "codes for bpe.");
  option("src_subword_nbest", src.subword_nbest,
         "The sentencepiece transform samples from this many best segmentations of the source, "
         "or from all segmentations if -1.");
  option("tgt_subword_nbest", tgt.subword_nbest,
         "The sentencepiece transform samples from this many best segmentations of the target, "
         "or from all segmentations if -1.");
  option("src_subword_alpha", src.subword_alpha,
         "The smoothing parameter for sampling source subwords, or for BPE the probability of "
         "dropping a merge.");
  option("tgt_subword_alpha", tgt.subword_alpha,
         "The smoothing parameter for sampling target subwords, or for BPE the probability of "
         "dropping a merge.");
  option("src_subword_vocab", src.subword_vocab,
         "A file of source subwords and their counts, for src_vocab_threshold.");
  option("tgt_subword_vocab", tgt.subword_vocab,
         "A file of target subwords and their counts, for tgt_vocab_threshold.");
  option("src_vocab_threshold", src.vocab_threshold,
         "If greater than 0, a source subword is split further if its count in src_subword_vocab "
         "is below this value.");
  option("tgt_vocab_threshold", tgt.vocab_threshold,
         "If greater than 0, a target subword is split further if its count in tgt_subword_vocab "
         "is below this value.");
  option("tokendrop_temperature", options.tokendrop_temperature,
         "The tokendrop transform deletes k tokens with probability proportional to exp(-k times "
         "this value).");
  option("tokenmask_temperature", options.tokenmask_temperature,
         "The tokenmask transform masks k tokens with probability proportional to exp(-k times "
         "this value).");
  option("switchout_temperature", options.switchout_temperature,
         "The switchout transform replaces k tokens with probability proportional to exp(-k "
         "times this value).");
  option("permute_sent_ratio", options.permute_sent_ratio,
         "The fraction of sentences that bart shuffles.");
  option("mask_ratio", options.mask_ratio, "The fraction of subwords or words that bart masks.");
  option("mask_length", options.mask_length, "The unit that bart masks.",
         EnumNames<3>{"subword", "word", "span-poisson"});
  option("poisson_lambda", options.poisson_lambda,
         "The mean number of words in a span that bart masks, with mask_length span-poisson.");
  option("replace_length", options.replace_length,
         "What the bart transform replaces a masked unit with: one mask (1), nothing (0), or one "
         "mask per token (-1).");
  option("insert_ratio", options.insert_ratio,
         "The number of masks that bart inserts per source token.");
  option("random_ratio", options.random_ratio,
         "The fraction of bart's masks that are random tokens.");
  option("rotate_ratio", options.rotate_ratio,
         "The probability that bart rotates the source tokens to start at a random position.");
  option("reversible_tokenization", options.reversible_tokenization,
         "The kind of subword marker by which the inferfeats transform finds word boundaries in "
         "text that is already segmented.",
         EnumNames<2>{"joiner", "spacer"});
  option("prior_tokenization", options.prior_tokenization,
         "If true, the inferfeats transform gives a punctuation token the labels of its word; if "
         "false, the label <null>. Profile v3 always behaves as if this were true.");
}

}  // namespace tokenmill::translation
