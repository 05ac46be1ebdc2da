# NAME.SECTION.md becomes the man page NAME.SECTION.
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(WARNING "lowdown is missing, so the manual is not built")
  add_custom_target(manual)
  return()
endif()
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME documents)
file(GLOB sources CONFIGURE_DEPENDS *.md)
set(pages)
foreach(source ${sources})
  cmake_path(GET source STEM LAST_ONLY page)
  string(REGEX MATCH "^(.*)\\.([0-9])$" page ${page})
  add_custom_command(
    OUTPUT ${page} DEPENDS ${source} VERBATIM
    COMMAND ${LOWDOWN} -s -Tman --out-no-smarty -M title=${CMAKE_MATCH_1} -M section=${CMAKE_MATCH_2}
            -M "source=prof ${PROJECT_VERSION}" -M "volume=prof manual" -o ${page} ${source})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${CMAKE_MATCH_2})
  list(APPEND pages ${page})
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})
