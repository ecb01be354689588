# The CPU kernels are written once and compiled for each instruction set; the library picks one at
# run time. Sets `kernel_sources`, `byte_dot_sources`, `kernel_targets` and `kernel_objects`.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/backends/cpu/kernels/*.c)
set(kernel_objects "")

# Those that hold the dot product of bytes, which only some CPUs of an instruction set have.
set(byte_dot_sources "")
foreach(source ${kernel_sources})
  file(STRINGS ${source} calls REGEX "v_add_quads")
  if(calls)
    list(APPEND byte_dot_sources ${source})
  endif()
endforeach()

# On x86, GCC interleaves independent chains of instructions only if asked.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT WEFT_SANITIZE)
  set_source_files_properties(src/backends/cpu/kernels/attention.c src/backends/cpu/kernels/map.c
                              src/backends/cpu/kernels/score_block.c
                              PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()

set(only_isa ${WEFT_ONLY_ISA})
if(only_isa STREQUAL common)
  set(only_isa portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(only_isa avx2)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(only_isa neon)
  endif()
endif()

function(add_kernels isa)
  if(only_isa AND NOT isa STREQUAL only_isa)
    return()
  endif()
  string(TOUPPER ${isa} macro)
  set(names ISA=${isa} ISA_${macro})
  if(EMSCRIPTEN) # An engine refuses a whole file for one instruction, so each file has one set.
    set(names ISA=portable ISA_PORTABLE ISA_WASM)
  endif()
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_include_directories(kernels_${isa} PRIVATE include src)
  target_compile_definitions(kernels_${isa} PRIVATE ${names})
  if(WEFT_SANITIZE)
    target_compile_definitions(kernels_${isa} PRIVATE SANITIZED)
  endif()
  # Vectors are passed only to inline functions, so the notes about their ABI do not apply.
  target_compile_options(kernels_${isa} PRIVATE -Wno-psabi ${ARGN})
  set(kernel_targets ${kernel_targets} kernels_${isa} PARENT_SCOPE)
  set(kernel_objects ${kernel_objects} $<TARGET_OBJECTS:kernels_${isa}> PARENT_SCOPE)
endfunction()

# Beside a better set, the portable kernels are rarely used, so all but the product are
# compiled for size.
if(shrink_cold_code)
  set(fallback_flags -Os)
  set_source_files_properties(src/backends/cpu/kernels/gemm.c PROPERTIES COMPILE_OPTIONS -O2)
endif()
if(CMAKE_BUILD_TYPE STREQUAL MinSizeRel)
  set_source_files_properties(src/backends/cpu/kernels/depthwise.c src/backends/cpu/kernels/int8_gemm.c
                              src/backends/cpu/kernels/winograd.c PROPERTIES COMPILE_OPTIONS -O2)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(portable ${fallback_flags})
  add_kernels(avx2 -mavx2 -mfma -mf16c)
  add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
  if(WEFT_PORT STREQUAL macos) # Zig turns off the vectors of 512 bits, whatever those flags say.
    target_compile_options(kernels_avx512 PRIVATE -mevex512)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(portable ${fallback_flags})
  add_kernels(neon)
  # Clang assembles sdot only in a file that is compiled for it. These run it after checking the CPU.
  if(CMAKE_C_COMPILER_ID MATCHES Clang AND NOT APPLE) # Every Mac has it.
    set_source_files_properties(${byte_dot_sources} PROPERTIES COMPILE_OPTIONS -march=armv8-a+dotprod)
  endif()
elseif(EMSCRIPTEN)
  add_kernels(simd128)
  add_kernels(relaxed -mrelaxed-simd)
else()
  add_kernels(portable)
endif()
if(NOT kernel_targets)
  message(FATAL_ERROR "WEFT_ONLY_ISA is '${WEFT_ONLY_ISA}', which is no instruction set of this CPU")
endif()
