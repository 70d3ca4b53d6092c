// Usage: bench_encode TOKENIZER CORPUS.jsonl THREADS BYTES_PER_CALL
//
// Times the C++ library as it encodes a JSONL corpus for the first time, in one call if
// BYTES_PER_CALL is 0. Prints a JSON `Measurement` (see harness.py), as the Python runners do.

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "simd/targets.h"
#include "text/utf8.h"
#include "tokenmill/json/json.h"
#include "tokenmill/storage/storage.h"
#include "tokenmill/tokenizer/tokenizer.h"

namespace {

using namespace tokenmill;

std::vector<std::string> read_texts(const std::string& path) {
  const auto file = get_local_storage().map(path);
  std::vector<std::string> texts;
  for (std::string_view remaining = file.bytes; !remaining.empty();) {
    const std::string_view line = remaining.substr(0, remaining.find('\n'));
    texts.emplace_back(JsonDocument(line, path).get_root()["text"].string());
    remaining.remove_prefix(std::min(line.size() + 1, remaining.size()));
  }
  return texts;
}

// Joins `texts` and splits them every `bytes_per_call` bytes. Drops characters that span a split.
// Returns at most `kMaxCallCount` chunks.
std::vector<std::string> split_into_chunks(const std::vector<std::string>& texts,
                                           std::size_t bytes_per_call) {
  constexpr std::size_t kMaxCallCount = 40'000;
  std::string joined;
  for (const std::string& text : texts) joined.append(text).push_back('\n');
  joined.pop_back();
  std::vector<std::string> chunks;
  for (std::size_t offset = 0; offset < joined.size() && chunks.size() < kMaxCallCount;
       offset += bytes_per_call) {
    const std::size_t begin = utf8::ceil_char_boundary(joined, offset);
    const std::size_t end =
        utf8::floor_char_boundary(joined, std::min(offset + bytes_per_call, joined.size()));
    chunks.push_back(joined.substr(begin, std::max(begin, end) - begin));
  }
  return chunks;
}

void run_benchmark(const std::vector<std::string>& arguments) {
  const std::size_t bytes_per_call = std::stoul(arguments.at(4));
  std::vector<std::string> texts = read_texts(arguments.at(2));
  if (bytes_per_call > 0) texts = split_into_chunks(texts, bytes_per_call);
  const std::vector<TextView> views(texts.begin(), texts.end());
  const IdOptions options{.add_special_tokens = false, .thread_count = std::stoul(arguments.at(3))};
  const auto tokenizer = Tokenizer::from_file(arguments.at(1));
  // Whatever is built on first use counts as loading, which is not timed.
  static_cast<void>(tokenizer.encode_ids("a"));

  std::vector<Buffer<TokenId>> results;
  results.reserve(views.size());
  const auto start = std::chrono::steady_clock::now();
  if (bytes_per_call == 0) {
    IdBatch batch;
    tokenizer.encode_batch_ids(views, options, batch);
    results.push_back(std::move(batch.ids));
  } else {
    for (const TextView text : views) results.push_back(tokenizer.encode_ids(text, options));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

  // Must equal the sum of `compute_digest` in runners/tokenizer.py over the results.
  std::uint64_t digest = 0;
  for (const auto& ids : results) {
    std::uint64_t position = 0;
    for (const TokenId id : ids) digest += id * ++position;
  }
  std::cout << R"({"seconds": )" << elapsed.count() << R"(, "digest": )" << digest
            << R"(, "units": )" << (bytes_per_call > 0 ? views.size() : 0) << "}\n";
}

}  // namespace

int main(int argument_count, char** arguments) {
  try {
    simd::set_target_from_environment();
    run_benchmark({arguments, arguments + argument_count});
  } catch (const std::exception& error) {
    std::cerr << error.what()
              << "\nusage: bench_encode TOKENIZER CORPUS.jsonl THREADS BYTES_PER_CALL\n";
    return 1;
  }
}
