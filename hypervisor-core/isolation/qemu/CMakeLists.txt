# These run inside QEMU and use its internal symbols, so they are GPL-2.0-or-later and link
# nothing of Evenwire's.
file(GLOB plugin_sources CONFIGURE_DEPENDS *.c)
foreach(source ${plugin_sources})
  get_filename_component(name ${source} NAME_WE)
  add_library(qemu_${name} MODULE ${source})
  target_compile_definitions(qemu_${name} PRIVATE _GNU_SOURCE)
  set_target_properties(qemu_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/qemu)
  install(TARGETS qemu_${name} LIBRARY DESTINATION evenwire_host/qemu)
endforeach()
