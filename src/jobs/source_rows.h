#pragma once

#include <string>
#include <vector>

#include "tokenmill/dataset/dataset.h"
#include "tokenmill/io/host.h"

namespace tokenmill {

/// Rereads from the inputs the original text of `field_name` for each of `row_indices`, which must
/// be ascending. Throws DataError if an input is missing, has changed size, or was a pipe.
std::vector<std::string> read_source_texts(const Dataset& dataset, const std::string& field_name,
                                           const std::vector<std::size_t>& row_indices,
                                           const HostCallbacks& host = {});

}  // namespace tokenmill
