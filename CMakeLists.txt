cmake_minimum_required(VERSION 3.24)
project(pyittbind LANGUAGES C CXX)

# pyproject.toml is the one place that states the release.
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "\".*\"" PYITTBIND_RELEASE "${version_line}")

option(PYITTBIND_STRICT "Treat warnings as errors, and require the accelerator" OFF)
set(PYITTBIND_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INSTALL_MESSAGE NEVER)

find_package(Threads REQUIRED)
include(cmake/Library.cmake)

# The install prefix is the Python package's folder.
add_subdirectory(vendor/ittnotify)
add_subdirectory(vendor/omnitrace_user)
add_subdirectory(native/shim)
add_subdirectory(native/speedups)
add_subdirectory(native/collector)
add_subdirectory(native/omnitrace)
add_subdirectory(native/reader)
