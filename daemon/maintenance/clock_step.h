#pragma once

#include "postgres/statement.h"

namespace sidepost::maintenance {

// The `clock_repair` statement of replica::HeartbeatWorker.
postgres::Statement BuildClockRepairStatement();

}  // namespace sidepost::maintenance
