#pragma once

#include <string>

#include "base/result.h"

namespace sidepost::postgres {

// Fails unless libpq can parse the connection string. It opens no connection. The error quotes no
// part of `url`, which may contain a password.
Status CheckUrl(const std::string& url);

}  // namespace sidepost::postgres
