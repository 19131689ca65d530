#include "message/fields.h"

#include <fmt/core.h>

namespace sidepost::message {

std::string FormatFieldList(std::string_view pattern, bool TextField::* flag, int first_number) {
  std::string list;
  int number = first_number;
  for (const TextField& field : kTextFields) {
    if (flag != nullptr && !(field.*flag)) continue;
    if (!list.empty()) list += ", ";
    list += fmt::format(fmt::runtime(pattern), fmt::arg("name", field.name),
                        fmt::arg("number", number));
    ++number;
  }
  return list;
}

}  // namespace sidepost::message
