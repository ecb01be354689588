cmake_minimum_required(VERSION 3.21)
project(weftnn VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A neural-network inference engine with a native WebNN API")

option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
option(WEFT_BUILD_COMMAND "Build the weftnn command" ON)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
if(WEFT_BUILD_COMMAND)
  include(cmake/command.cmake)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
  include(cmake/programs.cmake)
endif()
