# Linked in whole where it can be, so that an installed gpace needs only libcrypto.
find_library(HTTP_PARSER NAMES libhttp_parser.a http_parser)
if(NOT HTTP_PARSER)
  message(FATAL_ERROR "The http-parser library is missing. Install libhttp-parser-dev (Debian, "
                      "Ubuntu) or http-parser-devel (Fedora), or run `make setup`.")
endif()

file(GLOB agent_sources CONFIGURE_DEPENDS gpace/*.c)
list(FILTER agent_sources EXCLUDE REGEX /main.c$)
add_library(agent STATIC ${agent_sources})
target_include_directories(agent PUBLIC .)
target_link_libraries(agent PUBLIC core ${HTTP_PARSER})

add_executable(gpace gpace/main.c)
target_link_libraries(gpace PRIVATE agent)
install(TARGETS gpace DESTINATION ${program_folder})

if(EVENWIRE_STATIC)
  target_link_options(gpace PRIVATE -static)
  return()
endif()

file(GLOB library_sources CONFIGURE_DEPENDS libgpace/*.c)
add_library(libgpace SHARED ${library_sources})
set_target_properties(libgpace PROPERTIES PREFIX "" PUBLIC_HEADER libgpace/gpace.h)
target_link_libraries(libgpace PRIVATE agent)
if(SKBUILD)
  install(TARGETS libgpace LIBRARY DESTINATION gpace PUBLIC_HEADER DESTINATION gpace)
else()
  install(TARGETS libgpace)
endif()
