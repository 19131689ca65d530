#pragma once

#include <string_view>

#include "postgres/statement.h"

namespace sidepost::inbox {

// Makes the message that `delivery_token` identifies the cause of the events that the transaction
// inserts afterwards. The statement fails with kInvalid for a malformed token, and with kNotFound
// for an unknown message.
postgres::Statement BuildSetCausationStatement(std::string_view delivery_token);

}  // namespace sidepost::inbox
