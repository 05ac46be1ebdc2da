# The shells' completions, what a fleet needs, and the .deb that `./dev package` builds.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME documents)
install(FILES prof.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME prof)
install(FILES prof.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES prof.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _prof)
install(FILES prof@.service DESTINATION lib/systemd/system)
install(PROGRAMS prof-to-pyroscope TYPE BIN)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The prof developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling CPU and heap profiler for release builds")
set(CPACK_PACKAGE_DESCRIPTION "prof needs no rebuild, no frame pointers and no root. Every stack is whole
and true, or labelled with why it is not. It names generated code, draws
flame graphs, and reads the recordings of perf.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian_layout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded only for --debuginfod, --unwinder libunwind, and --asm on arm64.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libunwind8, libcapstone4 | libcapstone5")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, curl")
set(CPACK_STRIP_FILES ON)
include(CPack)
