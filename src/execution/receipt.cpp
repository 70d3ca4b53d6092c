#include "execution/receipt.h"

#include "dataset/embedded_checksum.h"

namespace tokenmill {

// The keys are part of the stored format. "parts" holds the training and validation splits.
std::optional<Receipt> Receipt::from_text(std::string_view text, const std::string& path) {
  if (!has_valid_checksum(text, "checksum")) return std::nullopt;
  const JsonDocument document(text, path);
  const Json json = document.get_root();
  Receipt receipt{.job_id = json["job"].as<std::string>(),
                  .dropped = Counts::from_json(json["dropped"]),
                  .last_slice_size = InputOffset::from_json(json["last_slice"])};
  if (const auto rejects = json.find("rejects")) receipt.rejects = FileEntry::from_json(*rejects);
  for (const Json split_json : json["parts"].items()) {
    Split& split = receipt.splits.emplace_back(Split{ShardEntry::from_json(split_json["shard"])});
    split.rows_by_source = Counts::from_json(split_json["sources"]);
    for (const Json counts : split_json["counts"].items())
      split.counts.push_back(Counts::from_json(counts));
  }
  return receipt;
}

std::string Receipt::to_text() const {
  JsonWriter out(/*pretty=*/true);
  out.object([&] {
    out.member("checksum", kChecksumPlaceholder);
    out.member("job", job_id);
    out.key("parts").array([&] {
      for (const Split& split : splits) {
        out.object([&] {
          out.member("shard", split.shard);
          out.member("counts", split.counts);
          out.member("sources", split.rows_by_source);
        });
      }
    });
    out.member("rejects", rejects);
    out.member("dropped", dropped);
    out.member("last_slice", last_slice_size);
  });
  return embed_checksum(out.take() + "\n");
}

}  // namespace tokenmill
