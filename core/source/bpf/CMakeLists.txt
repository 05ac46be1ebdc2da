# The BPF program, which copier.cpp embeds. libbpf finds its maps and functions by its debug information.
set(program ${PROJECT_BINARY_DIR}/copier.bpf.o)
set(headers ${libbpf_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM headers PREPEND -idirafter)
add_custom_command(
  OUTPUT ${program} VERBATIM COMMAND_EXPAND_LISTS
  DEPENDS copier.bpf.c chunk.h ${PROJECT_SOURCE_DIR}/core/process/recipe.h
  COMMAND ${PROF_CLANG} -target bpf -mcpu=v3 -O2 -g -fno-stack-protector -Wall -Wextra $<$<BOOL:${PROF_WERROR}>:-Werror>
          -fdebug-compilation-dir=. -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -DPROF_${CMAKE_SYSTEM_PROCESSOR}
          -I${PROJECT_SOURCE_DIR} ${headers} -c ${CMAKE_CURRENT_SOURCE_DIR}/copier.bpf.c -o ${program})
add_custom_target(copier DEPENDS ${program})
