find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)
include(GoogleTest)

prof_library(tests/support USES core/record LINKS GTest::gmock)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
                            "PROF_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PROF_BUILD_DIR=\"${PROJECT_BINARY_DIR}\"")

prof_library(tests/fuzz USES cli)
if(PROF_FUZZ)
  add_executable(fuzzer fuzz/main.cpp)
  target_link_libraries(fuzzer PRIVATE prof_tests_fuzz shared_parts -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzz/main.cpp)  # So that it is still compiled and linted.
  target_link_libraries(fuzzer PRIVATE prof_tests_fuzz)
endif()

set(timeout 900)  # One test builds a clone, which takes minutes where the cache of compiles is cold.
if(CMAKE_CROSSCOMPILING)  # They run under emulation.
  set(timeout 1500)
endif()

function(prof_tests folder)
  prof_sources(sources tests/${folder})
  add_executable(${folder}_tests ${sources})
  set_target_properties(${folder}_tests PROPERTIES UNITY_BUILD_MODE GROUP)
  # Optimising the test bodies would double the time to compile them, and gain nothing. They compare counts
  # with expected real numbers throughout.
  target_compile_options(${folder}_tests PRIVATE -O0 -Wno-conversion)
  target_link_libraries(${folder}_tests PRIVATE prof_tests_support shared_parts GTest::gmock_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS ${folder} TIMEOUT ${timeout})
endfunction()

prof_tests(unit)
target_link_libraries(unit_tests PRIVATE prof_tests_fuzz)
prof_tests(e2e)
add_dependencies(e2e_tests prof manual)

foreach(browser chromium firefox)
  add_test(NAME Browser.${browser} COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/browser/viewer.test.js)
  set_tests_properties(Browser.${browser} PROPERTIES ENVIRONMENT "PROF=$<TARGET_FILE:prof>;PROF_BROWSER=${browser}"
                                                     LABELS e2e TIMEOUT 600)
endforeach()

add_executable(save_steps fixtures/save_steps.cpp)
target_link_libraries(save_steps PRIVATE prof_tests_support shared_parts)

add_executable(unwind_bench bench/unwind_bench.cpp bench/libunwind_replay.cpp)
target_link_libraries(unwind_bench PRIVATE prof_tests_support shared_parts benchmark::benchmark unwind-generic)
