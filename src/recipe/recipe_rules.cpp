#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "recipe/error_location.h"
#include "recipe/validation_sources.h"
#include "text/utf8.h"
#include "tokenmill/base/error.h"
#include "tokenmill/dataset/manifest.h"
#include "tokenmill/recipe/recipe.h"

namespace tokenmill {
namespace {

class RecipeValidator {
 public:
  explicit RecipeValidator(const Recipe& recipe) : recipe_(recipe) {}

  void check_recipe() const {
    fail_unless(!recipe_.sources.empty(), "sources", "name at least one source");
    fail_unless(!recipe_.fields.empty(), "fields", "name at least one field");
    fail_unless(
        recipe_.output.shard_size >= 1024, "output.shard_size",
        fmt::format("`shard_size` must be at least 1024 bytes, got {}", recipe_.output.shard_size));
    std::set<std::string> names;
    for (const SourceOptions& source : recipe_.sources) {
      fail_unless(names.insert(source.name).second, "sources", "each source needs a unique name");
      check_read_options(source, "sources." + source.name + ".");
      check_field_options(source, "sources." + source.name + ".");
    }
    const ValidationOptions& validation = recipe_.validation;
    find_validation_sources(recipe_);  // Called only for the errors that it throws.
    names.clear();
    for (const FieldOptions& field : recipe_.fields)
      check_field(field, names.insert(field.get_name()).second);
    fail_unless(
        validation.fraction >= 0 && validation.fraction < 1, "validation.fraction",
        fmt::format(
            "the `validation` fraction must be at least 0 and less than 1, such as 0.01, got {}",
            validation.fraction));
    fail_unless(!validation.by || names.contains(*validation.by), "validation.by",
                "validation.by must name a field");
  }

 private:
  void fail_unless(bool condition, const std::string& key_path, std::string_view message) const {
    if (!condition) recipe_.fail(key_path, message);
  }

  void check_read_options(const SourceOptions& source, const std::string& prefix) const {
    constexpr std::size_t kMaxSeparatorBytes = 4096;
    const ReadOptions& read = source.read;
    fail_unless(source.paths.empty() != source.files.empty(), prefix,
                "the source " + quote(source.name) + " needs paths or files, and not both");
    fail_unless(
        source.files.empty() || (read.format == InputFormat::kAuto &&
                                 read.split == TextSplit::kFile && !source.files.contains("")),
        prefix + "files",
        "files maps column names to files that are read line by line, and cannot be combined "
        "with format or split");
    fail_unless(read.separator.has_value() == (read.split == TextSplit::kSeparator),
                prefix + "split", "`split=separator` and `separator` require each other");
    const std::string separator = read.separator.value_or("-");
    fail_unless(!separator.empty() && separator.size() <= kMaxSeparatorBytes &&
                    !utf8::find_invalid(separator),
                prefix + "separator",
                fmt::format("separator must be valid UTF-8 of 1 to 4096 bytes, got {} bytes",
                            separator.size()));
    const std::string delimiter = read.delimiter.value_or(",");
    fail_unless(delimiter.size() == 1 && delimiter.find_first_of("\"\r\n") == std::string::npos,
                prefix + "delimiter",
                "delimiter must be one ASCII character other than a quote or newline, got " +
                    quote(delimiter));
    add_error_location(recipe_, prefix, [&] { read.items.validate(); });
  }

  void check_field_options(const SourceOptions& source, const std::string& prefix) const {
    fail_unless(source.weight.value_or(1).value > 0, prefix + "weight",
                fmt::format("weight must be above 0, got {}", source.weight.value_or(1).value));
    for (const SourceOptionGroup* group : recipe_.field_types->get_source_option_groups())
      add_error_location(recipe_, prefix,
                         [&] { group->check_options_are_read(source, recipe_.fields); });
    for (const FieldOptions& field : recipe_.fields)
      add_error_location(recipe_, prefix, [&] { field.get_type().check_source(field, source); });
  }

  void check_field(const FieldOptions& field, bool has_unique_name) const {
    const std::string& name = field.get_name();
    const std::string prefix = "fields." + name + ".";
    fail_unless(
        is_safe_file_name(name) && !name.contains('.') && has_unique_name, prefix,
        "the field " + quote(name) + " needs a unique name made of letters, digits, _ and -");
    const auto* tokenizer = field.find_tokenizer();
    fail_unless(tokenizer == nullptr || !tokenizer->empty(), prefix,
                "the field " + quote(name) + " has no tokenizer");
    fail_unless(
        std::ranges::contains(recipe_.field_types->get_types(), &field.get_type()), prefix,
        "the field type " + quote(field.get_type().traits.name) + " is not in `field_types`");
    add_error_location(recipe_, prefix,
                       [&] { field.get_type().check_fields(field, recipe_.fields); });
  }

  const Recipe& recipe_;
};

}  // namespace

void Recipe::validate() const { RecipeValidator(*this).check_recipe(); }

}  // namespace tokenmill
