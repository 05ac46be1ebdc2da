cmake_minimum_required(VERSION 3.22)
project(prof VERSION 0.1.0 LANGUAGES C CXX)

option(PROF_TESTS "Build the tests and benchmarks" OFF)
option(PROF_WERROR "Treat warnings as errors" ON)
set(PROF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Designated initializers that leave the other fields at their defaults are the house style.
# GCC 12's guesses at uninitialised use and overlapping copies misfire on std::optional and std::string.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers $<$<BOOL:${PROF_WERROR}>:-Werror>
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
add_link_options(-Wl,--as-needed)
if(PROF_SANITIZE)
  add_compile_options(-fsanitize=${PROF_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PROF_SANITIZE})
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(libutf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(re2 REQUIRED re2)
pkg_check_modules(libzstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(libdebuginfod REQUIRED libdebuginfod)  # Its header only: the library is loaded on request.
pkg_check_modules(libunwind REQUIRED libunwind-ptrace)  # Likewise.
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

set(architectures x86_64 aarch64)
if(NOT CMAKE_SYSTEM_PROCESSOR IN_LIST architectures)
  message(FATAL_ERROR "prof runs on x86_64 and aarch64, and not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(REMOVE_ITEM architectures ${CMAKE_SYSTEM_PROCESSOR})

# Every source file in a folder, but for those that only another CPU can run.
function(prof_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|^core/heap/shim/|/${architectures}/host/|^tests/support/${architectures}/")
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/)
  foreach(source IN LISTS sources)  # With CMAKE_UNITY_BUILD, the files of one folder are compiled together.
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(RELATIVE_PATH parent BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${parent} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# One library for each folder. It may include the folders that it USES, and those that they may.
function(prof_library folder)
  cmake_parse_arguments(its "" "" "USES;LINKS" ${ARGN})
  string(REPLACE "/" "_" name "prof_${folder}")
  list(TRANSFORM its_USES REPLACE "/" "_")
  list(TRANSFORM its_USES PREPEND prof_)
  prof_sources(sources ${folder})
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${its_USES} ${its_LINKS})
endfunction()

# The table of layers. `.ci/layers` reads the first line of each entry.
prof_library(core/base LINKS fmt::fmt PkgConfig::libdeflate PkgConfig::libutf8proc Threads::Threads absl::flat_hash_map
             absl::function_ref)
prof_library(core/binary USES core/base LINKS PkgConfig::libdw PkgConfig::libzstd)
prof_library(core/process USES core/binary)
prof_library(core/machine USES core/process LINKS ${ZYDIS_LIBRARY})
prof_library(core/source USES core/machine LINKS ${CMAKE_DL_LIBS})
prof_library(core/unwind USES core/machine LINKS absl::btree)
prof_library(core/profile USES core/base LINKS ${re2_LINK_LIBRARIES})
prof_library(core/heap USES core/source core/unwind core/profile)
prof_library(jit USES core/unwind core/profile)
prof_library(core/record USES core/heap jit)
prof_library(symbolize USES jit LINKS LibLZMA::LibLZMA ${IBERTY_LIBRARY} ${CMAKE_DL_LIBS})
prof_library(formats USES core/profile LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB absl::strings)
prof_library(core/deliver USES core/record symbolize formats)
prof_library(cli USES core/deliver LINKS CLI11::CLI11)
target_include_directories(prof_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

file(GLOB viewer_files CONFIGURE_DEPENDS formats/viewer/*)
list(FILTER viewer_files EXCLUDE REGEX "\\.cpp$")
add_custom_command(OUTPUT viewer_page.cpp DEPENDS ${viewer_files} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -D OUTPUT=viewer_page.cpp -P ${PROJECT_SOURCE_DIR}/formats/viewer/embed.cmake)
target_sources(prof_formats PRIVATE viewer_page.cpp)

add_executable(prof cli/main.cpp)
target_compile_definitions(prof PRIVATE PROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(prof PRIVATE prof_cli)
install(TARGETS prof)

# The shim is loaded into other programs. It needs libc alone, runs before all other constructors, and binds its symbols
# at once, since the loader's lazy binding could come back into malloc.
file(GLOB shim_sources CONFIGURE_DEPENDS core/heap/shim/*.cpp)
add_library(prof_heap MODULE ${shim_sources})
target_include_directories(prof_heap PRIVATE ${PROJECT_SOURCE_DIR} core/machine/${CMAKE_SYSTEM_PROCESSOR}/host)
set_target_properties(prof_heap PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(prof_heap PRIVATE -O2 -fno-exceptions -fno-rtti -fasynchronous-unwind-tables -fno-plt -ftls-model=initial-exec
                       -fno-sanitize=all -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)  # libgcc's atomics need glibc, and a constructor that runs after the shim's.
  target_compile_options(prof_heap PRIVATE -mno-outline-atomics)
endif()
target_link_options(prof_heap PRIVATE -fno-sanitize=all -Wl,-z,now,-z,initfirst,-z,nodelete,-z,defs)
add_dependencies(prof prof_heap)
install(TARGETS prof_heap DESTINATION ${CMAKE_INSTALL_LIBDIR}/prof)
file(RELATIVE_PATH shim_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/prof)
set_source_files_properties(cli/commands/shim_launch.cpp PROPERTIES COMPILE_DEFINITIONS PROF_SHIM_FOLDER="${shim_folder}")

add_subdirectory(man)
add_subdirectory(cli/packaging)
if(PROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
