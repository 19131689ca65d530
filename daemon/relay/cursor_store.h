#pragma once

// Loads and stores the relay's progress: the cursor, the parked entries and the dead letters.

#include "base/result.h"
#include "postgres/connection.h"
#include "relay/commands.h"
#include "relay/events.h"
#include "replica/lease.h"

namespace sidepost::relay {

// Repairs the position sequence if it was reset. Sets the cursor, watermark and parked_topics.
Result<InitialState> LoadStoredState(postgres::Connection& database, replica::Lease& lease);

Result<CheckpointResult> CommitCheckpoint(postgres::Connection& database, replica::Lease& lease,
                                          const command::Checkpoint& checkpoint);

}  // namespace sidepost::relay
