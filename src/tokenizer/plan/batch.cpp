#include "tokenizer/plan/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "base/parallel.h"
#include "tokenizer/plan/encoder.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

constexpr std::size_t kEncodeTaskSize = std::size_t{256} << 10;

// A range of whole texts, or a fragment of one text.
struct EncodeTask {
  std::size_t first_text_index = 0;
  std::size_t text_count = 0;
  std::optional<std::string_view> fragment;
  bool starts_text = true;
  bool ends_text = true;
  std::shared_ptr<Buffer<char>> fragment_owner;
};

// Divides the texts of one call into tasks, and encodes them.
class BatchEncoder {
 public:
  BatchEncoder(const Plan& plan, std::span<const TextView> texts, const AffixIds& affixes,
               const IdOptions& options)
      : plan_(plan), texts_(texts), affixes_(affixes), options_(options) {}

  // Sets `task` to the next task, or returns false if no text remains.
  bool produce_task(EncodeTask& task) {
    if (remaining_text_.empty() && next_text_index_ == texts_.size()) return false;
    task = {.first_text_index = next_text_index_};
    if (remaining_text_.empty() && texts_[next_text_index_].unit_count <= 2 * kEncodeTaskSize) {
      for (std::size_t size = 0; size < kEncodeTaskSize && next_text_index_ < texts_.size() &&
                                 texts_[next_text_index_].unit_count <= 2 * kEncodeTaskSize;
           ++task.text_count) {
        size += texts_[next_text_index_++].unit_count + 1;
      }
      return true;
    }
    task.starts_text = remaining_text_.empty();
    if (task.starts_text) {
      remaining_text_owner_ = std::make_shared<Buffer<char>>();
      remaining_text_ = run_with_text_index(next_text_index_, [&] {
        return texts_[next_text_index_].to_utf8(*remaining_text_owner_);
      });
    }
    std::optional<std::size_t> split_offset;
    for (std::size_t from = kEncodeTaskSize; !split_offset && from < remaining_text_.size();
         from += kEncodeTaskSize) {
      split_offset = plan_.steps.find_split_offset(remaining_text_, from);
    }
    task.text_count = 1;
    task.fragment = remaining_text_.substr(0, split_offset.value_or(remaining_text_.size()));
    task.fragment_owner = remaining_text_owner_;
    remaining_text_.remove_prefix(task.fragment->size());
    task.ends_text = remaining_text_.empty();
    if (task.ends_text) ++next_text_index_;
    return true;
  }

  void encode(const EncodeTask& task, Encoder& encoder, IdBatch& out) const {
    encoder.start(out, options_.parse_special_tokens);
    for (std::size_t index = task.first_text_index; index < task.first_text_index + task.text_count;
         ++index) {
      if (task.starts_text) encoder.add_ids(affixes_.prefix);
      run_with_text_index(index, [&] {
        encoder.add_text(task.fragment ? *task.fragment : texts_[index],
                         !task.starts_text || (index == 0 && options_.continues_text));
      });
      if (!task.ends_text) continue;
      encoder.add_ids(affixes_.suffix);
      encoder.end_text();
    }
    encoder.flush();
  }

 private:
  // Runs `body`, and adds the text's `index` to any DataError if there are several texts.
  template <class Body>
  std::invoke_result_t<Body> run_with_text_index(std::size_t index, const Body& body) const {
    try {
      return body();
    } catch (const DataError& error) {
      if (texts_.size() == 1) throw;
      throw DataError(fmt::format("text {}: {}", index, error.what()));
    }
  }

  const Plan& plan_;
  std::span<const TextView> texts_;
  const AffixIds& affixes_;
  const IdOptions& options_;

  std::size_t next_text_index_ = 0;
  std::string_view remaining_text_;
  std::shared_ptr<Buffer<char>> remaining_text_owner_;
};

// Concatenates the results of tasks. Each slot of `run_ordered` holds one result. A result's range
// of the output is reserved in order, and any thread copies the result into that range later: page
// faults are a tenth of the work, and must not be serial.
class ResultJoiner {
 public:
  ResultJoiner(IdBatch& out, std::size_t slot_count)
      : out_(out), results_(slot_count), output_offsets_(slot_count) {}

  /// Copies the previous result of `slot` to the output, and returns the slot's emptied batch.
  IdBatch& flush_slot(std::size_t slot) {
    const std::shared_lock shared_lock(reallocation_mutex_);
    std::ranges::copy(results_[slot].ids, ids_ + output_offsets_[slot]);
    results_[slot].clear();
    return results_[slot];
  }

  void reserve_output(std::size_t slot) {
    const IdBatch& result = results_[slot];
    output_offsets_[slot] = out_.ids.size();
    for (const std::size_t end : std::span(result.offsets).subspan(1))
      out_.offsets.push_back(output_offsets_[slot] + end);
    out_.special_text_count += result.special_text_count;
    const std::size_t size = output_offsets_[slot] + result.ids.size();
    if (size > capacity_) {
      const std::scoped_lock exclusive_lock(reallocation_mutex_);
      out_.ids.resize(size);
      ids_ = out_.ids.data();
      capacity_ = out_.ids.capacity();
    }
    out_.ids.resize(size);
  }

 private:
  IdBatch& out_;
  std::vector<IdBatch> results_;
  std::vector<std::size_t> output_offsets_;
  std::shared_mutex reallocation_mutex_;
  TokenId* ids_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace

void encode_ids_with_plan(const Plan& plan, std::span<const TextView> texts,
                          const AffixIds& affixes, const IdOptions& options, IdBatch& out) {
  std::size_t size = 0;
  for (const TextView& text : texts) size += text.unit_count + 1;
  // Reserves generously: untouched pages cost nothing, whereas growing a large result is expensive.
  out.ids.prepare_append((size / 2) + 64);
  BatchEncoder batch_encoder(plan, texts, affixes, options);
  if (size <= kEncodeTaskSize)
    return batch_encoder.encode({.text_count = texts.size()}, *plan.encoders.acquire(plan), out);

  const std::size_t thread_count =
      std::min(resolve_thread_count(options.thread_count), (size / kEncodeTaskSize) + 1);
  std::vector<Pool<Encoder>::Lease> encoders(thread_count);
  std::vector<EncodeTask> tasks(get_ordered_slot_count(thread_count));
  ResultJoiner joiner(out, tasks.size());
  run_ordered(thread_count,
              {.produce = [&](std::size_t slot) { return batch_encoder.produce_task(tasks[slot]); },
               .work =
                   [&](std::size_t slot, std::size_t thread_index) {
                     if (!encoders[thread_index])
                       encoders[thread_index] = plan.encoders.acquire(plan);
                     batch_encoder.encode(tasks[slot], *encoders[thread_index],
                                          thread_count == 1 ? out : joiner.flush_slot(slot));
                   },
               .consume =
                   [&](std::size_t slot) {
                     if (thread_count > 1) joiner.reserve_output(slot);
                   }});
  for (std::size_t slot = 0; slot < tasks.size(); ++slot) joiner.flush_slot(slot);
}

}  // namespace tokenmill
