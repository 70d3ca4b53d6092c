#include "fuzz/targets.h"
#include "support.h"

namespace tokenmill::fuzz {
namespace {

// Generated seeds and the files named "seed-*" are valid inputs. The other files are regression
// inputs, which a target may reject with an Error.
TEST(Fuzz, SeedsAndRegressionInputsPass) {
  for (const Target& target : kTargets) {
    SCOPED_TRACE(target.name);
    for (const std::string& seed : target.make_seeds()) EXPECT_NO_THROW(target.run(seed)) << seed;
    const std::string directory = join_path(TOKENMILL_SOURCE_DIR "/tests/fuzz/inputs", target.name);
    if (!get_local_storage().get_status(directory)) continue;
    for (const auto& [name, status] : get_local_storage().list(directory)) {
      const std::string input = testing::read_file(join_path(directory, name));
      const auto run_target = [&] { target.run(input); };
      EXPECT_NO_THROW(name.starts_with("seed-") ? run_target() : void(try_run(run_target))) << name;
    }
  }
}

}  // namespace
}  // namespace tokenmill::fuzz
