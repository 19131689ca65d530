// Retry and reject: the two actions that release a key held by a failed message.

#include "actions/held.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "actions/audit.h"
#include "actions/held.sql.h"
#include "operations/filter.h"
#include "operations/format.h"
#include "operations/limits.h"

namespace sidepost::actions {
namespace {

struct HeldAction {
  std::string_view name;
  std::string_view past_tense;
  std::string_view change_sql;
  bool includes_unavailable_topics = false;  // Also events parked until their topic is available.
};

// Applies `action` to the first `row_count` rows of `held_rows`. Returns how many it changed.
Result<std::int64_t> ApplyHeldAction(operations::Session& session, const HeldAction& action,
                                     const postgres::Rows& held_rows, std::size_t row_count) {
  const postgres::Column handler_column = held_rows.GetColumn("handler_id");
  const postgres::Column position_column = held_rows.GetColumn("position");
  postgres::Array<std::int32_t> handler_ids;
  postgres::Array<std::int64_t> queue_positions;
  postgres::Array<std::int64_t> log_positions;
  for (std::size_t i = 0; i < row_count; ++i) {
    const auto handler_id = held_rows[i].GetOptional<std::int32_t>(handler_column);
    if (handler_id) handler_ids.Add(*handler_id);
    (handler_id ? queue_positions : log_positions).Add(held_rows[i].GetInt(position_column));
  }
  const postgres::Rows result =
      SP_TRY(session.Query(action.change_sql, std::move(handler_ids), std::move(queue_positions),
                           std::move(log_positions)));
  return result.front().GetInt("changed_count");
}

Result<v1::ChangeResponse> RunHeldAction(operations::Session& session,
                                         const v1::HeldRequest& request, const HeldAction& action) {
  const auto filter = SP_TRY(operations::Filter::Parse(request.filter(), action.name, {"reason"}));
  const std::int32_t limit = SP_TRY(operations::ResolveChangeLimit(request.max()));
  const auto change = [&](v1::ChangeResponse& response) -> Status {
    SP_TRY(filter.ValidateReferences(session));
    const postgres::Rows held_rows = SP_TRY(session.Run(filter.BuildStatement(
        sql::kSelectHeldMessages, limit + 1, action.includes_unavailable_topics)));
    const std::size_t selected_count = std::min(held_rows.size(), static_cast<std::size_t>(limit));
    response.set_more(held_rows.size() > selected_count);
    auto changed_count = static_cast<std::int64_t>(selected_count);
    if (!response.dry_run()) {
      changed_count = SP_TRY(ApplyHeldAction(session, action, held_rows, selected_count));
    }
    AddAffected(response, changed_count);
    response.set_busy(static_cast<std::uint32_t>(selected_count) - response.affected());
    SetSummary(response, action.name, action.past_tense,
               operations::FormatCount(changed_count, "held message"));
    return {};
  };
  return RunAuditedChange(session, action.name, request, request.intent(), change);
}

}  // namespace

Result<v1::ChangeResponse> RetryHeldMessages(operations::Session& session,
                                             const v1::HeldRequest& request) {
  return RunHeldAction(
      session, request,
      {.name = "retry", .past_tense = "retried", .change_sql = sql::kRetryHeldMessages});
}

Result<v1::ChangeResponse> RejectHeldMessages(operations::Session& session,
                                              const v1::HeldRequest& request) {
  const v1::Filter& filter = request.filter();
  if (filter.ByteSizeLong() == 0) {
    return MakeError(ErrorKind::kInvalid,
                     "reject needs a filter, such as a handler, a key or an id");
  }
  const bool has_topic_key_or_id =
      !filter.topic().empty() || !filter.key().empty() || !filter.id().empty();
  return RunHeldAction(session, request,
                       {.name = "reject",
                        .past_tense = "rejected",
                        .change_sql = sql::kRejectHeldMessages,
                        .includes_unavailable_topics = has_topic_key_or_id});
}

}  // namespace sidepost::actions
