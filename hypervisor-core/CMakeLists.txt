file(GLOB core_sources CONFIGURE_DEPENDS tunnel/*.c ring/*.c io/*.c)
add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC .)
target_compile_definitions(core PUBLIC _GNU_SOURCE EVENWIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC OpenSSL::Crypto Threads::Threads)

file(GLOB daemon_sources CONFIGURE_DEPENDS hypace/*.c)
list(FILTER daemon_sources EXCLUDE REGEX /main.c$)
add_library(daemon STATIC ${daemon_sources})
target_link_libraries(daemon PUBLIC core)

add_executable(hypace hypace/main.c)
target_link_libraries(hypace PRIVATE daemon)
install(TARGETS hypace DESTINATION ${program_folder})

if(NOT EVENWIRE_STATIC)
  add_subdirectory(isolation)
endif()
