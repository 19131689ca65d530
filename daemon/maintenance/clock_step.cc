#include "maintenance/clock_step.h"

#include "maintenance/clock_step.sql.h"
#include "replica/lease.h"

namespace sidepost::maintenance {

postgres::Statement BuildClockRepairStatement() {
  return postgres::Statement(sql::kRepairClockStep, replica::Lease::kTtl);
}

}  // namespace sidepost::maintenance
