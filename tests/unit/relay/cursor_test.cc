#include <rapidcheck.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "relay/parked_scan.h"
#include "relay/unread_ranges.h"

namespace sidepost::relay {
namespace {

const std::vector<PositionRange> kAllUnread{{.begin = 1, .end = kUnboundedPosition}};

// Models what the cursor depends on: transaction ids, the position sequence, and visibility.
class LogModel {
 public:
  void BeginTransaction() { running_[next_id_++]; }
  TransactionId AllocateTransactionId() { return next_id_++; }

  void AllocatePosition(std::size_t index) {
    if (!running_.empty()) FindTransaction(index)->second.push_back(next_position_++);
  }

  void EndTransaction(std::size_t index, bool commit) {
    if (running_.empty()) return;
    const auto transaction = FindTransaction(index);
    if (commit) visible_.insert(transaction->second.begin(), transaction->second.end());
    running_.erase(transaction);
  }

  [[nodiscard]] std::vector<LogPosition> ReadPositions(const std::vector<PositionRange>& ranges,
                                                       std::size_t limit) const {
    std::vector<LogPosition> rows;
    for (const auto& [begin, end] : ranges) {
      rows.insert(rows.end(), visible_.lower_bound(begin), visible_.lower_bound(end));
    }
    rows.resize(std::min(rows.size(), limit));
    return rows;
  }

  [[nodiscard]] TransactionId GetSnapshotXmin() const {
    return running_.empty() ? next_id_ : running_.begin()->first;
  }
  [[nodiscard]] bool has_running_transactions() const { return !running_.empty(); }
  [[nodiscard]] const std::set<LogPosition>& visible() const { return visible_; }

 private:
  using Transactions = std::map<TransactionId, std::vector<LogPosition>>;

  Transactions::iterator FindTransaction(std::size_t index) {
    return std::next(running_.begin(), static_cast<std::ptrdiff_t>(index % running_.size()));
  }

  Transactions running_;
  std::set<LogPosition> visible_;
  TransactionId next_id_ = 100;
  LogPosition next_position_ = 1;
};

void SimulateCursor(std::uint32_t seed) {
  std::mt19937 random(seed);
  LogModel log;
  UnreadRanges unread(kAllUnread);
  std::set<LogPosition> read_positions;
  const auto read = [&](std::size_t limit) {
    const std::vector<LogPosition> rows = log.ReadPositions(unread.ListRanges(), limit);
    for (const LogPosition row : rows) RC_ASSERT(read_positions.insert(row).second);
    unread.MarkRead(rows, log.GetSnapshotXmin());
  };

  for (int step = 0; step < 400; ++step) {
    const auto action = random() % 20;
    if (action < 4) {
      log.BeginTransaction();
    } else if (action < 10) {
      log.AllocatePosition(random());
    } else if (action < 14) {
      log.EndTransaction(random(), action != 10);
    } else if (action < 17) {
      read(1 + (random() % 4));
    } else if (action < 19) {
      unread.SetHorizon(log.AllocateTransactionId());
    } else {
      unread = UnreadRanges(unread.ListRanges());  // A restart discards the horizons.
    }
  }

  while (log.has_running_transactions()) log.EndTransaction(0, true);
  read(1000);
  unread.SetHorizon(log.AllocateTransactionId());
  read(1000);
  RC_ASSERT(read_positions == log.visible());
  RC_ASSERT(unread.ListRanges().size() == 1U);
}

TEST_CASE("the cursor reads every committed position once, and ends with no holes") {
  REQUIRE(rc::check(SimulateCursor));
}

TEST_CASE("a hole stays open while a transaction that could fill it is running") {
  UnreadRanges unread(kAllUnread);
  const std::vector<PositionRange> with_hole{{.begin = 2, .end = 4},
                                             {.begin = 5, .end = kUnboundedPosition}};
  unread.MarkRead(std::vector<LogPosition>{1, 4}, 1000);
  unread.MarkRead({}, 1000);
  CHECK(unread.ListRanges() == with_hole);
  CHECK(unread.NeedsHorizon());

  unread.SetHorizon(1005);
  unread.MarkRead({}, 1004);
  CHECK(unread.ListRanges() == with_hole);

  unread.MarkRead({}, 1006);
  CHECK(unread.ListRanges() == std::vector<PositionRange>{{.begin = 5, .end = kUnboundedPosition}});
}

TEST_CASE("unsettled positions merge with the unread ones") {
  UnreadRanges unread(kAllUnread);
  unread.MarkRead(std::vector<LogPosition>{1, 2, 4, 5, 6}, 0);
  CHECK(
      unread.ListRanges({{.begin = 6, .end = 7}, {.begin = 2, .end = 3}}) ==
      std::vector<PositionRange>{{.begin = 2, .end = 4}, {.begin = 6, .end = kUnboundedPosition}});
}

TEST_CASE("a parked entry that waits for a retry holds its own key and no other") {
  ParkedScan scan;
  scan.Restart();
  CHECK_FALSE(scan.VisitEntry(1, "a", true));
  CHECK_FALSE(scan.VisitEntry(2, std::nullopt, true));
  CHECK_FALSE(scan.VisitEntry(3, "a", false));
  CHECK(scan.VisitEntry(4, "b", false));
  CHECK(scan.VisitEntry(5, std::nullopt, false));
  scan.MarkEndReached();
  CHECK(scan.MustParkNewEntries());

  scan.Restart();
  CHECK(scan.after() == 0);
  CHECK(scan.VisitEntry(1, "a", false));
  scan.MarkEndReached();
  CHECK_FALSE(scan.MustParkNewEntries());
}

TEST_CASE("a late commit that is parked below the scan is not skipped") {
  ParkedScan scan;
  CHECK(scan.VisitEntry(9, "a", false));
  scan.IncludePosition(4);
  CHECK(scan.has_unread());
  CHECK(scan.after() == 3);
}

}  // namespace
}  // namespace sidepost::relay
