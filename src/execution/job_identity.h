#pragma once

#include <optional>
#include <string>

#include "execution/job.h"

/// The options and revisions in a job record, and their comparison across releases. A revision is a
/// number that increases when a release changes a component's output for the same input.
namespace tokenmill {

/// Writes the options that affect the shards. File paths are cleared, because the record identifies
/// inputs under "inputs", and tokenizers, templates and vocabularies by content under "fields".
void write_identity_options(const Job& job, JsonWriter& out);
/// Describes the first option that differs between `stored_options` and `current_options`, both
/// from `write_identity_options` of any release.
std::optional<std::string> find_changed_option(Json stored_options, Json current_options,
                                               const FieldRegistry& field_types);

/// Writes an object with the revision of the input readers, of each field and of the split.
void write_revisions(const Job& job, JsonWriter& out);
/// Describes the first revision of `job` that differs from `stored_revisions`, where an absent
/// entry is revision 1. If `is_finished`, the revision of the validation split is ignored.
std::optional<std::string> find_changed_revision(const Job& job,
                                                 std::optional<Json> stored_revisions,
                                                 bool is_finished);

}  // namespace tokenmill
