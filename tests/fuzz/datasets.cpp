#include <array>

#include "fuzz/memory_storage.h"
#include "fuzz/targets.h"
#include "tokenmill/dataset/checks.h"
#include "tokenmill/dataset/export.h"
#include "tokenmill/loader/loader.h"
#include "tokenmill/pipeline/prepare.h"

namespace tokenmill::fuzz {
namespace {

// `input` is a line with a recipe, then the content of the file that all its sources read.
Dataset prepare_dataset(MemoryStorage& storage, std::string_view input) {
  const auto [json, bytes] = split_first_line(input);
  Recipe recipe = Recipe::from_json(JsonDocument(json, "recipe").get_root());
  storage.write("/in", bytes);
  for (SourceOptions& source : recipe.sources) source.paths = {"/in"};
  for (FieldOptions& field : recipe.fields) {
    if (std::string* name = field.find_tokenizer()) *name = TOKENMILL_SOURCE_DIR "/examples/demo";
  }
  recipe.output.path = "/out";
  return prepare(recipe, {.threads = 1, .storage = &storage});
}

void read_batches(const Loader& loader, const LoaderState& state = {}) {
  const EpochView steps = loader.steps(state);
  const std::size_t start = steps.get_start_step();
  for (std::size_t step = start; step < std::min<std::size_t>(steps.size(), start + 3); ++step)
    static_cast<void>(steps.batch(step));
  static_cast<void>(steps.save_state(steps.size() - 1));
  static_cast<void>(steps.save_state(steps.size()));
}

void exercise_readers(const Dataset& data) {
  // Skip wide fields, because reading a dense table takes time in proportion to its width.
  for (const StoredField& field : data.get_fields()) {
    const auto width = field.get_attributes().find<std::uint64_t>("width");
    if (width > 1000) return;
  }
  for (const ExportFormat format :
       {ExportFormat::kJsonl, ExportFormat::kCsv, ExportFormat::kText, ExportFormat::kSvmlight}) {
    const auto discard = [](std::string_view) {};
    try_run([&] {
      export_dataset(
          data, {.format = format, .path = "-", .thread_count = 1, .standard_output = discard});
    });
  }
  const LoaderOptions loader_options[] = {
      {}, {.length = 4}, {.packing = Packing::kBestFit, .length = 4}, {.packing = Packing::kPad}};
  for (const LoaderOptions& options : loader_options)
    try_run([&] { read_batches(Loader({data}, options)); });
  static_cast<void>(data.get_spec());
  for (std::size_t row_index = 0; row_index < std::min<std::size_t>(data.size(), 8); ++row_index)
    static_cast<void>(data.origin(row_index));
}

constexpr std::string_view kSampleRows = R"(
{"text": "The mill turns.", "src": "the mill", "tgt": "le moulin", "align": "0-0 1-1", "x": [0, 1]}
{"text": "Grain goes in", "src": "grain", "tgt": "du grain", "align": "0-1", "x": [2, 0], "n": [3]}
{"text": "磨坊", "src": "the wheel", "tgt": "la roue", "align": "1-1", "x": [0, 0], "n": []}
)";
constexpr std::array<std::string_view, 4> kSampleFields{
    R"("text": {"type": "text", "tokenizer": "demo"}, "src": {"type": "value", "dtype": "string"},)"
    R"("n": {"type": "value", "dtype": "int32", "list": true, "optional": true})",
    R"("words": {"type": "words", "copy_attn": true, "lambda_align": 0.5})",
    R"("x": {"type": "features", "column": "x"}, "src": {"type": "value"})",
    R"("x": {"type": "features", "column": "x", "output_format": "sparse"})"};

// Returns a copy of the dataset prepared with the entry of `kSampleFields` that `digit` selects.
MemoryStorage get_sample_dataset(char digit) {
  static const auto samples = [] {
    std::array<MemoryStorage, kSampleFields.size()> storages;
    for (std::size_t index = 0; index < storages.size(); ++index) {
      const std::string recipe = R"({"sources": {"in": {"format": "jsonl"}}, "fields": {)" +
                                 std::string(kSampleFields[index]) + "}}";
      prepare_dataset(storages[index], recipe + std::string(kSampleRows));
    }
    return storages;
  }();
  return samples[static_cast<unsigned char>(digit - '0') % samples.size()];
}

// Returns inputs for `fuzz_dataset_file`: the sample datasets' manifests if `select_manifests`, or
// else their binary files.
Seeds make_sample_file_seeds(bool select_manifests) {
  Seeds seeds;
  for (const char digit : {'0', '1', '2', '3'}) {
    MemoryStorage storage = get_sample_dataset(digit);
    for (const auto& [name, status] : storage.list("/out")) {
      if (select_manifests ? name == kManifestName : !name.ends_with(".json"))
        seeds.push_back(digit + name + "\n" + std::string(storage.map("/out/" + name).bytes));
    }
  }
  return seeds;
}

// `line` is a digit that selects the sample dataset, then the loader options as JSON.
Loader create_loader(std::string_view line, MemoryStorage& storage) {
  storage = get_sample_dataset(line[0]);
  const LoaderOptions options =
      LoaderOptions::from_json(JsonDocument(line.substr(1), "options").get_root());
  // Memory use is proportional to these options.
  for (const std::uint64_t size :
       {std::uint64_t{options.length.value_or(0)}, std::uint64_t{options.get_batch_size()},
        std::uint64_t{options.max_tokens.value_or(0)}, std::uint64_t{options.pad_to_multiple_of},
        options.samples.value_or(0)}) {
    if (size > 256) throw UsageError("too large to fuzz");
  }
  for (const LoaderStage& stage : options.stages) {
    if (stage.tokens > 4096U || stage.length > 256U || stage.batch_size > 256U)
      throw UsageError("too large to fuzz");
  }
  // The text dataset, number 0, is mixed with copies of itself, one for each weight.
  const std::size_t copy_count =
      line[0] == '0' ? std::max<std::size_t>(options.weights.values.size(), 1) : 1;
  return {std::vector(copy_count, Dataset("/out", storage)), options};
}

}  // namespace

// Input: as for `prepare_dataset`.
void fuzz_rows(std::string_view input) {
  MemoryStorage storage;
  const Dataset data = prepare_dataset(storage, input);
  for (const std::string& error : verify_dataset(data, /*thread_count=*/1))
    check_invariant(false, error);
  exercise_readers(data);
}

// Input: a line with a sample dataset's digit and one of its file names, then that file's bytes.
void fuzz_dataset_file(std::string_view input) {
  const auto [line, content] = split_first_line(input);
  if (line.empty()) return;
  MemoryStorage storage = get_sample_dataset(line[0]);
  const std::string path = join_path("/out", line.substr(1));
  const std::string original(storage.map(path).bytes);
  std::string bytes(content);
  // The manifest records the other files' sizes, so any other size would fail at the first check.
  if (!path.ends_with(".json")) bytes.resize(original.size());
  storage.write(path, bytes);
  const Dataset data("/out", storage);
  try_run([&] {
    check_invariant(!verify_dataset(data, /*thread_count=*/1).empty() || bytes == original ||
                        path.ends_with(".json"),
                    "verify did not detect the corruption");
  });
  exercise_readers(data);
}

Seeds make_manifest_seeds() { return make_sample_file_seeds(/*select_manifests=*/true); }
Seeds make_index_seeds() { return make_sample_file_seeds(/*select_manifests=*/false); }

// Input: a line for `create_loader`, then the loader's state.
void fuzz_loader_state(std::string_view input) {
  const auto [line, state] = split_first_line(input);
  if (line.empty()) return;
  MemoryStorage storage;
  const Loader loader = create_loader(line, storage);
  read_batches(loader, loader.restore_state(JsonDocument(state, "state").get_root()));
}

Seeds make_loader_state_seeds() {
  Seeds seeds;
  for (
      const std::string line :
      {R"(0{"length": 4, "batch_size": 2, "seed": 7, "rank": 1, "world_size": 2})",
       R"(0{"length": 4, "packing": "best_fit", "padding_free": true, "remainder": "pad"})",
       R"(0{"length": 3, "weights": [1, 2], "repeat": true, "samples": 9})",
       R"(0{"length": 4, "stages": [{"tokens": 9}, {"tokens": 20, "length": 6, "batch_size": 2}]})",
       R"(0{"max_tokens": 32, "pad_to_multiple_of": 2, "shuffle": false})",
       R"(1{"batch_size": 2, "bucket_size": 2, "pool_factor": 2, "stride": 1, "offset": 0})",
       R"(2{"packing": "pad", "batch_size": 2})"}) {
    MemoryStorage storage;
    const Loader loader = create_loader(line, storage);
    seeds.push_back(line + "\n" + loader.steps({.epoch = 1}).save_state(1));
    if (!line.contains("stages"))
      seeds.push_back(line + "\n" + loader.steps({.is_version1 = true}).save_state(0));
  }
  return seeds;
}

}  // namespace tokenmill::fuzz
