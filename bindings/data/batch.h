#pragma once

#include <memory>

#include "support/bindings.h"
#include "tokenmill/loader/batch.h"

namespace tokenmill::bindings {

/// Returns a dict of arrays that keep `batch` alive, or None if `batch` is null.
nb::object to_dict(const std::shared_ptr<const Batch>& batch);

}  // namespace tokenmill::bindings
