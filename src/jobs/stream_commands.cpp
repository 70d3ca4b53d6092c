#include "jobs/stream_commands.h"

#include <fmt/format.h>

#include <charconv>

#include "base/bits.h"
#include "base/parallel.h"
#include "execution/job_warnings.h"
#include "execution/row_stream.h"
#include "formats/row_format.h"
#include "storage/streams.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

void encode_all_files(const Job& job, const std::function<void(const EncodedRows&)>& sink) {
  Counts dropped;
  encode_rows(job, job.get_whole_file_slices(), resolve_thread_count(job.options.threads),
              [&](const EncodedRows& rows) {
                dropped += rows.dropped;
                sink(rows);
              });
  warn_about_invalid_rows(dropped, job.options.warn);
}

void parse_ids(std::string_view line, const Tokenizer& tokenizer, std::vector<TokenId>& ids) {
  const auto is_separator = [](char c) {
    return c == ' ' || c == ',' || c == '\t' || c == '[' || c == ']';
  };
  ids.clear();
  for (const char* cursor = line.begin();
       (cursor = std::find_if_not(cursor, line.end(), is_separator)) != line.end();) {
    const std::string_view word(cursor, std::find_if(cursor, line.end(), is_separator));
    const auto [end, error] = std::from_chars(word.begin(), word.end(), ids.emplace_back());
    if (error != std::errc() || end != word.end())
      throw DataError(quote(word) + " is not a token id");
    if (!tokenizer.id_to_token(ids.back())) {
      throw DataError(
          fmt::format("this tokenizer has no id {}; use the one that made the ids", word));
    }
    cursor = end;
  }
}

}  // namespace

void print_ids(const Recipe& recipe, const RunOptions& options, const WriteBytes& write) {
  // Up to 10 digits, and a space.
  constexpr std::size_t kMaxIdLength = 11;
  const Job job(recipe, options);
  const std::size_t id_size = get_element_size(job.get_array_specs()[0].dtype);
  Buffer<char> text;
  bool line_has_ids = false;
  encode_all_files(job, [&](const EncodedRows& rows) {
    const ArrayBatch& array = rows.splits[0].fields[0].arrays[0];
    char* out =
        text.prepare_append((array.bytes.size() / id_size * kMaxIdLength) + array.lengths.size());
    const char* id = array.bytes.data();
    for (const std::uint64_t& length : array.lengths) {
      for (const char* end = id + (length * id_size); id != end; id += id_size) {
        if (std::exchange(line_has_ids, true)) *out++ = ' ';
        out = std::to_chars(out, out + kMaxIdLength,
                            id_size == 2 ? load<std::uint16_t>(id) : load<TokenId>(id))
                  .ptr;
      }
      if (!rows.fragment_flags.ends_last_row && &length + 1 == array.lengths.end()) break;
      *out++ = '\n';
      line_has_ids = false;
    }
    write({text.data(), out});
  });
}

std::vector<FileCounts> count_tokens(const Recipe& recipe, const RunOptions& options) {
  const Job job(recipe, options);
  std::vector<FileCounts> files;
  files.reserve(job.inputs.files.size());
  for (const InputFile& file : job.inputs.files)
    files.push_back({file.path, std::vector<Counts>(job.fields.size())});
  encode_all_files(job, [&](const EncodedRows& rows) {
    std::vector<Counts>& fields = files[job.get_file_index(*rows.slice->file)].fields;
    for (std::size_t field_index = 0; field_index < fields.size(); ++field_index) {
      fields[field_index] += rows.splits[0].fields[field_index].counts;
      fields[field_index]["rows"] += rows.splits[0].origins.size();
    }
  });
  return files;
}

void print_text(const Tokenizer& tokenizer, const std::vector<std::string>& paths,
                bool skip_special_tokens, const WriteBytes& write) {
  const auto format = make_text_format({.split = TextSplit::kLine}, {ColumnRequest{}});
  Block block;
  RowBatch rows;
  std::vector<TokenId> ids;
  std::string_view separator;
  for (const std::string& path : paths) {
    std::uint64_t first_line = 1;
    std::uint64_t line = 0;
    const auto fail = [&](std::string_view message) {
      throw DataError(fmt::format("{}:{}: {}", get_display_name(path), first_line + line, message));
    };
    BlockReader reader(open_text(get_default_storage(), path), format);
    try {
      for (; reader.next(block); first_line += rows.newline_count) {
        format->parse(block, rows);
        if (!rows.bad_rows.empty()) {
          line = rows.bad_rows[0].line;
          throw DataError(rows.bad_rows[0].cause);
        }
        std::string text;
        for (line = 0; line < rows.size(); ++line) {
          parse_ids(rows.columns[0][line], tokenizer, ids);
          text.append(std::exchange(separator, "\n"))
              .append(tokenizer.decode(ids, skip_special_tokens));
        }
        write(text);
        line = 0;
      }
    } catch (const BlockReader::RowTooLong& error) {
      fail(error.what());
    } catch (const DataError& error) {
      fail(error.what());
    }
  }
}

}  // namespace tokenmill
