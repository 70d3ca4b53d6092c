#include "tokenmill/dataset/arrow_stream.h"

#include <cerrno>

#include "dataset/export/dataset_batches.h"

namespace tokenmill {

struct ArrowExport::Contents {
  std::unique_ptr<const RecordBatchSource> source;
  std::exception_ptr error;
};

namespace {

// The private data of an ArrowSchema or ArrowArray. A consumer may move a child out of its parent,
// so each node owns its own column.
template <class Struct>
struct ExportedNode {
  ArrowColumn column;
  std::vector<const void*> buffers;
  // If the node is shared from `column.external` and has a dictionary, that is the last element.
  std::vector<Struct> children;
  std::vector<Struct*> child_pointers;
};

template <class Struct>
void release_node(Struct* node) {
  const std::unique_ptr<ExportedNode<Struct>> owner(
      static_cast<ExportedNode<Struct>*>(node->private_data));
  for (Struct& child : owner->children) {
    if (child.release != nullptr) child.release(&child);
  }
  node->release = nullptr;
}

// Exports to `out` a shallow copy of `source`, which is a node of `column.external`. The copy
// shares the buffers of `source`, and keeps `column.external` alive.
template <class Struct>
void share_node(ArrowColumn column, const Struct& source, Struct& out) {
  auto node = std::make_unique<ExportedNode<Struct>>(std::move(column));
  std::vector<const Struct*> nested(source.children, source.children + source.n_children);
  if (source.dictionary != nullptr) nested.push_back(source.dictionary);
  node->children.resize(nested.size());
  for (std::size_t index = 0; index < nested.size(); ++index) {
    share_node({.external = node->column.external}, *nested[index], node->children[index]);
    node->child_pointers.push_back(&node->children[index]);
  }
  out = source;
  out.children = node->child_pointers.data();
  if (source.dictionary != nullptr) out.dictionary = &node->children.back();
  out.release = release_node<Struct>;
  out.private_data = node.release();
}

void export_external_node(ArrowColumn column, ArrowSchema& out) {
  const ArrowSchema& source = *column.external->schema;
  share_node(std::move(column), source, out);
  out.name = static_cast<ExportedNode<ArrowSchema>*>(out.private_data)->column.name.c_str();
}

void export_external_node(const ArrowColumn& column, ArrowArray& out) {
  constexpr std::int64_t kUnknownNullCount = -1;
  share_node({.external = column.external}, *column.external->array, out);
  out.offset += static_cast<std::int64_t>(column.external_offset);
  out.length = static_cast<std::int64_t>(column.length);
  if (out.null_count != 0) out.null_count = kUnknownNullCount;
}

template <class Struct>
void export_node(ArrowColumn column, Struct& out) {
  constexpr std::int64_t kNullableFlag = 2;
  if (column.external) return export_external_node(std::move(column), out);
  auto node = std::make_unique<ExportedNode<Struct>>(std::move(column));
  node->children.resize(node->column.children.size());
  for (std::size_t index = 0; index < node->children.size(); ++index) {
    export_node(std::move(node->column.children[index]), node->children[index]);
    node->child_pointers.push_back(&node->children[index]);
  }
  out = {};
  if constexpr (std::is_same_v<Struct, ArrowSchema>) {
    out.format = node->column.format.c_str();
    out.name = node->column.name.c_str();
    out.flags = kNullableFlag;
  } else {
    for (const Buffer<char>& buffer : node->column.buffers) node->buffers.push_back(buffer.data());
    if (node->column.null_count == 0 && !node->buffers.empty()) node->buffers[0] = nullptr;
    out.length = static_cast<std::int64_t>(node->column.length);
    out.null_count = static_cast<std::int64_t>(node->column.null_count);
    out.n_buffers = std::ssize(node->buffers);
    out.buffers = node->buffers.data();
  }
  out.n_children = std::ssize(node->children);
  out.children = node->child_pointers.data();
  out.release = release_node<Struct>;
  out.private_data = node.release();
}

// The private data of an ArrowArrayStream.
struct StreamState {
  void read_schema(ArrowSchema& out) const {
    export_node(contents->source->create_empty_batch(), out);
  }

  void read_next(ArrowArray& out) {
    out = {};
    if (next_batch_index == contents->source->get_batch_count()) return;
    export_node(contents->source->read_batch(next_batch_index), out);
    ++next_batch_index;
  }

  std::shared_ptr<ArrowExport::Contents> contents;
  std::size_t next_batch_index = 0;
  std::string error_message;
};

StreamState& get_stream_state(ArrowArrayStream* stream) {
  return *static_cast<StreamState*>(stream->private_data);
}

// Calls a method of StreamState, and converts an exception to an error code.
template <auto method, class Struct>
int call_stream_method(ArrowArrayStream* stream, Struct* out) {
  StreamState& state = get_stream_state(stream);
  try {
    (state.*method)(*out);
    return 0;
  } catch (const std::exception& error) {
    state.contents->error = std::current_exception();
    state.error_message = error.what();
    return EIO;
  }
}

}  // namespace

ArrowExport::ArrowExport(const Dataset& dataset, ArrowExportOptions options)
    : ArrowExport(exporters::open_dataset_batches(dataset, std::move(options))) {}

ArrowExport::ArrowExport(std::unique_ptr<const RecordBatchSource> source)
    : contents_(std::make_shared<Contents>(std::move(source))) {}

void ArrowExport::open_stream(ArrowArrayStream& stream) const {
  stream.private_data = new StreamState{.contents = contents_};
  stream.get_schema = call_stream_method<&StreamState::read_schema, ArrowSchema>;
  stream.get_next = call_stream_method<&StreamState::read_next, ArrowArray>;
  stream.get_last_error = [](ArrowArrayStream* self) {
    return get_stream_state(self).error_message.c_str();
  };
  stream.release = [](ArrowArrayStream* self) {
    delete &get_stream_state(self);
    self->release = nullptr;
  };
}

void ArrowExport::rethrow_error() const {
  if (contents_->error) std::rethrow_exception(contents_->error);
}

}  // namespace tokenmill
