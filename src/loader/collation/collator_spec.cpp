#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "loader/collation/collator.h"
#include "loader/option_checks.h"

namespace tokenmill {
namespace {

bool has_integer_lists(const ArraySpec& array) {
  return array.logical_type == LogicalType::kNumbers && !array.is_scalar &&
         (array.dtype == Dtype::kUint16 || array.dtype == Dtype::kInt32 ||
          array.dtype == Dtype::kInt64);
}

bool has_tokens(const Dataset& dataset, const StoredField& field) {
  return dataset.open_reader(field)->get_token_layout().has_value();
}

std::optional<std::string> find_default_input_field(const Dataset& dataset,
                                                    const std::optional<std::string>& label_name) {
  for (const bool requires_tokens : {true, false}) {
    for (const StoredField& field : dataset.get_fields()) {
      if (field.name == label_name || find_factory<FieldSamplerFactory>(dataset, field) ||
          find_factory<FieldCollatorFactory>(dataset, field))
        continue;
      if (requires_tokens ? has_tokens(dataset, field)
                          : has_integer_lists(dataset.get_arrays()[field.first_array_index]))
        return field.name;
    }
  }
  return std::nullopt;
}

// Returns the value of `member` if every stage has the same one.
std::optional<std::uint32_t> find_common_value(std::span<const LoaderStage> stages,
                                               std::optional<std::uint32_t> LoaderStage::* member) {
  const auto first = stages[0].*member;
  return std::ranges::count(stages, first, member) == std::ssize(stages) ? first : std::nullopt;
}

void declare_batch_item(SpecDict& spec, const std::string& name, Spec value) {
  if (spec.find(name) != nullptr)
    throw UsageError(
        fmt::format("a batch would have two items named {}; select one with `fields` and `labels`",
                    quote(name)));
  if (auto* tensor = std::get_if<TensorSpec>(&value.kind)) tensor->framework = Framework::kNumpy;
  spec.add(name, std::move(value));
}

TensorSpec make_id_spec(const TensorSpec& spec, std::optional<std::uint64_t> id_limit,
                        bool are_labels) {
  return id_limit ? spec.within({0, static_cast<double>(*id_limit),
                                 are_labels ? std::optional(kIgnoredLabel) : std::nullopt})
                  : spec;
}

}  // namespace

Collator::Collator(std::span<const Dataset> datasets, const LoaderOptions& options,
                   const FieldSampler* field_sampler)
    : datasets_(datasets), options_(options), field_sampler_(field_sampler) {
  choose_fields();
  SpecDict spec = field_sampler != nullptr ? field_sampler->get_spec() : SpecDict();
  if (input_field_) declare_ids(spec);
  for (const auto& field_collator : field_collators_) {
    SpecDict field_spec = field_collator->get_spec(find_fixed_row_count());
    for (auto& entry : field_spec.entries)
      declare_batch_item(spec, entry.key, std::move(entry.spec));
  }
  for (const FieldBinding& field : other_fields_) declare_other_field(field, spec);
  spec.tie();
  spec_ = {std::move(spec)};
}

// Datasets may name their input differently, as a text and a chat dataset do.
const StoredField& Collator::find_input_field(const Dataset& dataset,
                                              const std::string& name) const {
  if (options_.field || std::ranges::contains(dataset.get_fields(), name, &StoredField::name))
    return dataset.get_field(name);
  return dataset.get_field(find_default_input_field(dataset, find_label_field()).value_or(name));
}

Collator::FieldBinding Collator::bind_field(const std::string& name, bool is_input) const {
  const Dataset& first = datasets_[0];
  const StoredField& first_field = first.get_field(name);
  if (find_factory<FieldSamplerFactory>(first, first_field))
    throw UsageError(
        fmt::format("the {} field {} can only be the input of a batch; select it only with `field`",
                    first_field.type, quote(name)));
  if (find_factory<FieldCollatorFactory>(first, first_field))
    throw UsageError(fmt::format("the {} field {} cannot provide token ids or labels",
                                 first_field.type, quote(name)));
  const auto first_reader = first.open_reader(first_field);
  FieldBinding binding{name, {}, first.get_arrays()[first_field.first_array_index]};
  // Each reader is checked against the first, and against the first of its own type.
  std::map<std::string, std::unique_ptr<FieldReader>> first_readers_by_type;
  for (const Dataset& dataset : datasets_) {
    const StoredField& stored_field = *binding.stored_fields.emplace_back(
        is_input ? &find_input_field(dataset, name) : &dataset.get_field(name));
    auto reader = dataset.open_reader(stored_field);
    const auto layout = reader->get_token_layout();
    const auto first_layout = first_reader->get_token_layout();
    require_option(stored_field.type == first_field.type || (is_input && layout && first_layout),
                   "{}: its {} is of another type than that of {}", dataset.get_directory(),
                   quote(stored_field.name), first.get_directory());
    require_option(!layout || layout->is_prompt == first_layout->is_prompt,
                   "{} and {} cannot be mixed, since only one of them has prompts with no labels",
                   dataset.get_directory(), first.get_directory());
    const MixingOptions mixing{.allow_mixed_eos = options_.allow_mixed_eos};
    reader->check_compatible(*first_reader, mixing);
    const auto same_type =
        first_readers_by_type.try_emplace(stored_field.type, std::move(reader)).first;
    if (stored_field.type != first_field.type)
      dataset.open_reader(stored_field)->check_compatible(*same_type->second, mixing);
    binding.loss_mask_indices.push_back(layout ? layout->loss_mask_index : std::nullopt);
  }
  if (const auto layout = first_reader->get_token_layout()) {
    binding.id_limit = layout->id_limit;
    binding.pad_value = options_.pad_id
                            ? *options_.pad_id
                            : first_reader->read_sequence_framing().pad_id.value_or(layout->pad_id);
    binding.is_prompt = layout->is_prompt;
    if (std::cmp_greater_equal(binding.pad_value, *binding.id_limit))
      binding.id_limit = binding.pad_value + 1;
    binding.array.dtype = Dtype::kInt64;
  }
  return binding;
}

std::optional<std::string> Collator::find_label_field() const {
  if (options_.labels.field || !options_.labels.is_enabled) return options_.labels.field;
  const auto& fields = datasets_[0].get_fields();
  const bool is_stored = std::ranges::contains(fields, "labels", &StoredField::name);
  return is_stored ? std::optional("labels") : std::nullopt;
}

void Collator::check_no_unused_token_fields() const {
  for (std::size_t index = 0; index < datasets_.size(); ++index) {
    const StoredField* input = input_field_->stored_fields[index];
    if (index > 0 && input->name == input_field_->name) continue;
    for (const StoredField& field : datasets_[index].get_fields())
      require_option(&field == input || !has_tokens(datasets_[index], field),
                     "packing reads one field, and would omit {}; name it with `field`, or set "
                     R"(`packing="pad"`)",
                     quote(field.name));
  }
}

void Collator::choose_input(const std::string& name) {
  input_field_ = bind_field(name, /*is_input=*/true);
  require_option(has_integer_lists(input_field_->array), "the field {} holds no token ids",
                 quote(name));
  if (options_.pad_id) input_field_->pad_value = *options_.pad_id;
}

void Collator::choose_fields() {
  const auto label_name = find_label_field();
  const auto input_name = options_.field || field_sampler_ != nullptr
                              ? options_.field
                              : find_default_input_field(datasets_[0], label_name);
  if (input_name && field_sampler_ == nullptr) {
    choose_input(*input_name);
  } else if (field_sampler_ == nullptr &&
             (options_.packing != Packing::kPad || options_.padding_free)) {
    throw UsageError(datasets_[0].get_directory() +
                     R"(: it has no token ids to pack; set `packing="pad"`)");
  }
  std::vector<std::string> default_names;
  for (const StoredField& field : datasets_[0].get_fields()) {
    if (!options_.is_packed() && !find_factory<FieldSamplerFactory>(datasets_[0], field))
      default_names.push_back(field.name);
  }
  for (const std::string& field_name : options_.fields.value_or(default_names)) {
    const StoredField& field = datasets_[0].get_field(field_name);
    if (const auto factory = find_factory<FieldCollatorFactory>(datasets_[0], field)) {
      if (std::ranges::contains(collated_names_, field_name)) continue;
      collated_names_.push_back(field_name);
      field_collators_.push_back(factory->create_collator(datasets_));
    } else if (field_name != input_name && field_name != label_name) {
      other_fields_.push_back(bind_field(field_name));
    }
  }
  has_token_labels_ =
      options_.labels.is_enabled && !label_name && !(input_field_ && input_field_->is_prompt);
  if (label_name) choose_labels(*label_name);
  if (options_.is_packed() && !options_.field) check_no_unused_token_fields();
  require_option(input_field_ || (!options_.has_source_ids && options_.transforms.empty()),
                 "source_ids and transforms need a batch with input_ids");
  require_option(!options_.shift_labels || (input_field_ && has_token_labels_),
                 "shift_labels needs a batch with one label for each input id");
  require_option(options_.transforms.empty() || !label_name,
                 "transforms replace the labels, and so do not apply with a label field");
}

// A field of integer lists provides one label per input id. A token field is a separate sequence,
// such as a decoder's target.
void Collator::choose_labels(const std::string& name) {
  if (FieldBinding field = bind_field(name);
      input_field_ && !field.id_limit && has_integer_lists(field.array)) {
    token_label_field_ = std::move(field);
    has_token_labels_ = true;
    return;
  }
  if (options_.is_packed())
    throw UsageError(fmt::format(
        R"({} does not have one label per token; set `packing="pad"` or `labels=False`)",
        quote(name)));
  FieldBinding& labels = other_fields_.emplace_back(bind_field(name));
  if (labels.has_loss_mask())
    throw UsageError(
        fmt::format("{} is a {} field, which provides its own labels; name it with `field`",
                    quote(name), labels.stored_fields[0]->type));
  labels.name = "labels";
  if (!has_integer_lists(labels.array)) return;
  labels.pad_value = kIgnoredLabel;
  labels.array.dtype = Dtype::kInt64;
}

// Padding rows can complete the last batch, unless the batch has other fields, which have no value
// for a padding row.
bool Collator::has_full_batches() const {
  return options_.packing != Packing::kBucket && (options_.remainder == RemainderPolicy::kDrop ||
                                                  (!has_other_fields() && !options_.padding_free));
}

std::optional<std::int64_t> Collator::find_fixed_row_count() const {
  if (!has_full_batches()) return std::nullopt;
  return find_common_value(options_.resolve_stages(), &LoaderStage::batch_size);
}

void Collator::declare_ids(SpecDict& spec) const {
  const std::vector<LoaderStage> stages = options_.resolve_stages();
  TensorSpec tensor("1, tokens", "int64");
  if (!options_.padding_free) {
    const auto length = options_.packing == Packing::kBucket
                            ? std::nullopt
                            : find_common_value(stages, &LoaderStage::length);
    tensor = TensorSpec("batch, length", "int64",
                        {{"batch", find_fixed_row_count()}, {"length", length}});
  }
  declare_batch_item(spec, "input_ids",
                     {make_id_spec(tensor, input_field_->id_limit, /*are_labels=*/false)});
  if (has_token_labels_)
    declare_batch_item(
        spec, options_.shift_labels ? "shift_labels" : "labels",
        {make_id_spec(tensor, token_label_field_ ? std::nullopt : input_field_->id_limit,
                      /*are_labels=*/true)});
  std::optional position_limit = std::ranges::max(stages, {}, &LoaderStage::length).length;
  if (position_limit) position_limit = std::max(*position_limit, options_.pad_to_multiple_of);
  declare_batch_item(spec, "position_ids",
                     {make_id_spec(tensor, position_limit, /*are_labels=*/false)});
  if (!options_.padding_free && !options_.is_packed())
    declare_batch_item(spec, "attention_mask", {tensor.within({0, 2})});
  if (options_.has_source_ids) declare_batch_item(spec, "source_ids", {tensor});
  if (!has_sequence_boundaries()) return;
  for (const char* name : {"cu_seq_lens_q", "cu_seq_lens_k"})
    declare_batch_item(spec, name, {TensorSpec("bounds", "int32")});
  for (const char* name : {"max_length_q", "max_length_k"})
    declare_batch_item(
        spec, name,
        options_.padding_free ? Spec{TypeSpec{{"int"}}} : Spec{TensorSpec("", "int64")});
  if (options_.is_for_torch) declare_batch_item(spec, "use_cache", {TensorSpec("", "bool")});
  if (options_.has_sample_starts)
    declare_batch_item(spec, "sample_starts", {TensorSpec("starts", "int32")});
}

void Collator::declare_other_field(const FieldBinding& field, SpecDict& spec) const {
  const ArraySpec& array = field.array;
  if (array.logical_type == LogicalType::kText || array.logical_type == LogicalType::kJson)
    return declare_batch_item(spec, field.name, {TypeSpec{{"list"}}});
  const TensorSpec rows("batch", std::string(get_numpy_dtype_name(array.dtype, array.logical_type)),
                        {{"batch", find_fixed_row_count()}});
  TensorSpec values = rows;
  if (!array.is_scalar) values.dimensions.push_back({get_length_dimension_name(field.name)});
  const bool are_labels = field.pad_value == kIgnoredLabel;
  declare_batch_item(spec, field.name, {make_id_spec(values, field.id_limit, are_labels)});
  values.dtype = "int64";
  if (!array.is_scalar && !are_labels)
    declare_batch_item(spec, field.name + "_mask", {values.within({0, 2})});
  if (field.has_loss_mask() && !field.is_prompt)
    declare_batch_item(spec, field.name + "_labels",
                       {make_id_spec(values, field.id_limit, /*are_labels=*/true)});
  values = rows;
  values.dtype = "bool";
  if (field.stored_fields[0]->null_mask_index)
    declare_batch_item(spec, field.name + "_is_null", {values});
}

std::vector<std::size_t> Collator::list_array_indices(std::size_t dataset_index) const {
  std::vector<const StoredField*> fields;
  for (const auto* binding : {&input_field_, &token_label_field_}) {
    if (*binding) fields.push_back((*binding)->stored_fields[dataset_index]);
  }
  for (const FieldBinding& binding : other_fields_)
    fields.push_back(binding.stored_fields[dataset_index]);
  for (const std::string& name : collated_names_)
    fields.push_back(&datasets_[dataset_index].get_field(name));
  std::vector<std::size_t> array_indices;
  for (const StoredField* field : fields) {
    for (std::size_t index = field->first_array_index; index < field->end_array_index; ++index)
      array_indices.push_back(index);
  }
  return array_indices;
}

SequenceFraming Collator::read_framing(std::size_t dataset_index) const {
  if (!input_field_) return {};
  return datasets_[dataset_index]
      .open_reader(*input_field_->stored_fields[dataset_index])
      ->read_sequence_framing();
}

std::optional<std::size_t> Collator::get_id_array_index(std::size_t dataset_index) const {
  return input_field_ ? std::optional(input_field_->stored_fields[dataset_index]->first_array_index)
                      : std::nullopt;
}

}  // namespace tokenmill
