# A toolchain file for the system that WEFT_PORT names, with the tools and libraries that
# tools/setup_port puts in .ports. Linux builds use the machine's GCC and another C library.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WEFT_PORT)
cmake_path(SET ports NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.ports)
set(root ${ports}/${WEFT_PORT})
if(WEFT_PORT MATCHES aarch64)
  set(cpu aarch64)
else()
  set(cpu x86_64)
endif()
set(CMAKE_SYSTEM_PROCESSOR ${cpu})
set(CMAKE_FIND_ROOT_PATH ${root})
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")
set(STB_INCLUDE_DIR /usr/include/stb CACHE PATH "")

if(WEFT_PORT STREQUAL windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
  set(CMAKE_CROSSCOMPILING_EMULATOR env WINEPREFIX=${ports}/wine WINEDEBUG=-all LC_ALL=C.UTF-8 wine)
  return()
endif()

if(WEFT_PORT MATCHES ^macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_C_COMPILER ${root}/cc)
  set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined") # Zig's defaults are the opposite.
  set(CMAKE_AR ${root}/ar)
  set(CMAKE_RANLIB ${root}/ranlib)
  set(CMAKE_INSTALL_NAME_TOOL false) # CMake wants one, and needs it only to install.
  return()
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${cpu}-linux-gnu-gcc)
set(libc ${root}/libc)
if(WEFT_PORT MATCHES ^musl)
  set(CMAKE_C_FLAGS_INIT -specs=${libc}/musl.specs)
  if(cpu STREQUAL aarch64) # GCC's helpers for atomics call into glibc.
    string(APPEND CMAKE_C_FLAGS_INIT " -mno-outline-atomics")
  endif()
else()
  # A cross compiler looks in its own C library's folders before those of a sysroot.
  string(JOIN " " CMAKE_C_FLAGS_INIT --sysroot=${libc} -nostdinc -iwithprefix include
         -idirafter ${libc}/usr/include -B${libc}/usr/lib64 -static-libgcc)
endif()
if(cpu STREQUAL aarch64)
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${libc})
endif()
