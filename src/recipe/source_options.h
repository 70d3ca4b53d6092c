#pragma once

#include "base/names.h"
#include "formats/svmlight/item_options.h"
#include "json/option_list.h"
#include "json/options.h"
#include "tokenmill/recipe/recipe.h"

/// The options of a recipe's sources. json/options.h describes `declare`.
namespace tokenmill {

/// The options that `read_table` also takes.
void declare(ReadOptions& read, auto&& option) {
  option(
      "delimiter", read.delimiter,
      "The character between the cells of a table. By default it is detected from the first rows.");
  option("quoting", read.quoting, "Whether a cell of a CSV or TSV file may be in double quotes.");
  option("multiline_cells", read.multiline_cells,
         "Accept a quoted cell even if each of its lines looks like a row.");
  option("encoding", read.encoding,
         "The character encoding of the files, such as cp1252 or utf-16. By default UTF-8.");
  option("decimal", read.decimal,
         "The decimal separator. auto selects comma if the first rows are unambiguous.",
         EnumNames<3>{"auto", "point", "comma"});
  declare(read.items, option);
}

void declare(SourceOptions& source, auto&& option) {
  option("paths", source.paths, "The input files, directories or globs.");
  option("files", source.files,
         "An alternative to paths: maps each column name to a text file with one line per row.");
  option("format", source.read.format, "The input format. auto detects it from the file name.",
         kInputFormats);
  option("split", source.read.split, "The unit of a text file that forms one document.",
         EnumNames<4>{"file", "line", "paragraph", "separator"});
  option("separator", source.read.separator, "The text between the documents of a text file.");
  option("keep_crlf", source.read.keep_crlf,
         "Keep CRLF in text files; by default it is read as LF.");
  option("row_path", source.read.row_path,
         "The key, such as data or a.b, of the list that holds the rows of a JSON document.");
  declare(source.read, option);
  option("weight", source.weight,
         "The mixing weight: how many samples the loader takes from this source for each sample "
         "from a source with no weight.");
}

/// Describes the options of `source`: first the options declared in this file, and then the source
/// options that `field_types` declares.
inline OptionDescriptions list_source_options(const SourceOptions& source,
                                              const FieldRegistry& field_types) {
  OptionDescriptions options = list_options(source);
  for (const SourceOptionGroup* group : field_types.get_source_option_groups())
    options.append_range(group->describe_options(source));
  return options;
}

}  // namespace tokenmill
