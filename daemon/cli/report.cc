#include "cli/report.h"

#include <algorithm>

#include "base/text.h"
#include "operations/proto_fields.h"

namespace sidepost::cli {
namespace {

constexpr std::size_t kMaxCellBytes = 120;

std::size_t CountCodePoints(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

}  // namespace

void Table::AddRow(const std::vector<std::string>& cells) {
  auto& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(ToPrintable(cell, kMaxCellBytes));
}

void Table::Print(std::string_view title) const {
  if (rows_.size() == 1) return;
  if (!title.empty()) fmt::print("\n{}\n", title);
  std::vector<std::string> lines(rows_.size());
  for (std::size_t column = 0; column < rows_.front().size(); ++column) {
    std::size_t width = 0;
    for (std::size_t i = 1; i < rows_.size(); ++i) {
      width = std::max(width, CountCodePoints(rows_[i][column]));
    }
    if (width == 0) continue;
    width = std::max(width, rows_.front()[column].size());
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::string& cell = rows_[i][column];
      lines[i] += cell + std::string(width + 2 - CountCodePoints(cell), ' ');
    }
  }
  for (const std::string& line : lines) {
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string FormatTimeCell(const google::protobuf::Timestamp& time) {
  if (&time == &google::protobuf::Timestamp::default_instance()) return "";
  constexpr std::size_t kMillisecondPrefixLength = 23;
  return FormatTimestamp(operations::ToTimestamp(time)).substr(0, kMillisecondPrefixLength) + 'Z';
}

std::string FormatDurationCell(const google::protobuf::Duration& duration) {
  using std::chrono::floor;
  if (&duration == &google::protobuf::Duration::default_instance()) return "";
  const Duration value = operations::ToDuration(duration);
  if (value < std::chrono::seconds(1)) return fmt::format("{:.1f}ms", ToSeconds(value) * 1000);
  if (value < std::chrono::minutes(1)) return fmt::format("{:.1f}s", ToSeconds(value));
  if (value < std::chrono::hours(1)) return FormatDuration(floor<std::chrono::seconds>(value));
  return FormatDuration(floor<std::chrono::minutes>(value));
}

std::string FormatCountCell(std::int64_t count) { return count == 0 ? "" : std::to_string(count); }

void PrintNextPageHint(std::string_view token) {
  if (!token.empty()) fmt::print("\nNext page: --page={}\n", token);
}

}  // namespace sidepost::cli
