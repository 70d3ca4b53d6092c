#include "tokenmill/records/table_view.h"

#include <ankerl/unordered_dense.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/names.h"
#include "text/numbers.h"
#include "tokenmill/base/error.h"

namespace tokenmill {
namespace {

// Returns a group that has only the column at index `column` of `group`.
TableView::Group make_column_group(const std::shared_ptr<const TableView::Group>& group,
                                   std::size_t column) {
  const auto read = [group, column](std::size_t row, std::vector<Cell>& scratch) -> Cells {
    static constexpr std::array<std::int32_t, 1> kZeroIndex{};
    const auto [values, indices, owner] = group->read(row, scratch);
    if (!indices) return {slice_values(values, column, 1), std::nullopt, owner};
    const auto matches = std::ranges::equal_range(*indices, static_cast<std::int32_t>(column));
    return {slice_values(values, matches.begin() - indices->begin(), matches.size()),
            std::span(kZeroIndex).first(matches.size()), owner};
  };
  return {.names = {group->get_column_name(column)},
          .read = read,
          .group_name = group->width == 1 ? group->group_name : "",
          .has_features = group->has_features,
          .uses_value_type_for_zeros = group->uses_value_type_for_zeros};
}

}  // namespace

std::optional<std::size_t> TableView::Group::find_numbered_column(std::string_view name) const {
  if (!names.empty() || !name.starts_with(prefix)) return std::nullopt;
  const auto column = parse_number<std::uint64_t>(name.substr(prefix.size()));
  return column && *column < width && get_column_name(*column) == name ? column : std::nullopt;
}

void TableView::add_columns(const std::string& name, const Values& values,
                            std::optional<std::size_t> width) {
  const std::size_t column_count = width.value_or(1);
  if (count_values(values) != row_count * column_count)
    throw UsageError(fmt::format("{} has {} rows, and the table {}", quote(name),
                                 count_values(values) / std::max<std::size_t>(column_count, 1),
                                 row_count));
  groups.push_back({.names = std::vector<std::string>(width ? 0 : 1, name),
                    .read =
                        [values, column_count](std::size_t row, std::vector<Cell>&) {
                          return Cells{slice_values(values, row * column_count, column_count)};
                        },
                    .width = column_count,
                    .group_name = name,
                    .prefix = name});
}

TableView TableView::select_columns(const std::vector<std::string>& names) const {
  std::vector<std::shared_ptr<const Group>> shared_groups;
  ankerl::unordered_dense::map<std::string_view, std::pair<std::size_t, std::size_t>> locations;
  std::vector<std::string_view> known_names;
  for (const Group& group : groups) {
    for (std::size_t column = 0; column < group.names.size(); ++column)
      locations.emplace(known_names.emplace_back(group.names[column]),
                        std::pair(shared_groups.size(), column));
    shared_groups.push_back(std::make_shared<Group>(group));
  }
  const auto find_group = [&](const std::string& name) -> Group {
    if (const auto location = locations.find(name); location != locations.end())
      return make_column_group(shared_groups[location->second.first], location->second.second);
    for (const auto& group : shared_groups) {
      if (!name.empty() && group->group_name == name) return *group;
      if (const auto column = group->find_numbered_column(name))
        return make_column_group(group, *column);
    }
    throw UsageError(
        fmt::format("no column {}{}", quote(name), format_suggestion(name, known_names)));
  };
  TableView selected{.row_count = row_count, .find_chunk_end = find_chunk_end};
  std::ranges::transform(names, std::back_inserter(selected.groups), find_group);
  if (names.empty()) throw UsageError("`columns` must name at least one column");
  return selected;
}

// Generated names can be numerous and are unique within a group, so they are not enumerated.
void TableView::check_unique_names() const {
  ankerl::unordered_dense::set<std::string_view> seen;
  std::vector<const Group*> numbered_groups;
  for (const Group& group : groups) {
    if (!group.names.empty() || group.width == 0) continue;
    if (std::ranges::count(numbered_groups, group.prefix, &Group::prefix) > 0)
      throw UsageError(fmt::format(
          "the table would have two columns {}; rename one, or select others with `columns`",
          quote(group.get_column_name(0))));
    numbered_groups.push_back(&group);
  }
  for (const Group& group : groups) {
    for (const std::string& name : group.names) {
      const auto has_column = [&](const Group* other) {
        return other->find_numbered_column(name).has_value();
      };
      if (!seen.insert(name).second || std::ranges::any_of(numbered_groups, has_column))
        throw UsageError(fmt::format(
            "the table would have two columns {}; rename one, or select others with `columns`",
            quote(name)));
    }
  }
}

std::vector<std::size_t> select_column_indices(
    const std::vector<ColumnGroup>& groups, const std::optional<std::vector<std::string>>& names) {
  // Select from a one-row view in which each cell holds its own column index.
  TableView view{.row_count = 1};
  std::int64_t next_index = 0;
  for (const auto& [group_name, columns] : groups) {
    std::vector<std::int64_t> group_indices(columns.size());
    for (std::int64_t& column_index : group_indices) column_index = next_index++;
    view.groups.push_back(
        {.names = columns,
         .read = [group_indices](std::size_t,
                                 std::vector<Cell>&) { return Cells{std::span(group_indices)}; },
         .width = columns.size(),
         .group_name = group_name});
  }
  if (names) view = view.select_columns(*names);
  view.check_unique_names();
  std::vector<std::size_t> column_indices;
  std::vector<Cell> scratch;
  for (const TableView::Group& group : view.groups) {
    const auto group_indices =
        std::get<std::span<const std::int64_t>>(group.read(0, scratch).values);
    column_indices.append_range(group_indices);
  }
  return column_indices;
}

}  // namespace tokenmill
