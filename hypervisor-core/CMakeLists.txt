file(GLOB core_sources CONFIGURE_DEPENDS tunnel/*.c ring/*.c io/*.c)
add_library(core STATIC ${core_sources})
target_include_directories(core PUBLIC .)
target_compile_definitions(core PUBLIC _GNU_SOURCE EVENWIRE_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC OpenSSL::Crypto Threads::Threads)

# intel-ipsec-mb is loaded at run time where it is installed, so only its header is needed here.
find_path(IPSEC_MB_HEADERS intel-ipsec-mb.h)
if(IPSEC_MB_HEADERS AND NOT EVENWIRE_STATIC)
  file(STRINGS ${IPSEC_MB_HEADERS}/intel-ipsec-mb.h version REGEX "define IMB_VERSION_STR")
  string(REGEX MATCH "[0-9]+" major "${version}")
  target_compile_definitions(core PUBLIC EVENWIRE_IPSEC_MB="libIPSec_MB.so.${major}")
  target_link_libraries(core PUBLIC ${CMAKE_DL_LIBS})
endif()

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
