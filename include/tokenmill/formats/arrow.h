#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tokenmill/text/text_view.h"

// The structs of Arrow's C data and stream interfaces, with the layout that Arrow specifies.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif
}
// NOLINTEND(readability-identifier-naming)

namespace tokenmill {

/// Returns an empty Arrow struct whose `release` callback runs when its last owner is destroyed.
template <class T>
std::shared_ptr<T> make_arrow_struct() {
  return {new T(), [](T* pointer) {
            if (pointer->release != nullptr) pointer->release(pointer);
            delete pointer;
          }};
}

/// Zero-copy views of the strings of Arrow arrays. `add` throws DataError for a null or a
/// non-string.
struct ArrowTexts {
  /// Appends the strings of `array`, which must outlive `texts`.
  void add(const ArrowSchema& schema, const ArrowArray& array);
  /// Appends all strings of `stream`, and stores its arrays in `owned_arrays`.
  void add(ArrowArrayStream& stream);

  std::vector<TextView> texts;
  std::vector<std::shared_ptr<ArrowArray>> owned_arrays;
};

}  // namespace tokenmill
