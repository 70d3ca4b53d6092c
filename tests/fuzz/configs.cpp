#include "fuzz/scratch.h"
#include "fuzz/targets.h"
#include "tokenmill/recipe/config_docs.h"
#include "tokenmill/recipe/recipe.h"
#include "tokenmill/tabular/schema.h"
#include "tokenmill/translation/fields.h"
#include "translation/opennmt.h"

namespace tokenmill::fuzz {
namespace {

using tabular::Schema;
using translation::convert_opennmt_config;
using translation::Fields;
using translation::Profile;
using translation::TokenCounts;

std::string serialize_config(const auto& value) {
  JsonWriter out;
  value.write_json(out);
  return out.take();
}

template <class T>
void check_round_trip(const T& value) {
  const std::string saved = serialize_config(value);
  std::string reserialized;
  try_run([&] {
    reserialized = serialize_config(T::from_json(JsonDocument(saved, "saved").get_root()));
  });
  check_invariant(reserialized == saved, "the JSON round trip changed the value: " + saved);
}

}  // namespace

// Input: a vocabulary file, serialized fields or a schema.
void fuzz_vocabulary(std::string_view input) {
  for (const Profile profile : {Profile::kV2, Profile::kV3}) {
    try_run([&] {
      const TokenCounts counts = TokenCounts::from_text(input, "vocab", profile);
      const Fields fields = Fields::build({counts, counts}, {}, {.profile = profile});
      for (const std::string_view token : fields.src.get_tokens())
        check_invariant(fields.src.get_token(fields.src.get_id(token)) == token,
                        "a token's id is wrong");
      check_round_trip(fields);
    });
  }
  const JsonDocument document(input, "saved");
  try_run([&] { check_round_trip(Fields::from_json(document.get_root())); });
  check_round_trip(Schema::from_json(document.get_root()));
}

// Input: YAML, which is parsed as a recipe, as an OpenNMT config and as input to the
// config linter.
void fuzz_recipe(std::string_view input) {
  const std::string path = write_temp_file("recipe.yaml", input);
  try_run([&] {
    const Recipe recipe = Recipe::from_file(path);
    recipe.validate();
    check_round_trip(recipe);
  });
  try_run([&] { return convert_opennmt_config(path); });
  lint_config(input, "config");
  document_config(input, "config");
  const std::string fixed = fix_config(input, "config");
  check_invariant(try_run([&] { return lint_config(fixed, "fixed"); }),
                  "the fixed YAML is invalid");
}

}  // namespace tokenmill::fuzz
