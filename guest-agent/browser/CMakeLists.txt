set(client ${CMAKE_BINARY_DIR}/share/evenwire/client)
add_custom_target(browser_client ALL
                  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build.sh ${client} ${CMAKE_CURRENT_BINARY_DIR})
if(SKBUILD)
  install(DIRECTORY ${client} DESTINATION ${SKBUILD_DATA_DIR}/share/evenwire)
else()
  install(DIRECTORY ${client} DESTINATION share/evenwire)
endif()
