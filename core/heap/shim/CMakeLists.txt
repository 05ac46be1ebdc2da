# The shim is loaded into other programs, so it takes none of the flags that a user or a distribution gives the build.
# It needs libc alone, runs before all other constructors, and binds its symbols at once, since the loader's lazy
# binding could come back into malloc.
foreach(flags C_FLAGS CXX_FLAGS SHARED_LINKER_FLAGS MODULE_LINKER_FLAGS)
  set(CMAKE_${flags} "")
endforeach()
add_compile_options(-O2 -fno-sanitize=all -fno-stack-protector -U_GLIBCXX_ASSERTIONS -U_FORTIFY_SOURCE)
add_link_options(-fno-sanitize=all -nostdlib)

add_library(oldest_libc SHARED oldest_libc.c)
set_target_properties(oldest_libc PROPERTIES NO_SONAME ON)
target_link_options(oldest_libc PRIVATE -Wl,-soname,libc.so.6)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(prof_heap MODULE ${sources})
add_dependencies(prof_heap oldest_libc)
target_include_directories(prof_heap PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/machine/${CMAKE_SYSTEM_PROCESSOR}/host)
set_target_properties(prof_heap PROPERTIES LINKER_LANGUAGE C CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      SKIP_BUILD_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(prof_heap PRIVATE -fno-exceptions -fno-rtti -fasynchronous-unwind-tables -fno-plt -ftls-model=initial-exec)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)  # libgcc's atomics need glibc, and a constructor that runs after the shim's.
  target_compile_options(prof_heap PRIVATE -mno-outline-atomics)
endif()
target_link_libraries(prof_heap PRIVATE $<TARGET_FILE:oldest_libc> gcc)
target_link_options(prof_heap PRIVATE -Wl,-z,now,-z,initfirst,-z,nodelete,-z,defs,--build-id,--strip-debug)
install(TARGETS prof_heap DESTINATION ${CMAKE_INSTALL_LIBDIR}/prof)
