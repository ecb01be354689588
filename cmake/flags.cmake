# The language, warnings and optimisation of everything that the project compiles. Sets
# `shrink_cold_code` where code that rarely runs is to be compiled for size.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_FLAGS_MINSIZEREL "-Os")
if(CMAKE_BUILD_TYPE MATCHES "^(Release|MinSizeRel)$" AND NOT WEFT_SANITIZE)
  set(shrink_cold_code ON)
endif()

# Contraction is off so that a result does not depend on which sums the compiler chose to fuse.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers -fno-math-errno -ffp-contract=off
                    -ffunction-sections -fdata-sections)
add_compile_definitions(_GNU_SOURCE)
if(APPLE)
  add_link_options(LINKER:-dead_strip)
elseif(NOT EMSCRIPTEN)
  add_link_options(LINKER:--gc-sections LINKER:--as-needed)
endif()

if(WIN32)
  # GCC may spill AVX vectors with aligned moves, though Windows aligns the stack only to 16 bytes.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
  # _GNU_SOURCE picks MinGW's own printf, which knows C99, but GCC checks formats against msvcrt's.
  add_compile_options(-Wno-format "SHELL:-include ${PROJECT_SOURCE_DIR}/src/base/os/windows_libc.h")
  add_link_options(-static) # No DLL of the compiler's is needed.
endif()

# Packed relocations save a twentieth of the library. Older loaders cannot read them.
include(CheckSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings LINKER:-z,pack-relative-relocs)
check_source_compiles(C "#include <features.h>
                         #if __GLIBC_PREREQ(2, 36)
                         int main(void) { return 0; }
                         #endif" WEFT_PACKS_RELOCATIONS)
unset(CMAKE_REQUIRED_LINK_OPTIONS)
if(WEFT_PACKS_RELOCATIONS)
  add_link_options(LINKER:-z,pack-relative-relocs)
endif()

if(WEFT_WERROR)
  add_compile_options(-Werror)
endif()
if(WEFT_SANITIZE)
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
endif()
if(WEFT_COVERAGE)
  set(CMAKE_C_FLAGS_RELEASE "-O1")
  add_compile_options(--coverage)
  add_link_options(--coverage)
endif()
