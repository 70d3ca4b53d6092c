#include "support.h"
#include "tokenmill/pipeline/read_table.h"
#include "tokenmill/records/table_file.h"

namespace tokenmill::testing {
namespace {

using tabular::Record;
using tabular::RecordTable;
using tabular::SparseVector;
using tabular::write_table;

TEST(Records, RoundTripWithoutPython) {
  const std::string directory = create_temp_directory();
  const std::vector<Record> rows{
      {"007", {.features = SparseVector{2, {{1, 1.5}}}, .label = std::int64_t{1}}},
      {"a,b", {.features = std::vector<Cell>{-0.0, 1e16}, .label = std::int64_t{0}}}};
  write_table(rows, directory + "/a.csv", {.label_name = "y"});
  EXPECT_EQ(get_local_storage().map(directory + "/a.csv").bytes,
            "sid,y,x0,x1\n007,1,0,1.5\n\"a,b\",0,-0.0,1e+16\n");

  const RecordTable table =
      read_table(directory + "/a.csv", {.read = {.items = {.with_label = true}}});
  EXPECT_EQ(std::get<std::span<const double>>(table.get_features(0).values)[1], 1.5);
  write_table(table, directory + "/a.svm", {.format = TableFormat::kSvmlight});
  EXPECT_EQ(get_local_storage().map(directory + "/a.svm").bytes,
            "1 1:1.5 # 007\n0 0:-0.0 1:1e+16 # a,b\n");
}

}  // namespace
}  // namespace tokenmill::testing
