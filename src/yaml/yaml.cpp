#include "yaml/yaml.h"

#include <fmt/format.h>
#include <libfyaml/libfyaml-core.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <set>

#include "storage/streams.h"
#include "text/byte_order_mark.h"
#include "text/lines.h"
#include "text/utf8.h"
#include "tokenmill/json/json_writer.h"
#include "tokenmill/yaml/yaml_error.h"

namespace tokenmill {
namespace {

using Kind = YamlNode::Kind;
using Style = YamlNode::Style;

constexpr std::size_t kMaxConfigBytes = std::size_t{16} << 20;

std::string get_token_text(fy_token* token) {
  std::size_t size = 0;
  const char* text = token != nullptr ? fy_token_get_text(token, &size) : nullptr;
  return text != nullptr ? std::string(text, size) : "";
}

Style to_yaml_style(fy_node_style style) {
  if (style == FYNS_FLOW) return Style::kFlow;
  if (style == FYNS_SINGLE_QUOTED || style == FYNS_DOUBLE_QUOTED) return Style::kQuoted;
  return style == FYNS_BLOCK || style == FYNS_LITERAL || style == FYNS_FOLDED ? Style::kBlock
                                                                              : Style::kPlain;
}

class YamlParser {
 public:
  YamlParser(std::string_view text, const std::string& name) : name_(name) {
    fy_diag_cfg diagnostics_config{};
    fy_diag_cfg_default(&diagnostics_config);
    diagnostics_config.fp = nullptr;
    diagnostics_.reset(fy_diag_create(&diagnostics_config));
    if (!diagnostics_) throw std::bad_alloc();
    fy_diag_set_collect_errors(diagnostics_.get(), true);
    const fy_parse_cfg config{.flags = static_cast<fy_parse_cfg_flags>(
                                  FYPCF_QUIET | FYPCF_JSON_NONE | FYPCF_SLOPPY_FLOW_INDENTATION),
                              .diag = diagnostics_.get()};
    parser_.reset(fy_parser_create(&config));
    if (!parser_ || fy_parser_set_string(parser_.get(), text.data(), text.size()) != 0)
      throw std::bad_alloc();
  }

  std::vector<YamlNode> parse_documents() {
    std::vector<YamlNode> documents;
    for (Event event = read_event(); event->type != FYET_STREAM_END; event = read_event()) {
      if (event->type == FYET_DOCUMENT_START) documents.push_back(read_node(read_event(), 0));
    }
    return documents;
  }

 private:
  using Event = std::shared_ptr<fy_event>;
  struct AnchoredNode {
    YamlNode node;
    std::size_t memory_bytes;
  };

  [[noreturn]] void fail(std::string_view message,
                         YamlError::Kind kind = YamlError::Kind::kInvalid) const {
    throw YamlError(fmt::format("{}: {}", format_location(), message), kind,
                    current_mark_.line + 1);
  }
  [[nodiscard]] std::string format_location() const {
    return fmt::format("{}:{}:{}", name_, current_mark_.line + 1, current_mark_.column + 1);
  }

  Event read_event() {
    fy_event* event = fy_parser_parse(parser_.get());
    if (event != nullptr) return {event, std::bind_front(fy_parser_event_free, parser_.get())};
    void* position = nullptr;
    const fy_diag_error* error = fy_diag_errors_iterate(diagnostics_.get(), &position);
    if (error != nullptr) current_mark_ = {0, error->line - 1, error->column - 1};
    fail(fmt::format("invalid YAML: {}", error != nullptr ? error->msg : "it cannot be read"));
  }

  // Bounds memory use, which nested aliases could otherwise grow exponentially.
  void add_memory_usage(std::size_t memory_bytes) {
    constexpr std::size_t kMaxMemoryBytes = std::size_t{128} << 20;
    memory_bytes_ += memory_bytes;
    if (memory_bytes_ > kMaxMemoryBytes)
      fail("the config is too large, with its aliases expanded; the limit is 128 MiB");
  }

  YamlNode read_node(const Event& event, int depth) {
    constexpr int kMaxDepth = 64;
    // An empty value has no start mark (libfyaml's source position), so it uses the mark of its
    // key.
    const fy_mark* start = fy_event_start_mark(event.get());
    if (start != nullptr) current_mark_ = *start;
    if (depth > kMaxDepth) fail("this value is nested more than 64 deep");
    YamlNode node;
    const std::size_t memory_bytes_before = memory_bytes_;
    if (event->type == FYET_ALIAS) {
      const auto anchor_entry = anchors_.find(get_token_text(event->alias.anchor));
      if (anchor_entry == anchors_.end()) fail("invalid YAML: no anchor has this name");
      add_memory_usage(anchor_entry->second.memory_bytes);
      node = anchor_entry->second.node;
      if (depth + compute_height(node) > kMaxDepth) fail("this value is nested more than 64 deep");
    }
    node.style = event->type == FYET_ALIAS ? Style::kAlias
                                           : to_yaml_style(fy_event_get_node_style(event.get()));
    node.location = format_location();
    node.begin = current_mark_.input_pos;
    node.end = start != nullptr ? fy_event_end_mark(event.get())->input_pos : node.begin;
    if (event->type == FYET_ALIAS) return node;

    if (event->type == FYET_SCALAR) {
      node.text = get_token_text(event->scalar.value);
      node.is_string =
          node.style != Style::kPlain || get_token_text(event->scalar.tag).ends_with(":str");
    } else {
      read_children(node, event->type == FYET_MAPPING_START, depth);
    }
    add_memory_usage(sizeof node + node.text.size() + node.location.size());
    if (fy_token* anchor = fy_event_get_anchor_token(event.get())) {
      anchors_[get_token_text(anchor)] = {node, memory_bytes_ - memory_bytes_before};
      add_memory_usage(memory_bytes_ - memory_bytes_before);
    }
    return node;
  }

  void read_children(YamlNode& node, bool is_mapping, int depth) {
    node.kind = is_mapping ? Kind::kMapping : Kind::kList;
    std::set<std::string> keys;
    Event event = read_event();
    for (; event->type != FYET_MAPPING_END && event->type != FYET_SEQUENCE_END;
         event = read_event()) {
      const YamlNode& child = node.children.emplace_back(read_node(event, depth + 1));
      const bool is_key =
          is_mapping && node.children.size() % 2 == 1 && child.kind == Kind::kScalar;
      if (is_key && !keys.insert(child.text).second)
        fail(fmt::format("the key {} appears twice; keep one", quote(child.text)),
             YamlError::Kind::kDuplicateKey);
    }
    const fy_mark* end = fy_event_end_mark(event.get());
    if (node.style == Style::kFlow && end != nullptr) {
      node.end = end->input_pos;
    } else if (!node.children.empty()) {
      node.end = node.children.back().end;
    }
  }

  static int compute_height(const YamlNode& node) {
    int height = 0;
    for (const YamlNode& child : node.children)
      height = std::max(height, 1 + compute_height(child));
    return height;
  }

  const std::string& name_;
  std::unique_ptr<fy_diag, decltype(&fy_diag_destroy)> diagnostics_{nullptr, fy_diag_destroy};
  std::unique_ptr<fy_parser, decltype(&fy_parser_destroy)> parser_{nullptr, fy_parser_destroy};
  fy_mark current_mark_{};
  std::map<std::string, AnchoredNode> anchors_;
  std::size_t memory_bytes_ = 0;
};

// Writes `text` as a `Number` and returns true, or returns false if `text` is not one.
template <class Number>
bool write_number(std::string_view text, JsonWriter& out, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  if (error != std::errc() || end != text.end()) return false;
  out.value(number);
  return true;
}

void write_plain_scalar(std::string_view text, JsonWriter& out) {
  const auto is_one_of = [&](auto... words) { return ((text == words) || ...); };
  if (is_one_of("", "~", "null", "Null", "NULL")) return out.raw("null");
  if (is_one_of("true", "True", "TRUE")) return out.value(true);
  if (is_one_of("false", "False", "FALSE")) return out.value(false);
  if (text.starts_with("0x") && write_number<std::uint64_t>(text.substr(2), out, 16)) return;
  if (text.starts_with("0o") && write_number<std::uint64_t>(text.substr(2), out, 8)) return;
  const std::string_view number = text.substr(text.starts_with('+') ? 1 : 0);
  if (number.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
      (write_number<std::uint64_t>(number, out) || write_number<std::int64_t>(number, out) ||
       write_number<double>(number, out))) {
    return;
  }
  out.value(text);
}

void collect_locations(const YamlNode& node, const std::string& key_location,
                       std::vector<JsonDocument::SourceLocation>& locations) {
  locations.push_back({key_location, node.location});
  const std::size_t step = node.kind == Kind::kMapping ? 2 : 1;
  for (std::size_t index = 0; index < node.children.size(); index += step)
    collect_locations(node.children[index + step - 1], node.children[index].location, locations);
}

}  // namespace

YamlNode* YamlNode::find(std::string_view key) {
  for (std::size_t index = 0; kind == Kind::kMapping && index < children.size(); index += 2) {
    if (children[index].text == key) return &children[index + 1];
  }
  return nullptr;
}

void YamlNode::write_json(JsonWriter& out) const {
  if (kind == Kind::kScalar) return is_string ? out.value(text) : write_plain_scalar(text, out);
  if (kind == Kind::kList) return out.value(children);
  out.object([&] {
    for (std::size_t index = 0; index < children.size(); index += 2)
      out.member(children[index].text, children[index + 1]);
  });
}

std::vector<YamlNode> parse_yaml(std::string_view text, const std::string& name) {
  const auto fail = [&](std::size_t offset, std::string_view message) {
    const std::size_t line = count_newlines(text.substr(0, offset)) + 1;
    throw YamlError(fmt::format("{}:{}: {}", name, line, message), YamlError::Kind::kInvalid, line);
  };
  if (text.size() > kMaxConfigBytes) fail(0, "a config is at most 16 MiB");
  if (const auto offset = utf8::find_invalid(text))
    fail(*offset, "invalid UTF-8; save the file as UTF-8");
  if (const auto offset = text.find('\0'); offset != std::string_view::npos)
    fail(offset, "a NUL byte; save the file as UTF-8");
  return text.empty() ? std::vector<YamlNode>() : YamlParser(text, name).parse_documents();
}

void expand_merges(YamlNode& node) {
  std::ranges::for_each(node.children, expand_merges);
  const YamlNode* merged = node.find("<<");
  if (merged == nullptr) return;
  const std::vector sources = merged->kind == Kind::kList ? merged->children : std::vector{*merged};
  const auto value = node.children.begin() + (merged - node.children.data());
  node.children.erase(value - 1, value + 1);
  std::set<std::string> keys;
  for (std::size_t index = 0; index < node.children.size(); index += 2)
    keys.insert(node.children[index].text);
  for (const YamlNode& source : sources) {
    if (source.kind != Kind::kMapping)
      throw DataError(source.location + ": << merges mappings only");
    for (auto key = source.children.begin(); key != source.children.end(); key += 2) {
      if (keys.insert(key->text).second) node.children.insert(node.children.end(), key, key + 2);
    }
  }
}

JsonDocument to_json_document(const YamlNode& root, std::string name) {
  std::vector<JsonDocument::SourceLocation> locations;
  collect_locations(root, root.location, locations);
  return {to_json(root), std::move(name), std::move(locations)};
}

std::string read_config(const std::string& path) {
  auto stream = get_default_storage().open(path, 0);
  std::string text = peek(stream, kMaxConfigBytes + 1);
  if (text.size() > kMaxConfigBytes) throw DataError(path + ": a config is at most 16 MiB");
  return text;
}

YamlNode read_single_document(const std::string& path) {
  const std::string text = read_config(path);
  auto documents =
      parse_yaml(std::string_view(text).substr(get_byte_order_mark_size(text, path)), path);
  std::erase_if(documents, [](const YamlNode& document) {
    return document.kind == Kind::kScalar && document.text.empty();
  });
  if (documents.empty())
    throw DataError(path + ": the recipe is empty; start from tokenmill config init");
  if (documents.size() > 1)
    throw DataError(documents[1].location + ": a recipe is one YAML document");
  expand_merges(documents[0]);
  return std::move(documents[0]);
}

}  // namespace tokenmill
