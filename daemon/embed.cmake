# Generates a header that embeds files as C++ string constants:
#   cmake -DNAMESPACE=ns -DOUTPUT=x.h -DINPUTS=a;b [-DCONSTANT=kName] [-DDEFINITIONS=c;d] -P embed.cmake
#
# With CONSTANT, the inputs are concatenated into that constant. Without it, each `-- name: Foo` line
# starts the constant kFoo.
#
# With DEFINITIONS, each `@kFoo@` in the inputs is replaced by its definition in those files: a
# constant of base/shared_constants.h, or the `-- name: Foo` section of a *.fragments.sql file.

cmake_minimum_required(VERSION 3.25)

function(define_constants header)
  file(READ ${header} text)
  string(REGEX MATCHALL "constexpr [a-z0-9_:]+ k[A-Za-z0-9]+( = [^;]+|{[0-9]+})" constants "${text}")
  foreach(constant IN LISTS constants)
    if(constant MATCHES "chrono::([a-z]+) (k[A-Za-z0-9]+){([0-9]+)}")
      set(${CMAKE_MATCH_2} "interval '${CMAKE_MATCH_3} ${CMAKE_MATCH_1}'" PARENT_SCOPE)
    elseif(constant MATCHES " (k[A-Za-z0-9]+) = \"(.*)\"")
      set(${CMAKE_MATCH_1} "'${CMAKE_MATCH_2}'" PARENT_SCOPE)
    elseif(constant MATCHES " (k[A-Za-z0-9]+) = ([0-9']+)$")
      string(REPLACE "'" "" number "${CMAKE_MATCH_2}")
      set(${CMAKE_MATCH_1} ${number} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(define_fragments file)
  file(READ ${file} text)
  string(REGEX MATCHALL "-- name: [A-Za-z0-9]+\n" headings "${text}")
  list(REVERSE headings)
  foreach(heading IN LISTS headings)
    string(FIND "${text}" "${heading}" offset)
    string(SUBSTRING "${text}" ${offset} -1 fragment)
    string(SUBSTRING "${text}" 0 ${offset} text)
    string(REGEX REPLACE "--[^\n]*\n" "\n" fragment "${fragment}")
    string(STRIP "${fragment}" fragment)
    string(REGEX REPLACE "-- name: |\n" "" name "${heading}")
    set(k${name} "${fragment}" PARENT_SCOPE)
  endforeach()
endfunction()

set(text "")
foreach(input IN LISTS INPUTS)
  file(READ ${input} content)
  string(APPEND text "${content}")
endforeach()

foreach(definitions IN LISTS DEFINITIONS)
  if(definitions MATCHES "\\.h$")
    define_constants(${definitions})
  else()
    define_fragments(${definitions})
  endif()
endforeach()
while(DEFINITIONS AND text MATCHES "@(k[A-Z][A-Za-z0-9]*)@")
  set(name ${CMAKE_MATCH_1})
  if(NOT DEFINED ${name})
    message(FATAL_ERROR "@${name}@ in ${INPUTS} is neither a shared constant nor an SQL fragment")
  endif()
  string(REPLACE "@${name}@" "${${name}}" text "${text}")
endwhile()

set(declaration "inline constexpr std::string_view")
if(CONSTANT)
  set(text "${declaration} ${CONSTANT} = R\"embedded(${text}")
else()
  string(REGEX REPLACE "-- name: ([A-Za-z0-9]+)\n"
         ")embedded\";\n${declaration} k\\1 = R\"embedded(" text "${text}")
  string(FIND "${text}" "${declaration}" offset)
  string(SUBSTRING "${text}" ${offset} -1 text)
endif()

# Unchanged content keeps its timestamp, so that its includers are not recompiled.
file(WRITE ${OUTPUT}.new "#pragma once\n#include <string_view>\n"
     "namespace ${NAMESPACE} {\n${text})embedded\";\n}\n")
file(COPY_FILE ${OUTPUT}.new ${OUTPUT} ONLY_IF_DIFFERENT)
