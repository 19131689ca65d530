# Fails the build if a directory of daemon/ includes a directory that it does not use, or writes a
# table that it does not own:
#   cmake -DDIRECTORY=relay -DALLOWED=base;kafka -DOWNED=relay_cursor -DFILES=a.cc;a.sql -DOUTPUT=stamp
#         -P check_layers.cmake

cmake_minimum_required(VERSION 3.25)

list(REMOVE_ITEM FILES "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  string(REGEX MATCHALL "#include \"[^/\"]*" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  list(REMOVE_ITEM includes ${ALLOWED})
  if(includes)
    message(FATAL_ERROR "${file} includes ${includes}; ${DIRECTORY}/ may include only ${ALLOWED}")
  endif()

  string(REGEX MATCHALL "(INSERT INTO|UPDATE|DELETE FROM)[ \n]+sidepost\\.[a-z_]+" tables "${text}")
  list(TRANSFORM tables REPLACE ".*\\." "")
  list(REMOVE_ITEM tables ${OWNED} "")
  if(tables)
    message(FATAL_ERROR "${file} writes ${tables}, which ${DIRECTORY}/ does not own")
  endif()
endforeach()
file(WRITE ${OUTPUT} "")
