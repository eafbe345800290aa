include(CheckCXXCompilerFlag)
find_package(Threads REQUIRED)

if(MSVC)
  message(FATAL_ERROR "The kernels use GCC's vector extensions. Set CC=clang, CXX=clang++ and CMAKE_GENERATOR=Ninja.")
endif()
if(WIN32)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
endif()

# Multiply-adds are fused only where the source says so, which makes a row's result independent of its tile.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)

file(GLOB sources CONFIGURE_DEPENDS base/*.cpp ops/*.cpp audio/*.cpp model/*.cpp decode/*.cpp pipeline/*.cpp
     stream/*.cpp transcript/*.cpp session/*.cpp)
add_library(parakeet_engine STATIC ${sources} kernels/dispatch.cpp)
target_include_directories(parakeet_engine PUBLIC .)
target_link_libraries(parakeet_engine PUBLIC ggml Threads::Threads PRIVATE unicode_tables)

# Adds a copy of a source to a target for one instruction set, if the compiler knows its flags.
function(compile_for_isa target source name)
  string(TOUPPER ${name} upper)
  string(JOIN " " flags ${ARGN})
  check_cxx_compiler_flag("${flags}" PARAKEET_COMPILES_${upper})
  if(PARAKEET_COMPILES_${upper})
    add_library(${target}_${name} OBJECT ${source})
    target_include_directories(${target}_${name} PRIVATE "${PROJECT_SOURCE_DIR}/csrc")
    target_compile_options(${target}_${name} PRIVATE ${ARGN})
    target_compile_definitions(${target}_${name} PRIVATE PARAKEET_ISA=${name} PARAKEET_ISA_${upper}
                                                         PARAKEET_ISA_NAME="${name}")
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_${name}>)
    target_compile_definitions(${target} PRIVATE PARAKEET_HAS_${upper})
  endif()
endfunction()

function(compile_per_isa target source)
  compile_for_isa(${target} ${source} portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2 -mavx2 -mfma -mf16c)
    compile_for_isa(${target} ${source} avx2 ${avx2})
    compile_for_isa(${target} ${source} avxvnni ${avx2} -mavxvnni)
    compile_for_isa(${target} ${source} avx512vnni ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64|ARM64")
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # Its default scheduling spills the inner loops' registers.
      set(neon -fsched-pressure --param=sched-pressure-algorithm=1)
      set(neondot -fno-schedule-insns)
    endif()
    compile_for_isa(${target} ${source} neon ${neon})
    compile_for_isa(${target} ${source} neondot ${neondot} -march=armv8.2-a+dotprod)
  endif()
endfunction()

compile_per_isa(parakeet_engine kernels/kernel_set.cpp)

if(PARAKEET_LIBRARY)
  add_subdirectory(capi)
endif()

if(PARAKEET_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
  pybind11_add_module(_native NO_EXTRAS ${bindings})
  target_link_libraries(_native PRIVATE parakeet_engine)
  if(NOT APPLE AND NOT WIN32)
    target_link_options(_native PRIVATE -Wl,--exclude-libs,ALL)
  endif()
  if(PARAKEET_CUDA)
    # CUDA's libraries come from NVIDIA's packages beside ours, or else from the toolkit that built it.
    set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib" INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS _native DESTINATION parakeet_cpp)
endif()
