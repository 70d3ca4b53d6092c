#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tokenmill/formats/arrow.h"
#include "tokenmill/formats/rows.h"

namespace tokenmill {

/// A request for the batches of a Parquet or Arrow file that start in the byte range [`begin`,
/// `end`). Offsets may be approximate, as long as each batch belongs to exactly one range.
struct TableRequest {
  std::string path;
  InputFormat format;
  /// The columns that are needed. The result may omit all others.
  std::vector<std::string> columns;
  std::uint64_t begin;
  std::uint64_t end;
};

/// The batches that are returned for a TableRequest.
struct ArrowTableSlice {
  std::shared_ptr<ArrowArrayStream> stream;
  /// The number of rows in the file before the first batch.
  std::uint64_t row_offset = 0;
  /// The row count of `stream`, for progress reports, or 0 if unknown.
  std::uint64_t row_count = 0;
};

/// Callbacks through which the host, which is the program that embeds this library, provides input
/// to a job. Any thread may call them.
struct HostCallbacks {
  /// Opens part of a Parquet or Arrow file. Required for those formats.
  std::function<ArrowTableSlice(const TableRequest&)> open_table;
  /// Optional. Called before any row is read in a job that will call `open_table`, so that the host
  /// can start to load its table library. Must not block.
  std::function<void()> preload_table_reader;
  /// Renders Jinja chat templates. Required for chat fields. See RenderChats in
  /// tokenmill/chat/renderer.h.
  std::function<std::string(std::string_view source, std::string_view requests)> render_chats;
  /// Maps each path that represents in-memory data to a function with the contract of
  /// ByteStream::read. An in-memory Arrow table is read through `open_table` instead.
  std::map<std::string, std::function<std::size_t(std::span<char>)>> memory_inputs;
};

}  // namespace tokenmill
