#include "formats/json/json_rows.h"

#include <fmt/format.h>
#include <simdjson.h>

#include "formats/csv/csv_dialect.h"
#include "json/json_errors.h"
#include "json/json_scan.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

namespace dom = simdjson::dom;
static_assert(Block::kPadding >= simdjson::SIMDJSON_PADDING);

dom::parser& get_row_parser(RowBatch& rows) {
  using ParserPointer = std::shared_ptr<dom::parser>;
  if (const auto* cached_parser = std::any_cast<ParserPointer>(&rows.scratch))
    return **cached_parser;
  const ParserPointer& parser =
      rows.scratch.emplace<ParserPointer>(std::make_shared<dom::parser>());
  parser->number_as_string(true);
  return *parser;
}

// The entire row is parsed, so errors outside the requested keys are detected too.
dom::element parse_json_row(dom::parser& parser, std::string_view text, std::string_view hint) {
  dom::element root;
  const auto error = parser.parse(text.data(), text.size(), /*realloc_if_needed=*/false).get(root);
  if (error == simdjson::SUCCESS ||
      parser.parse(json_scan::replace_non_finite(text, {"null", "null", "null"})).get(root) ==
          simdjson::SUCCESS) {
    return root;
  }
  if (text.contains("}\r{"))
    throw DataError("its lines end with CR alone; convert them to LF, or set `format=json`");
  const bool is_document_start = text.size() < 3 && (text[0] == '[' || text[0] == '{');
  std::string message = describe_parse_error(error, text).append(is_document_start ? hint : "");
  if (utf8::find_invalid(text)) message += ", or set `encoding`";
  throw DataError(message);
}

// A parsed value and its source `text`. `text` is set only for columns that request JSON, which
// need it because the parsed value does not preserve a number's digits as written.
struct RowValue {
  dom::element parsed;
  std::string_view text;
};

std::optional<RowValue> find_key(RowValue object, std::string_view name) {
  std::optional<RowValue> match;
  std::size_t index = 0;
  for (const auto [key, value] : dom::object(object.parsed)) {
    if (key == name) {
      if (match) throw DataError(fmt::format("the key {} appears twice; keep one", quote(name)));
      match = {value, object.text.empty() ? "" : json_scan::get_member_value(object.text, index)};
    }
    ++index;
  }
  return match;
}

std::optional<RowValue> find_column(RowValue object, std::string_view name) {
  const auto match = find_key(object, name);
  const std::size_t dot = name.find('.');
  if (match || dot == std::string_view::npos) return match;
  const auto parent = find_key(object, name.substr(0, dot));
  if (!parent || !parent->parsed.is_object()) return std::nullopt;
  return find_column(*parent, name.substr(dot + 1));
}

// Returns the path within `object` of a list whose first element is an object that has `column`.
// The result is a suggestion for the `row_path` option.
std::optional<std::string> find_row_path(dom::object object, const ColumnRequest& column,
                                         int max_depth) {
  for (const auto [key, value] : object) {
    if (dom::element first; value.at(0).get(first) == simdjson::SUCCESS) {
      if (first.is_object() && find_column({first, ""}, column.name)) return std::string(key);
    } else if (value.is_object() && max_depth > 1) {
      if (const auto path = find_row_path(dom::object(value), column, max_depth - 1))
        return fmt::format("{}.{}", key, *path);
    }
  }
  return std::nullopt;
}

[[noreturn]] void throw_missing_key(dom::element row, ColumnRequest column) {
  constexpr int kMaxPathDepth = 8;
  std::string remedy;
  if (const auto path = find_row_path(dom::object(row), column, kMaxPathDepth)) {
    remedy = fmt::format("if the rows are the list at {}, set `row_path={}`, and otherwise {}",
                         quote(*path), is_single_word(*path) ? *path : quote(*path), column.remedy);
    column.remedy = remedy;
  }
  std::vector<std::string_view> keys;
  for (const auto member : dom::object(row)) keys.push_back(member.key);
  throw DataError(describe_missing_column("key", column, keys));
}

std::string_view store_minified_json(std::string_view json, StringArena& arena) {
  if (json[0] != '{' && json[0] != '[') return json;
  std::string minified(json.size() + simdjson::SIMDJSON_PADDING, 0);
  std::size_t size = 0;
  if (simdjson::minify(json.data(), json.size(), minified.data(), size) != simdjson::SUCCESS)
    return json;
  return arena.store({minified.data(), size});
}

std::string_view read_cell(RowValue row, const ColumnRequest& column, StringArena& arena) {
  const bool needs_json = column.cell_format != ColumnRequest::CellFormat::kText;
  if (!needs_json) row.text = {};
  const auto value = row.parsed.is_object() ? find_column(row, column.name) : row;
  if (!value && !column.is_optional) throw_missing_key(row.parsed, column);
  if (!value) return {};
  if (needs_json)
    return column.is_optional && value->text == "null" ? std::string_view()
                                                       : store_minified_json(value->text, arena);
  if (std::string_view text; value->parsed.get(text) == simdjson::SUCCESS) return arena.store(text);
  if (column.is_optional && value->parsed.is_null()) return {};
  throw DataError(describe_not_text("key", column.name, describe_type(value->parsed)));
}

}  // namespace

void add_json_row(std::string_view text, std::uint64_t line, const ColumnRequests& columns,
                  std::string_view hint, RowBatch& rows) {
  try {
    const dom::element row = parse_json_row(get_row_parser(rows), text, hint);
    if (!row.is_object() && !(row.is_string() && columns.size() == 1))
      throw DataError(fmt::format("expected an object, found {}{}", describe_type(row), hint));
    for (std::size_t index = 0; index < columns.size(); ++index)
      rows.columns[index].push_back(read_cell({row, text}, columns[index], rows.arena));
    rows.start_lines.push_back(line);
  } catch (const DataError& error) {
    rows.reject_row({line, error.what(), std::string(text)});
  }
}

}  // namespace tokenmill
