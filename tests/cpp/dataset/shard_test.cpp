#include "dataset/shard.h"

#include <cstring>

#include "support.h"
#include "tokenmill/base/error.h"

namespace tokenmill::testing {
namespace {

std::string from_hex(std::string hex) {
  std::erase(hex, ' ');
  std::string bytes;
  for (std::size_t offset = 0; offset < hex.size(); offset += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(offset, 2), nullptr, 16));
  return bytes;
}

// Writes a shard with the documents [5, 6, 7], [] and [8, 9], and returns its path prefix.
std::string write_example_shard() {
  const std::string directory = create_temp_directory();
  ShardWriter writer(get_local_storage(), directory, "text", Dtype::kUint16);
  ArrayBatch rows;
  rows.bytes.append(from_hex("0500 0600 0700 0800 0900"));
  rows.lengths.append(std::array<std::uint64_t, 3>{3, 0, 2});
  writer.append(rows);
  static_cast<void>(writer.commit());
  return directory + "/text";
}

TEST(Shard, MatchesMegatronFormat) {
  const std::string path = write_example_shard();
  EXPECT_EQ(read_file(path + ".bin"), from_hex("0500 0600 0700 0800 0900"));
  // The lines are: the magic string, version, dtype code, sequence count and document index count;
  // the sequence lengths; their byte offsets; and the document indices.
  EXPECT_EQ(read_file(path + ".idx"),
            from_hex("4d4d49444944580000 0100000000000000 08 0200000000000000 0400000000000000"
                     "03000000 02000000"
                     "0000000000000000 0600000000000000"
                     "0000000000000000 0100000000000000 0100000000000000 0200000000000000"));
}

TEST(Shard, RoundTripsRows) {
  const ShardReader reader(get_local_storage(), write_example_shard(), Dtype::kUint16);
  ASSERT_EQ(reader.size(), 3);
  EXPECT_EQ(reader[0].size, 3);
  EXPECT_EQ(reader[1].size, 0);
  EXPECT_EQ(std::string(static_cast<const char*>(reader[2].data), 2 * reader[2].size),
            from_hex("0800 0900"));
}

TEST(Shard, RejectsMismatchedDtype) {
  EXPECT_THROW(ShardReader(get_local_storage(), write_example_shard(), Dtype::kInt32), DataError);
}

TEST(Shard, RejectsRowOfTwoToThe31Elements) {
  ShardWriter writer(get_local_storage(), create_temp_directory(), "text", Dtype::kUint16);
  ArrayBatch half_row;
  half_row.lengths.push_back(std::uint64_t{1} << 30);
  writer.append(half_row, {.ends_last_row = false});
  EXPECT_THROW(writer.append(half_row, {.starts_first_row = false}), ShardWriter::RowTooLong);
}

TEST(Shard, LeavesNoFilesUnlessCommitted) {
  const std::string directory = create_temp_directory();
  ShardWriter(get_local_storage(), directory, "text", Dtype::kUint16).append({});
  EXPECT_TRUE(get_local_storage().list(directory).empty());
}

}  // namespace
}  // namespace tokenmill::testing
