#include "telemetry/json.h"

#include "base/text.h"

namespace sidepost::telemetry {

std::string ToJsonString(std::string_view text) {
  std::string json = "\"";
  for (const char character : ToPrintable(text)) {
    if (character == '"' || character == '\\') json += '\\';
    json += character;
  }
  return json + '"';
}

}  // namespace sidepost::telemetry
