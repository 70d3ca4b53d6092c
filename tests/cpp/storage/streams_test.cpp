#include "storage/streams.h"

#include <algorithm>
#include <regex>

#include "support.h"

namespace tokenmill::testing {
namespace {

std::string read_all(ByteStream& stream, std::size_t read_size) {
  std::string content;
  for (std::string chunk(read_size, 0); chunk.size() == read_size; content += chunk)
    chunk.resize(stream.read(chunk));
  return content;
}

std::string generate_lines(Random& random) {
  std::string text;
  for (std::size_t fragment_count = random.next_below(30); fragment_count > 0; --fragment_count)
    text += random.choose({"a", "bc", "\n", "\r"});
  return text;
}

TEST(Streams, FileSlicesContainEachLineOnce) {
  const std::string path = create_temp_directory() + "/lines";
  Random random(1);
  for (int iteration = 0; iteration < 100; ++iteration) {
    const std::string text = generate_lines(random);
    const std::string file_content = (iteration % 2 == 0 ? "" : "\uFEFF") + text;
    get_local_storage().write(path, file_content);
    for (std::size_t slice_size = 4; slice_size < 9; ++slice_size) {
      std::string joined;
      for (std::size_t begin = 0; begin < file_content.size(); begin += slice_size) {
        const std::string slice = read_all(
            *open_lines(get_local_storage(), path, begin, begin + slice_size), /*read_size=*/3);
        if (!slice.empty()) {
          ASSERT_EQ(count_lines(get_local_storage(), path, 0, begin),
                    std::ranges::count(joined, '\n'));
        }
        joined += slice;
      }
      ASSERT_EQ(joined, text);
    }
  }
}

TEST(Streams, CrlfIsConvertedToLfAtAnyReadSize) {
  const std::string path = create_temp_directory() + "/crlf";
  Random random(2);
  for (int iteration = 0; iteration < 100; ++iteration) {
    const std::string text = generate_lines(random);
    get_local_storage().write(path, text);
    for (std::size_t read_size = 1; read_size < 6; ++read_size) {
      ASSERT_EQ(read_all(*convert_crlf_to_lf(open_text(get_local_storage(), path)), read_size),
                std::regex_replace(text, std::regex("\r\n"), "\n"));
    }
  }
}

}  // namespace
}  // namespace tokenmill::testing
