#pragma once

#include <string_view>

namespace tokenmill {

/// Returns true if `name` is one that pyarrow or Dask generates to store an unnamed pandas index.
inline bool is_generated_index_name(std::string_view name) {
  return (name.starts_with("__index_level_") && name.ends_with("__")) ||
         name == "__null_dask_index__";
}

}  // namespace tokenmill
