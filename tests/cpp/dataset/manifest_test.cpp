#include "tokenmill/dataset/manifest.h"

#include "support.h"

namespace tokenmill::testing {
namespace {

TEST(Manifest, CommitReproducesTheFileThatWasRead) {
  const std::string output_directory = create_temp_directory();
  for (const char* name : {"dataset", "words"}) {
    const std::string stored_directory = join_path(TOKENMILL_SOURCE_DIR "/tests/stored/1", name);
    Manifest::read(get_local_storage(), stored_directory)
        .commit(get_local_storage(), output_directory);
    EXPECT_EQ(read_file(join_path(output_directory, kManifestName)),
              read_file(join_path(stored_directory, kManifestName)));
  }
}

}  // namespace
}  // namespace tokenmill::testing
