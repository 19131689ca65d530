#include "inbox/causation.h"

#include "inbox/causation.sql.h"

namespace sidepost::inbox {

postgres::Statement BuildSetCausationStatement(std::string_view delivery_token) {
  return postgres::Statement(sql::kSetCausationFromToken, delivery_token);
}

}  // namespace sidepost::inbox
