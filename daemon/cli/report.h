#pragma once

// Output formatting for the operator commands. User-supplied text passes through ToPrintable(), so
// that it cannot inject terminal escape sequences or line breaks.

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "operations/json.h"

namespace sidepost::cli {

// A table with aligned columns. A column whose cells are all empty is omitted, and a table without
// rows prints nothing.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) : rows_{std::move(headings)} {}

  void AddRow(const std::vector<std::string>& cells);

  // A non-empty `title` is printed first, preceded by a blank line.
  void Print(std::string_view title = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Formats `time` in UTC with millisecond precision. Returns an empty string if it is unset.
std::string FormatTimeCell(const google::protobuf::Timestamp& time);

// Formats `duration` with reduced precision: `3.2ms`, `41.0s`, `2h5m`. Returns an empty string if
// it is unset.
std::string FormatDurationCell(const google::protobuf::Duration& duration);

// Returns an empty string for 0.
std::string FormatCountCell(std::int64_t count);

// Prints the --page option for the next page, unless `token` is empty.
void PrintNextPageHint(std::string_view token);

template <typename Response>
void PrintResponse(const Response& response, bool json, void (*print)(const Response&)) {
  json ? fmt::print("{}", operations::ToReportJson(response)) : print(response);
}

}  // namespace sidepost::cli
