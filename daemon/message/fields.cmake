# Writes SQL fragments that list the rows of kTextFields in fields.h, for installed SQL functions.
# A statement that C++ sends uses message::FormatFieldList() instead.
function(sidepost_write_field_fragments output)
  set(header ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fields.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "\\.name = \"[a-z0-9_]+\"" rows "${text}")

  set(TextFieldColumns "\\1")
  set(TextFieldArrayParameters "\\1_array text[]")
  set(UnnestTextFieldArrays "unnest(\\1_array) AS \\1")
  list(JOIN rows ", " rows)
  foreach(fragment IN ITEMS TextFieldColumns TextFieldArrayParameters UnnestTextFieldArrays)
    string(REGEX REPLACE "\\.name = \"([a-z0-9_]+)\"" "${${fragment}}" items "${rows}")
    string(APPEND fragments "-- name: ${fragment}\n${items}\n\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "${fragments}")
endfunction()
