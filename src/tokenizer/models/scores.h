#pragma once

/// `tokenizers` parses a Unigram score from JSON with an error of up to 2 ULP. That error breaks
/// ties between equally good segmentations, such as those of a run of dashes, so the error is
/// reproduced here.
namespace tokenmill::models {

/// Returns the value that `tokenizers` parses from the shortest decimal form of `written_score`.
double emulate_score_parsing(double written_score);

/// Returns a number that is parsed as `score`, so that saving and loading changes no ids. Returns
/// `score` if there is no such number.
double find_round_trip_score(double score);

}  // namespace tokenmill::models
