#include "actions/erase.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "actions/audit.h"
#include "actions/erase.sql.h"
#include "actions/erase_request.h"
#include "base/text.h"
#include "base/time.h"
#include "dead_letters/erase.h"
#include "inbox/erase.h"
#include "operations/format.h"
#include "outbox/erase.h"
#include "replica/lease.h"

namespace sidepost::actions {
namespace {

constexpr std::int32_t kEraseBatchRows = 2000;
constexpr std::int64_t kMaxDescribedMessages = 10;
constexpr std::size_t kMaxDescriptionBytes = 250;  // All must fit in a gRPC status message.

// How long erase waits for a locked or unfinished message. It covers a sidecar's write of an
// outcome or of the cursor, and a fast handler's transaction.
constexpr Duration kSettlementTimeout = std::chrono::seconds(2);
// A live relay stores a checkpoint within the lease's TTL, and the lease of any other expires.
constexpr Duration kRelayPurgeTimeout = replica::Lease::kTtl + std::chrono::seconds(2);
constexpr Duration kEraseRetryInterval = std::chrono::milliseconds(100);

struct EraseBatchResult {
  std::int64_t selected_count = 0;
  dead_letters::EraseCounts counts;
};

// Passes the primary keys from a SelectErasable... statement to the EraseRows() of their table.
template <typename PrimaryKey, auto kEraseRows>
Result<EraseBatchResult> EraseSelectedRows(postgres::Connection& database,
                                           const postgres::Row& selection) {
  const std::vector<PrimaryKey> primary_keys = selection.GetVector<PrimaryKey>("primary_keys");
  EraseBatchResult result{.selected_count = std::ssize(primary_keys), .counts = {}};
  if (!primary_keys.empty()) result.counts = SP_TRY(kEraseRows(database, primary_keys));
  return result;
}

struct ErasableTable {
  std::string_view row_noun;
  std::string_view count_column;  // Of kPreviewErase.
  std::string_view select_sql;
  Result<EraseBatchResult> (*erase_batch)(postgres::Connection&, const postgres::Row&);
};

enum ErasableTableIndex : std::size_t { kOutboxIndex, kInboxIndex, kDeadLettersIndex };

constexpr std::array<ErasableTable, 3> kErasableTables{{
    {"outbox row", "outbox_count", sql::kSelectErasableOutboxRows,
     EraseSelectedRows<postgres::Uuid, outbox::EraseRows>},
    {"inbox row", "inbox_count", sql::kSelectErasableInboxRows,
     EraseSelectedRows<std::int64_t, inbox::EraseRows>},
    {"dead letter", "dead_letter_count", sql::kSelectErasableDeadLetters,
     EraseSelectedRows<std::int64_t, dead_letters::EraseRows>},
}};

// Dead letters are erased first, so that a concurrent replay cannot restore erased data, and again
// last, because an outbox or inbox row can become a dead letter until it is erased.
constexpr std::array kEraseOrder{kDeadLettersIndex, kOutboxIndex, kInboxIndex, kDeadLettersIndex};

// What an erase would change.
struct ErasePreview {
  std::array<std::int64_t, kErasableTables.size()> row_counts{};
  std::int64_t pending_dead_letter_count = 0;
  std::int64_t unmatched_key_count = 0;
  std::int64_t unfinished_count = 0;
  std::vector<std::string> unfinished_descriptions;  // At most kMaxDescribedMessages.
};

Result<ErasePreview> PreviewErase(operations::Session& session,
                                  const std::vector<EraseTarget>& targets) {
  ErasePreview preview;
  const auto add_target = [&](const EraseTarget& target) -> Status {
    postgres::Statement statement = target.BuildStatement(sql::kPreviewErase);
    statement.Bind(kMaxDescribedMessages - std::ssize(preview.unfinished_descriptions));
    const postgres::Rows rows = SP_TRY(session.Run(statement));
    const postgres::Row row = rows.front();
    for (std::size_t index = 0; index < kErasableTables.size(); ++index) {
      preview.row_counts[index] += row.GetInt(kErasableTables[index].count_column);
    }
    preview.pending_dead_letter_count += row.GetInt("pending_dead_letter_count");
    preview.unmatched_key_count += std::ssize(target.keys) - row.GetInt("matched_key_count");
    preview.unfinished_count += row.GetInt("unfinished_count");
    for (const auto description : row.GetVector<std::string_view>("unfinished_descriptions")) {
      preview.unfinished_descriptions.push_back(ToPrintable(description, kMaxDescriptionBytes));
    }
    return {};
  };
  for (const EraseTarget& target : targets) {
    SP_TRY(session.RunTransaction([&] { return add_target(target); }));
  }
  return preview;
}

// Calls `get_count` until it returns 0 or `timeout` has elapsed, and returns its last result.
Result<std::int64_t> RetryUntilZero(Duration timeout,
                                    const std::function<Result<std::int64_t>()>& get_count) {
  const Instant deadline = Clock::now() + timeout;
  std::int64_t count = SP_TRY(get_count());
  while (count > 0) {
    const bool is_last_retry = Clock::now() >= deadline;
    std::this_thread::sleep_for(kEraseRetryInterval);
    count = SP_TRY(get_count());
    if (is_last_retry) break;
  }
  return count;
}

// Waits for messages that are about to finish, such as an event that Kafka has acknowledged and the
// stored cursor has not passed. Fails if any remain.
Result<ErasePreview> RequireAllFinished(operations::Session& session,
                                        const std::vector<EraseTarget>& targets) {
  ErasePreview preview;
  SP_TRY(RetryUntilZero(kSettlementTimeout, [&]() -> Result<std::int64_t> {
    preview = SP_TRY(PreviewErase(session, targets));
    return preview.unfinished_count;
  }));
  if (preview.unfinished_count == 0) return preview;
  return MakeError(ErrorKind::kConflict,
                   "erase would cancel {}: {}{}; nothing was erased. Run it again once they have "
                   "finished, or pass --cancel-unfinished",
                   operations::FormatCount(preview.unfinished_count, "unfinished message"),
                   fmt::format("{}", fmt::join(preview.unfinished_descriptions, ", ")),
                   preview.unfinished_count > kMaxDescribedMessages ? ", and more" : "");
}

void AddPreviewDetails(const ErasePreview& preview, bool can_cancel, v1::ChangeResponse& response) {
  for (std::size_t index = 0; index < kErasableTables.size(); ++index) {
    AddAffected(response, preview.row_counts[index]);
    response.add_details(
        operations::FormatCount(preview.row_counts[index], kErasableTables[index].row_noun));
  }
  const bool is_refused = preview.unfinished_count > 0 && !can_cancel;
  response.add_details(fmt::format(
      "{} to cancel{}", operations::FormatCount(preview.unfinished_count, "unfinished message"),
      is_refused ? ", so erase is refused without --cancel-unfinished" : ""));
  for (const std::string& description : preview.unfinished_descriptions) {
    response.add_details("  " + description);
  }
  if (preview.pending_dead_letter_count > 0) {
    response.add_details(
        operations::FormatCount(preview.pending_dead_letter_count, "pending dead letter") +
        " to close without a replay");
  }
}

// Erases the targets of one request in batches, and records the result in its response.
class Eraser {
 public:
  Eraser(operations::Session& session, bool can_cancel, v1::ChangeResponse& response)
      : session_(session), can_cancel_(can_cancel), response_(response) {}

  Status EraseTargets(const std::vector<EraseTarget>& targets) {
    for (const EraseTarget& target : targets) {
      for (const std::size_t table_index : kEraseOrder) {
        const std::int64_t locked_count = SP_TRY(
            RetryUntilZero(kSettlementTimeout, [&] { return RunPass(target, table_index); }));
        response_.set_busy(response_.busy() + static_cast<std::uint32_t>(locked_count));
      }
    }
    std::int64_t cancelled_count = 0;
    for (std::size_t index = 0; index < counts_.size(); ++index) {
      response_.add_details(
          operations::FormatCount(counts_[index].erased_count, kErasableTables[index].row_noun));
      cancelled_count += counts_[index].cancelled_count;
    }
    response_.add_details(operations::FormatCount(cancelled_count, "unfinished message") +
                          " cancelled");
    return counts_[kOutboxIndex].cancelled_count > 0 ? WaitForRelay() : Status();
  }

 private:
  // Returns the number of rows that it skipped because they were locked.
  Result<std::int64_t> RunPass(const EraseTarget& target, std::size_t table_index) {
    const ErasableTable& table = kErasableTables[table_index];
    std::int64_t locked_count = 0;
    std::optional<std::int64_t> cursor;
    for (bool has_more = true; has_more;) {
      SP_TRY(RunNextChangeBatch(session_, response_, [&]() -> Status {
        SP_TRY(LockQueue(session_));
        const postgres::Rows selection =
            SP_TRY(session_.Run(target.BuildStatement(table.select_sql, kEraseBatchRows, cursor)));
        const auto [selected_count, counts] =
            SP_TRY(table.erase_batch(session_.connection(), selection.front()));
        if (counts.cancelled_count > 0 && !can_cancel_) {  // The error rolls the batch back.
          return MakeError(ErrorKind::kConflict,
                           "erase stopped after {}, because an unfinished message arrived "
                           "meanwhile; run it again, or pass --cancel-unfinished",
                           operations::FormatCount(response_.affected(), "row"));
        }
        has_more = selected_count == kEraseBatchRows;
        cursor = selection.front().GetOptional<std::int64_t>("next_cursor");
        locked_count += selected_count - counts.erased_count;
        counts_[table_index].erased_count += counts.erased_count;
        counts_[table_index].cancelled_count += counts.cancelled_count;
        AddAffected(response_, counts.erased_count);
        return {};
      }));
    }
    return locked_count;
  }

  Status WaitForRelay() {
    const auto count_cancellations = [&]() -> Result<std::int64_t> {
      std::int64_t row_count = 0;
      SP_TRY(session_.RunTransaction([&]() -> Status {
        row_count = SP_TRY(outbox::CountUnconfirmedCancellations(session_.connection()));
        return {};
      }));
      return row_count;
    };
    if (SP_TRY(RetryUntilZero(kRelayPurgeTimeout, count_cancellations)) > 0) {
      response_.add_details(fmt::format(
          "the relay did not confirm within {} that it discarded the cancelled events; if its "
          "replica runs release 0.1.0, restart it before Kafka is reachable",
          FormatDuration(kRelayPurgeTimeout)));
    }
    return {};
  }

  operations::Session& session_;
  const bool can_cancel_;
  v1::ChangeResponse& response_;
  std::array<dead_letters::EraseCounts, kErasableTables.size()> counts_{};
};

}  // namespace

Result<v1::ChangeResponse> EraseMessages(operations::Session& session,
                                         const v1::EraseRequest& request) {
  const std::vector<EraseTarget> targets = SP_TRY(ParseEraseTargets(request));
  const bool is_dry_run = request.intent().dry_run();
  const bool can_cancel = request.cancel_unfinished();
  ErasePreview preview;
  if (!is_dry_run && !can_cancel) {
    preview = SP_TRY(RequireAllFinished(session, targets));
  } else if (is_dry_run || !request.keys().empty()) {
    preview = SP_TRY(PreviewErase(session, targets));
  }

  const auto start_erase = [&](v1::ChangeResponse& initial_response) -> Status {
    SP_TRY(targets.front().filter.ValidateReferences(session));
    if (is_dry_run) {
      AddPreviewDetails(preview, can_cancel, initial_response);
    } else {
      SP_TRY(session.Query(sql::kRedactKeysInAuditLog, ListRequestedKeys(request), kRedactedKey));
    }
    return {};
  };
  const v1::EraseRequest redacted_request = RedactKeys(request);
  v1::ChangeResponse response = SP_TRY(
      RunAuditedChange(session, "erase", redacted_request, redacted_request.intent(), start_erase));
  if (!is_dry_run) SP_TRY(Eraser(session, can_cancel, response).EraseTargets(targets));
  if (!request.keys().empty()) {
    response.add_details(operations::FormatCount(preview.unmatched_key_count, "key") +
                         " matched no row");
  }
  SetSummary(response, "erase", "erased", operations::FormatCount(response.affected(), "row"));
  return response;
}

}  // namespace sidepost::actions
