# The shim is loaded into other programs, so it takes none of the flags that a user or a distribution gives the build.
foreach(flags C_FLAGS CXX_FLAGS SHARED_LINKER_FLAGS MODULE_LINKER_FLAGS)
  set(CMAKE_${flags} "")
endforeach()
add_compile_options(-O2 -fno-sanitize=all -fno-stack-protector -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
add_link_options(-fno-sanitize=all -nostdlib)

function(shim_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${folder}/*.cpp)
  add_library(${name} MODULE ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/machine/${CMAKE_SYSTEM_PROCESSOR}/host)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                        SKIP_BUILD_RPATH ON UNITY_BUILD OFF LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_options(${name} PRIVATE -fno-exceptions -fno-rtti -fasynchronous-unwind-tables -ftls-model=initial-exec)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)  # libgcc's atomics need glibc, and a constructor that runs after the shim's.
    target_compile_options(${name} PRIVATE -mno-outline-atomics)
  endif()
  target_link_libraries(${name} PRIVATE ${ARGN} gcc)
  target_link_options(${name} PRIVATE -Wl,-z,defs,--build-id,--strip-debug)
endfunction()

add_library(oldest_libc SHARED preloaded/oldest_libc.c)
set_target_properties(oldest_libc PROPERTIES NO_SONAME ON)
target_link_options(oldest_libc PRIVATE -Wl,-soname,libc.so.6)

# The preloaded one needs libc alone, runs before all other constructors, and binds its symbols at once, since the
# loader's lazy binding could come back into malloc.
shim_library(prof_heap preloaded $<TARGET_FILE:oldest_libc>)
add_dependencies(prof_heap oldest_libc)
target_compile_options(prof_heap PRIVATE -fno-plt)
target_link_options(prof_heap PRIVATE -Wl,-z,now,-z,initfirst,-z,nodelete)
install(TARGETS prof_heap DESTINATION ${CMAKE_INSTALL_LIBDIR}/prof)

# The agent needs nothing, and all that it has of its file is in one segment, on pages of any size.
shim_library(prof_agent agent)
target_compile_definitions(prof_agent PRIVATE PROF_AGENT)
target_link_options(prof_agent PRIVATE -Wl,-Bsymbolic,-z,noseparate-code,-z,norelro,-z,max-page-size=65536)
