#pragma once

// Generates the trigger that copies each row inserted into an application's own outbox table to
// Sidepost's outbox.

#include <string>

#include "adopt/row_mapping.h"

namespace sidepost::adopt {

std::string BuildCreateTriggerSql(const AdoptedTable& table, const RowMapping& mapping);

std::string BuildDropTriggerSql(const AdoptedTable& table);

}  // namespace sidepost::adopt
