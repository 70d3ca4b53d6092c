#include "base/parallel.h"

#include <numeric>
#include <thread>
#include <vector>

#include "support.h"

namespace tokenmill::testing {
namespace {

// Runs tasks 0 to 499, and returns their numbers in consumption order. A task throws if its number
// is a multiple of 7 and at least `min_failing_task`.
std::vector<int> run_tasks(std::size_t thread_count, int min_failing_task) {
  std::vector<int> slots(get_ordered_slot_count(thread_count));
  std::vector<int> consumed;
  int next_task = 0;
  run_ordered(thread_count,
              {.produce = [&](std::size_t slot) { return (slots[slot] = next_task++) < 500; },
               .work =
                   [&](std::size_t slot, std::size_t) {
                     const int task = slots[slot];
                     if (task % 5 == 0) std::this_thread::yield();
                     if (task >= min_failing_task && task % 7 == 0)
                       throw std::runtime_error(std::to_string(task));
                   },
               .consume = [&](std::size_t slot) { consumed.push_back(slots[slot]); }});
  return consumed;
}

TEST(RunOrdered, ConsumesInOrder) {
  std::vector<int> expected(500);
  std::ranges::iota(expected, 0);
  for (const std::size_t thread_count : {1, 2, 7})
    EXPECT_EQ(run_tasks(thread_count, 500), expected);
}

TEST(RunOrdered, ReportsTheEarliestFailureAtAnyThreadCount) {
  for (const std::size_t thread_count : {1, 2, 7}) {
    try {
      run_tasks(thread_count, 100);
      ADD_FAILURE() << "nothing was thrown";
    } catch (const std::runtime_error& error) {
      EXPECT_STREQ(error.what(), "105");
    }
  }
}

}  // namespace
}  // namespace tokenmill::testing
