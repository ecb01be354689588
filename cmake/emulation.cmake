# The kernel tests on CPUs that the machine may lack, as the target `emulated_tests` and the CTest
# configuration `emulated`. A cross build runs them under QEMU. On x86-64 they are linked again,
# with kernels whose AVX-512 and VNNI instructions come from SIMDe.
set(kernel_tests ${programs})
list(FILTER kernel_tests INCLUDE REGEX "^test_cpu_")
# Those whose kernels depend on whether the CPU has a dot product of bytes.
set(byte_tests ${kernel_tests})
list(FILTER byte_tests INCLUDE REGEX "quantized|compressed")
add_custom_target(emulated_tests)

function(add_emulated_test cpu test program)
  add_dependencies(emulated_tests ${program})
  add_test(NAME ${cpu}:${test} CONFIGURATIONS emulated COMMAND ${program}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${cpu}:${test} PROPERTIES LABELS emulated ENVIRONMENT "${ARGN}")
endfunction()

if(CMAKE_CROSSCOMPILING_EMULATOR)
  foreach(test ${kernel_tests})
    add_emulated_test(neon-dot ${test} ${test} QEMU_CPU=cortex-a76 WEFT_TEST_ISAS=neon)
  endforeach()
  foreach(test ${byte_tests})
    add_emulated_test(neon ${test} ${test} QEMU_CPU=cortex-a53)
  endforeach()
  return()
endif()

find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(NOT (SIMDE_INCLUDE_DIR AND TARGET kernels_avx512))
  return()
endif()

# Of the AVX2 kernels, only these have an instruction to emulate.
add_library(emulated_avx2 OBJECT EXCLUDE_FROM_ALL ${byte_dot_sources})
add_library(emulated_avx512 OBJECT EXCLUDE_FROM_ALL ${kernel_sources} tests/c/emulated/processor.c)
foreach(isa avx2 avx512)
  string(TOUPPER ${isa} macro)
  set_target_properties(emulated_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(emulated_${isa} PRIVATE include src)
  target_compile_definitions(emulated_${isa} PRIVATE ISA=${isa} ISA_${macro} EMULATED)
  target_compile_options(emulated_${isa} PRIVATE -O1 -Wno-psabi -mavx2 -mfma -mf16c
                         -include ${PROJECT_SOURCE_DIR}/tests/c/emulated/intrinsics.h)
endforeach()

# A program's own objects take the place of the engine's.
foreach(test ${kernel_tests})
  add_executable(emulated_${test} EXCLUDE_FROM_ALL tests/c/${test}.c)
  target_link_libraries(emulated_${test} PRIVATE emulated_avx2 emulated_avx512 test_support)
  set_target_properties(emulated_${test} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests
                        EXPORT_COMPILE_COMMANDS OFF)
  add_emulated_test(avx512 ${test} emulated_${test} WEFT_TEST_ISAS=avx512)
endforeach()
foreach(test ${byte_tests})
  add_emulated_test(vnni ${test} emulated_${test} WEFT_TEST_ISAS=avx2,avx512 WEFT_TEST_VNNI=1)
endforeach()
