# The parsers and compressors are linked in whole, so that an installed gpace needs only OpenSSL.
find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp)
find_path(LLHTTP_HEADERS llhttp.h PATHS /usr/share/include/llhttp NO_DEFAULT_PATH)
if(NOT LLHTTP_SOURCES OR NOT LLHTTP_HEADERS)
  message(FATAL_ERROR "The C sources of llhttp are missing. Install node-llhttp (Debian, Ubuntu), "
                      "or run `make setup`. Elsewhere, unpack a release of llhttp, and set CMake's "
                      "LLHTTP_SOURCES and LLHTTP_HEADERS to its src and include folders.")
endif()
add_library(llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
target_compile_definitions(llhttp PUBLIC LLHTTP_STRICT_MODE=1)
target_compile_options(llhttp PRIVATE -w)

# Debian has no static library of wslay, so it is compiled from Debian's source package.
set(WSLAY_SOURCES "" CACHE PATH "An unpacked release of wslay")
if(NOT WSLAY_SOURCES)
  set(WSLAY_SOURCES ${CMAKE_CURRENT_BINARY_DIR}/wslay)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/debian-source.sh ${WSLAY_SOURCES} wslay)
endif()
file(GLOB wslay_sources CONFIGURE_DEPENDS ${WSLAY_SOURCES}/lib/*.c)
if(NOT wslay_sources)
  message(FATAL_ERROR "The C sources of wslay are missing. On Debian and Ubuntu, apt fetches them. "
                      "Elsewhere, unpack wslay 1.1, and set CMake's WSLAY_SOURCES to that folder.")
endif()
add_library(wslay STATIC ${wslay_sources})
target_include_directories(wslay SYSTEM PUBLIC ${WSLAY_SOURCES}/lib/includes)
target_compile_definitions(wslay PUBLIC WSLAY_VERSION="" PRIVATE HAVE_ARPA_INET_H)
# For an empty frame wslay adds zero to a null pointer, which is harmless but stops UBSan.
target_compile_options(wslay PRIVATE -w -fno-sanitize=pointer-overflow)
find_package(OpenSSL 3.0 REQUIRED COMPONENTS SSL)

function(need_library name debian fedora)
  find_library(${name}_LIBRARY NAMES lib${name}.a ${name})
  if(NOT ${name}_LIBRARY)
    message(FATAL_ERROR "The library lib${name} is missing. Install ${debian} (Debian, Ubuntu) or "
                        "${fedora} (Fedora), or run `make setup`.")
  endif()
endfunction()

need_library(expat libexpat1-dev expat-devel)
need_library(z zlib1g-dev zlib-devel)
foreach(part enc dec common)
  need_library(brotli${part} libbrotli-dev brotli-devel)
endforeach()

# Odd markup can fail one of Gumbo's assertions. That must end the parsing and not the program, so
# gpace links a copy of the library that calls tree_abandon there.
find_library(GUMBO_ARCHIVE libgumbo.a)
set(gumbo_LIBRARY ${CMAKE_CURRENT_BINARY_DIR}/libgumbo.a)
execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym __assert_fail=tree_abandon ${GUMBO_ARCHIVE}
                        ${gumbo_LIBRARY} RESULT_VARIABLE copy_failed)
if(copy_failed)
  message(FATAL_ERROR "Gumbo's static library or objcopy is missing. Install libgumbo-dev and "
                      "binutils (Debian, Ubuntu), or run `make setup`. Elsewhere, build Gumbo 0.10, "
                      "and set CMake's GUMBO_ARCHIVE to its libgumbo.a.")
endif()

file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS
     http/*.c reader/*.c sockets/*.c connect/*.c serve/*.c)
add_library(agent STATIC ${agent_sources})
target_include_directories(agent PUBLIC .)
target_link_libraries(agent PUBLIC core llhttp wslay OpenSSL::SSL ${expat_LIBRARY} ${gumbo_LIBRARY}
                      ${z_LIBRARY} ${brotlienc_LIBRARY} ${brotlidec_LIBRARY}
                      ${brotlicommon_LIBRARY} m)

add_executable(gpace main.c)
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
