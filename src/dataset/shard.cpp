#include "dataset/shard.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <numeric>

#include "base/varint.h"
#include "dataset/file_names.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// An .idx file has a header and then three columns. A sequence is a non-empty row.
// - Lengths: the element count of each sequence.
// - Offsets: the byte offset of each sequence in the .bin file.
// - Boundaries: for each row and for the end of the rows, the number of sequences before it.
constexpr std::size_t kLengthEntrySize = sizeof(std::uint32_t);
constexpr std::size_t kOffsetEntrySize = sizeof(std::uint64_t);
constexpr std::size_t kBoundaryEntrySize = sizeof(std::uint64_t);
constexpr std::size_t kIndexBytesPerSequence = kLengthEntrySize + kOffsetEntrySize;

// The magic bytes and version 1. The dtype, sequence count and boundary count follow.
constexpr std::string_view kSignature("MMIDIDX\0\0\1\0\0\0\0\0\0\0", 17);
constexpr std::size_t kSequenceCountOffset = kSignature.size() + sizeof(Dtype);
constexpr std::size_t kBoundaryCountOffset = kSequenceCountOffset + sizeof(std::uint64_t);
constexpr std::size_t kHeaderSize = kBoundaryCountOffset + sizeof(std::uint64_t);

template <class T>
void append_raw_bytes(Buffer<char>& out, T value) {
  out.append(std::bit_cast<std::array<char, sizeof value>>(value));
}

RandomAccessFile open_shard_file(Storage& storage, const std::string& path) {
  const auto status = storage.get_status(path);
  if (!status) throw FileError(path, "open", ENOENT);
  return storage.open_random_access(path, *status);
}

}  // namespace

ShardWriter::ShardWriter(Storage& storage, std::string directory, std::string name, Dtype dtype)
    : storage_(storage),
      directory_(std::move(directory)),
      name_(std::move(name)),
      dtype_(dtype),
      data_(storage, directory_, name_ + kShardDataExtension) {}

void ShardWriter::append(const ArrayBatch& rows, FragmentFlags fragment_flags) {
  for (const std::uint64_t& length : rows.lengths) {
    pending_row_length_ += length;
    if (pending_row_length_ > kMaxRowLength) throw RowTooLong();
    if (fragment_flags.ends_last_row || &length + 1 != rows.lengths.end())
      add_length(std::exchange(pending_row_length_, 0));
  }
  data_.append(rows.bytes.view());
}

void ShardWriter::add_length(std::uint64_t length) {
  ++row_count_;
  sequence_count_ += length > 0 ? 1 : 0;
  append_varint(length, lengths_);
}

// Writes one column of the index. `compute(length)` returns a row's entry, or nullopt to omit it.
template <class Value, class Compute>
void ShardWriter::write_column(ChecksumWriter& index, const Compute& compute) const {
  constexpr std::size_t kFlushBytes = std::size_t{256} << 10;
  Buffer<char> out;
  for (std::string_view rest = lengths_.view(); const auto length = consume_varint(rest);) {
    if (const std::optional<Value> value = compute(*length)) append_raw_bytes(out, *value);
    if (out.size() < kFlushBytes) continue;
    index.append(out.view());
    out.clear();
  }
  index.append(out.view());
}

std::vector<FileEntry> ShardWriter::commit() {
  ChecksumWriter index(storage_, directory_, name_ + kShardIndexExtension);
  Buffer<char> header;
  header.append(kSignature);
  append_raw_bytes(header, dtype_);
  append_raw_bytes(header, sequence_count_);
  append_raw_bytes(header, row_count_ + 1);
  index.append(header.view());

  // An empty row has no sequence, and repeats the boundary before it.
  const auto omit_if_empty = [](std::uint64_t length, std::uint64_t value) {
    return length > 0 ? std::optional(value) : std::nullopt;
  };
  write_column<std::uint32_t>(index,
                              [&](std::uint64_t length) { return omit_if_empty(length, length); });
  std::uint64_t offset = 0;
  write_column<std::uint64_t>(index, [&](std::uint64_t length) {
    return omit_if_empty(length,
                         std::exchange(offset, offset + (length * get_element_size(dtype_))));
  });
  // The first boundary is 0.
  index.append(std::string(kBoundaryEntrySize, 0));
  std::uint64_t boundary = 0;
  write_column<std::uint64_t>(index,
                              [&](std::uint64_t length) { return boundary += length > 0 ? 1 : 0; });
  return {data_.commit(), index.commit()};
}

ShardReader::ShardReader(Storage& storage, const std::string& path, Dtype dtype)
    : ShardReader(path, dtype, open_shard_file(storage, path + kShardDataExtension),
                  open_shard_file(storage, path + kShardIndexExtension), std::nullopt) {}

ShardReader::ShardReader(std::string path, Dtype dtype, RandomAccessFile data,
                         RandomAccessFile index, std::optional<std::size_t> row_count)
    : path_(std::move(path)), dtype_(dtype), data_(std::move(data)), index_(std::move(index)) {
  const std::uint64_t size = index_.size();
  if (row_count && !index_.is_mapped()) {
    row_count_ = *row_count;
    sequence_count_ =
        (size - kHeaderSize - (kBoundaryEntrySize * (row_count_ + 1))) / kIndexBytesPerSequence;
  } else {
    read_header();
  }
  if (row_count_ > size || sequence_count_ > row_count_ ||
      size != kHeaderSize + (kIndexBytesPerSequence * sequence_count_) +
                  (kBoundaryEntrySize * (row_count_ + 1))) {
    fail("its size does not match its counts");
  }
}

void ShardReader::read_header() {
  if (index_.size() < kHeaderSize || index_.read(0, kSignature.size()).bytes != kSignature)
    fail("it has no valid header");
  if (index_.load<Dtype>(kSignature.size()) != dtype_)
    fail(fmt::format("its dtype is not the manifest's {}", get_dtype_name(dtype_)));
  sequence_count_ = index_.load<std::uint64_t>(kSequenceCountOffset);
  row_count_ = index_.load<std::uint64_t>(kBoundaryCountOffset) - 1;
}

std::uint64_t ShardReader::locate_offset_entry(std::size_t sequence) const {
  return kHeaderSize + (kLengthEntrySize * sequence_count_) + (kOffsetEntrySize * sequence);
}

std::uint64_t ShardReader::locate_boundary_entry(std::size_t row_index) const {
  return locate_offset_entry(sequence_count_) + (kBoundaryEntrySize * row_index);
}

// To download less, reads the boundaries only if the shard has empty rows, and the lengths only if
// the index is mapped.
IndexRange ShardReader::get_byte_range(std::size_t row_index) const {
  using EntryPair = std::array<std::uint64_t, 2>;
  std::size_t sequence = row_index;
  if (sequence_count_ != row_count_) {
    const auto boundaries = index_.load<EntryPair>(locate_boundary_entry(row_index));
    if (boundaries[0] == boundaries[1]) return {};
    sequence = boundaries[0];
    if (sequence >= sequence_count_ || boundaries[1] != sequence + 1)
      fail("a row's boundaries are out of order");
  }
  // The boundaries follow the last offset, so a pair can always be loaded.
  auto [begin, end] = index_.load<EntryPair>(locate_offset_entry(sequence));
  if (sequence + 1 == sequence_count_) end = data_.size();
  const std::size_t element_size = get_element_size(dtype_);
  if (begin >= end || end > data_.size() || ((begin | end) & (element_size - 1)) != 0 ||
      end - begin > ShardWriter::kMaxRowLength * element_size)
    fail("a row is outside the .bin file");
  if (index_.is_mapped() &&
      index_.load<std::uint32_t>(kHeaderSize + (kLengthEntrySize * sequence)) * element_size !=
          end - begin)
    fail("rows overlap, or have a gap between them");
  return {begin, end};
}

std::uint64_t ShardReader::fetch_entry(std::uint64_t position) const {
  const SharedBytes page = index_.is_mapped() ? SharedBytes() : index_.fetch_page(position);
  return index_.load<std::uint64_t>(position);
}

std::size_t ShardReader::count_sequences_before(std::size_t row_index) const {
  if (sequence_count_ == row_count_) return row_index;
  return std::min(fetch_entry(locate_boundary_entry(row_index)), sequence_count_);
}

std::uint64_t ShardReader::count_elements_before(std::size_t row_index) const {
  const std::size_t sequence = row_index == 0 ? 0 : count_sequences_before(row_index);
  if (sequence == 0) return 0;
  if (sequence == sequence_count_) return get_element_count();
  return std::min(fetch_entry(locate_offset_entry(sequence)), data_.size()) /
         get_element_size(dtype_);
}

void ShardReader::fetch_index(IndexRange rows,
                              std::vector<std::shared_ptr<const void>>& out) const {
  if (index_.is_mapped()) return;
  const auto fetch_pages = [&](std::uint64_t begin, std::uint64_t end) {
    constexpr std::size_t kPageSize = RandomAccessFile::kPageSize;
    for (std::uint64_t position = begin / kPageSize * kPageSize; position < end;
         position += kPageSize)
      out.push_back(index_.fetch_page(position).owner);
  };
  if (sequence_count_ != row_count_)
    fetch_pages(locate_boundary_entry(rows.begin), locate_boundary_entry(rows.end));
  fetch_pages(locate_offset_entry(count_sequences_before(rows.begin)),
              locate_offset_entry(count_sequences_before(rows.end)));
}

void ShardReader::append_row_lengths(IndexRange rows, Buffer<std::uint32_t>& out) const {
  std::vector<std::shared_ptr<const void>> pages;
  fetch_index(rows, pages);
  const int shift = std::countr_zero(get_element_size(dtype_));
  std::uint32_t* length = out.prepare_append(rows.size());
  for (std::size_t row_index = rows.begin; row_index < rows.end; ++row_index)
    *length++ = static_cast<std::uint32_t>(get_byte_range(row_index).size() >> shift);
  out.commit_append(length);
}

void ShardReader::fetch_rows(IndexRange rows, std::size_t begin, std::size_t end,
                             std::vector<std::shared_ptr<const void>>& out) const {
  fetch_index(rows, out);
  const std::size_t last_row_length = get_row_length(rows.end - 1);
  const std::uint64_t first = count_elements_before(rows.begin) + begin;
  const std::uint64_t last = std::min(
      count_elements_before(rows.end - 1) + std::min(end, last_row_length), get_element_count());
  const std::size_t element_size = get_element_size(dtype_);
  if (first < last)
    out.push_back(data_.fetch(first * element_size, (last - first) * element_size).owner);
}

ArrayRow ShardReader::get_row(std::size_t row_index, IndexRange element_range) const {
  const IndexRange byte_range = get_byte_range(row_index);
  const std::size_t element_size = get_element_size(dtype_);
  const std::size_t end = std::min(element_range.end, byte_range.size() / element_size);
  // An empty result gets an arbitrary non-null, aligned address.
  if (element_range.begin >= end) return {&sequence_count_, 0, dtype_};
  return get_elements((byte_range.begin >> std::countr_zero(element_size)) + element_range.begin,
                      end - element_range.begin);
}

ArrayRow ShardReader::get_elements(std::uint64_t element_index, std::size_t count) const {
  const std::size_t element_size = get_element_size(dtype_);
  if ((element_index + count) * element_size > data_.size()) fail("a row is outside the .bin file");
  auto [bytes, owner] = data_.read(element_index * element_size, count * element_size);
  return {bytes.data(), count, dtype_, std::move(owner)};
}

void ShardReader::prefetch(std::size_t row_index) const {
  if (sequence_count_ != row_count_) index_.prefetch(locate_boundary_entry(row_index));
  // These are the row's entries only if no earlier row is empty.
  index_.prefetch(locate_offset_entry(row_index));
  index_.prefetch(kHeaderSize + (kLengthEntrySize * row_index));
}

// Interpolation search, which reads few pages of a remote file. After the first probes it
// alternates with bisection, which bounds the worst case.
std::size_t ShardReader::find_last_at_most(std::uint64_t position, std::size_t count,
                                           std::uint64_t bound, std::uint64_t limit) const {
  constexpr int kInterpolatedProbeCount = 6;
  // Invariant: low_value <= bound < high_value.
  std::size_t low = 0;
  std::size_t high = count;
  std::uint64_t low_value = 0;
  std::uint64_t high_value = limit;
  for (int probe_count = 0; high - low > 1; ++probe_count) {
    std::size_t probe = std::midpoint(low, high);
    if (probe_count < kInterpolatedProbeCount || probe_count % 2 == 1) {
      const auto distance = static_cast<std::size_t>(__uint128_t{bound - low_value} * (high - low) /
                                                     (high_value - low_value));
      probe = std::clamp(low + distance, low + 1, high - 1);
    }
    const std::uint64_t value = fetch_entry(position + (sizeof(std::uint64_t) * probe));
    if (value <= bound) {
      low = probe;
      low_value = value;
    } else {
      high = probe;
      high_value = value;
    }
  }
  return low;
}

std::pair<std::size_t, std::size_t> ShardReader::locate_element(std::uint64_t element_index) const {
  if (sequence_count_ == 0) fail("its rows do not fill the .bin file");
  const std::size_t element_size = get_element_size(dtype_);
  const std::size_t sequence = find_last_at_most(locate_offset_entry(0), sequence_count_,
                                                 element_index * element_size, data_.size());
  const std::size_t row_index =
      sequence_count_ == row_count_
          ? sequence
          : find_last_at_most(locate_boundary_entry(0), row_count_, sequence, sequence_count_);
  return {row_index, element_index - (fetch_entry(locate_offset_entry(sequence)) / element_size)};
}

void ShardReader::check_layout() const {
  std::uint64_t end = 0;
  std::size_t sequence_count = 0;
  for (std::size_t row_index = 0;; ++row_index) {
    if (index_.load<std::uint64_t>(locate_boundary_entry(row_index)) != sequence_count)
      fail("a row's boundaries are out of order");
    if (row_index == row_count_) break;
    const IndexRange bytes = get_byte_range(row_index);
    if (bytes.empty()) continue;
    const auto length =
        index_.load<std::uint32_t>(kHeaderSize + (kLengthEntrySize * sequence_count));
    if (std::exchange(end, bytes.end) != bytes.begin ||
        length * get_element_size(dtype_) != bytes.size())
      fail("rows overlap, or have a gap between them");
    ++sequence_count;
  }
  if (end != data_.size() || sequence_count != sequence_count_)
    fail("its rows do not fill the .bin file");
}

void ShardReader::fail(std::string_view reason) const {
  throw DataError(fmt::format("{}.idx: damaged: {}; prepare the dataset again", path_, reason));
}

}  // namespace tokenmill
