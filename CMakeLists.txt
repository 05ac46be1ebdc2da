cmake_minimum_required(VERSION 3.22)
project(prof VERSION 0.1.0 LANGUAGES C CXX)

option(PROF_TESTS "Build the tests and benchmarks" OFF)
option(PROF_WERROR "Treat warnings as errors" OFF)
set(PROF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Designated initializers that leave the other fields at their defaults are the house style.
# GCC 12's guesses at uninitialised use and overlapping copies misfire on std::optional and std::string.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -Wno-missing-field-initializers $<$<BOOL:${PROF_WERROR}>:-Werror>
                    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # Each release's optimiser sees other impossible paths through the standard library.
  add_compile_options(-Wno-error=array-bounds -Wno-error=stringop-overflow -Wno-error=free-nonheap-object)
endif()
add_link_options(-Wl,--as-needed)
if(PROF_SANITIZE)
  add_compile_options(-fsanitize=${PROF_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${PROF_SANITIZE})
endif()

include(GNUInstallDirs)
include(cli/packaging/libraries.cmake)

set(architectures x86_64 aarch64)
if(NOT CMAKE_SYSTEM_PROCESSOR IN_LIST architectures)
  message(FATAL_ERROR "prof runs on x86_64 and aarch64, and not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(REMOVE_ITEM architectures ${CMAKE_SYSTEM_PROCESSOR})

# Every source file in a folder, but for those that only another CPU can run.
function(prof_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|^core/heap/shim/|/(shared|portable)/|/${architectures}/host/|^tests/support/${architectures}/")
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
prof_library(core/binary USES core/base LINKS PkgConfig::libdw PkgConfig::libelf PkgConfig::libzstd PkgConfig::zlib)
prof_library(core/process USES core/binary)
prof_library(core/machine USES core/process LINKS prof::Zydis)
prof_library(core/source USES core/machine LINKS prof::libunwind PkgConfig::libbpf)
prof_library(core/unwind USES core/machine LINKS absl::btree)
prof_library(core/profile USES core/base LINKS prof::re2)
prof_library(core/heap USES core/source core/unwind core/profile)
prof_library(jit USES core/unwind core/profile)
prof_library(core/record USES core/heap jit)
prof_library(symbolize USES jit LINKS PkgConfig::liblzma prof::libiberty prof::capstone)
prof_library(formats USES core/profile LINKS nlohmann_json::nlohmann_json PkgConfig::zlib prof::protozero absl::strings)
prof_library(core/deliver USES core/record symbolize formats)
prof_library(cli USES core/deliver LINKS CLI11::CLI11)

file(GLOB viewer_files CONFIGURE_DEPENDS formats/viewer/*)
list(FILTER viewer_files EXCLUDE REGEX "\\.cpp$")
add_custom_command(OUTPUT viewer_page.cpp DEPENDS ${viewer_files} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -D OUTPUT=viewer_page.cpp -P ${PROJECT_SOURCE_DIR}/formats/viewer/embed.cmake)
target_sources(prof_formats PRIVATE viewer_page.cpp)

# A folder called `shared` has what loads a library of the machine's when it is needed, and `portable` what takes its
# place in the static executable, which cli/packaging/portable links.
foreach(linking shared portable)
  file(GLOB sources CONFIGURE_DEPENDS core/source/*/${linking}/*.cpp symbolize/*/${linking}/*.cpp)
  add_library(${linking}_parts OBJECT ${sources})
  target_link_libraries(${linking}_parts PUBLIC prof_cli prof::debuginfod ${CMAKE_DL_LIBS})
endforeach()
add_library(main OBJECT cli/main.cpp)
target_compile_definitions(main PRIVATE PROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(main PUBLIC prof_cli)
add_library(prof_portable STATIC)
target_link_libraries(prof_portable PRIVATE main portable_parts)
add_executable(prof)
target_link_libraries(prof PRIVATE main shared_parts)
install(TARGETS prof)

add_subdirectory(core/source/bpf)
add_dependencies(prof_core_source copier)
set_source_files_properties(
  core/source/bpf/copier.cpp PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/copier.bpf.o
  COMPILE_DEFINITIONS "PROF_COPIER_FILE=\"${PROJECT_BINARY_DIR}/copier.bpf.o\"")

add_subdirectory(core/heap/shim)
add_dependencies(prof_core_heap prof_agent)
set_source_files_properties(
  core/heap/inject/agent_image.cpp PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/libprof_agent.so
  COMPILE_DEFINITIONS "PROF_AGENT_FILE=\"${PROJECT_BINARY_DIR}/libprof_agent.so\"")
add_dependencies(prof_cli prof_heap)
file(RELATIVE_PATH shim_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/prof)
set_source_files_properties(
  cli/commands/shim_file.cpp PROPERTIES OBJECT_DEPENDS ${PROJECT_BINARY_DIR}/libprof_heap.so
  COMPILE_DEFINITIONS "PROF_SHIM_FOLDER=\"${shim_folder}\";PROF_SHIM_FILE=\"${PROJECT_BINARY_DIR}/libprof_heap.so\"")

add_subdirectory(man)
add_subdirectory(cli/packaging)
if(PROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
