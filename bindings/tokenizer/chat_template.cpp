#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "support/convert.h"
#include "support/host_callbacks.h"
#include "tokenmill/base/error.h"
#include "tokenmill/chat/chat_template.h"

namespace tokenmill::bindings {
namespace {

nb::list encode_conversation(const ChatTemplate& self, std::string_view messages,
                             const std::map<std::string, std::string>& row, bool has_added_nulls,
                             std::string_view tools, std::string_view enable_thinking) {
  ChatInput input{.messages = messages,
                  .tools = tools,
                  .enable_thinking = enable_thinking,
                  .has_added_nulls = has_added_nulls};
  for (const auto& [column, json] : row) input.row.push_back({column, json});
  ChatResult result = std::move(without_gil([&] { return self.encode({&input, 1}); })[0]);
  if (!result.error.empty()) throw DataError(result.error);
  if (result.samples.empty())
    throw DataError(result.drop_reason == "overlong" ? "the conversation exceeds max_length"
                                                     : "the conversation has nothing to train on");
  nb::list samples;
  for (ChatSample& sample : result.samples) {
    Buffer<std::int64_t> labels = sample.make_labels();
    nb::dict arrays;
    arrays["input_ids"] = to_numpy<std::uint32_t>(std::move(sample.ids));
    arrays["loss_mask"] = to_numpy<bool>(std::move(sample.loss_mask));
    arrays["labels"] = to_numpy<std::int64_t>(std::move(labels));
    samples.append(arrays);
  }
  return samples;
}

}  // namespace

void init_chat(nb::module_& module) {
  nb::class_<ChatTemplate>(module, "ChatTemplate")
      .def(
          "__init__",
          [](ChatTemplate* self, const std::filesystem::path& path, std::string_view options,
             nb::handle renderer) {
            new (self) ChatTemplate(
                path, ChatOptions::from_json(JsonDocument(options, "ChatTemplate").get_root()),
                std::bind_front(render_chats, renderer));
          },
          nb::keep_alive<1, 4>())
      .def("encode", encode_conversation)
      .def("get_column_names", &ChatTemplate::get_column_names)
      .def("get_tokenizer", [](const ChatTemplate& self) { return self.get_tokenizer(); });
}

}  // namespace tokenmill::bindings
