include(CheckIPOSupported)
include(CheckLinkerFlag)

# libstdc++ is linked statically, since the traced program may have loaded an older one than ours.
check_linker_flag(CXX -static-libstdc++ PYITTBIND_HAS_STATIC_LIBSTDCXX)

# Warnings, sanitizers and hidden symbols, for every target compiled from our sources.
function(pyittbind_compile_options target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/native/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE=1 PYITTBIND_RELEASE=${PYITTBIND_RELEASE})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -fvisibility=hidden -fno-plt
                         $<$<BOOL:${PYITTBIND_STRICT}>:-Werror>)
  if(PYITTBIND_SANITIZE)
    target_compile_options(${target} PRIVATE -g1 -O1 -fsanitize=${PYITTBIND_SANITIZE}
                           -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${PYITTBIND_SANITIZE})
  endif()
endfunction()

if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT PYITTBIND_SANITIZE)
  check_ipo_supported(RESULT PYITTBIND_HAS_IPO)
endif()
function(pyittbind_inline_across_files target)
  if(PYITTBIND_HAS_IPO)
    set_property(TARGET ${target} PROPERTY INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  endif()
endfunction()

# Compiles and links a library that exports only the symbols which match the further arguments.
function(pyittbind_link target)
  pyittbind_compile_options(${target})

  # Hidden visibility alone would still export the standard library's templates.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(GENERATE OUTPUT ${script} CONTENT "{ global: ${ARGN}; local: *; };\n")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  # nodelete keeps the library loaded for good: other libraries keep pointers into it, and
  # threads that end run its destructors.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" LINKER:-z,nodelete
                      LINKER:--gc-sections LINKER:-Bsymbolic-functions)
  if(PYITTBIND_HAS_STATIC_LIBSTDCXX AND NOT PYITTBIND_SANITIZE)
    target_link_options(${target} PRIVATE $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
  endif()
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

# pyittbind_library(NAME SOURCES file... EXPORTS glob...) installs lib/libNAME.so.
function(pyittbind_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;EXPORTS")
  add_library(${target} SHARED ${arg_SOURCES})
  pyittbind_link(${target} ${arg_EXPORTS})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()

# pyittbind_extension(NAME DESTINATION folder SOURCES file...) installs an extension module.
function(pyittbind_extension target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" DESTINATION SOURCES)
  add_library(${target} MODULE ${arg_SOURCES})
  pyittbind_link(${target} PyInit_${target})
  target_compile_definitions(${target} PRIVATE NDEBUG)
  target_link_libraries(${target} PRIVATE Python::Module)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX ${PYITTBIND_EXTENSION_SUFFIX})
  install(TARGETS ${target} LIBRARY DESTINATION ${arg_DESTINATION})
endfunction()
