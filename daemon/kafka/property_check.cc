#include "kafka/property_check.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdio>
#include <ranges>
#include <string_view>
#include <vector>

#include "base/handle.h"
#include "base/text.h"

namespace sidepost::kafka {
namespace {

// librdkafka lists its properties only as a Markdown table, with the name in the first column.
std::string SuggestProperty(std::string_view name) {
  std::string table(128UL * 1024, '\0');
  if (const Handle<std::FILE, std::fclose> out{fmemopen(table.data(), table.size(), "w")}) {
    rd_kafka_conf_properties_show(out.get());
  }
  std::vector<std::string_view> names;
  for (const auto range : std::views::split(table, '\n')) {
    const std::string_view row(range.begin(), range.end());
    if (row.contains(" | ")) names.push_back(row.substr(0, row.find(' ')));
  }
  return FormatSuggestion(name, names);
}

}  // namespace

Status CheckProperty(const std::string& name, const std::string& value) {
  const Handle<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> error{};
  switch (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size())) {
    case RD_KAFKA_CONF_OK:
      return {};
    case RD_KAFKA_CONF_UNKNOWN:
      return MakeError(ErrorKind::kInvalid, "not a librdkafka property{}", SuggestProperty(name));
    default:
      // The message quotes only numeric and enum values, never a password or a key.
      return MakeError(ErrorKind::kInvalid, "{}", ToPrintable(TrimWhitespace(error.data())));
  }
}

}  // namespace sidepost::kafka
