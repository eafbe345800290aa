include(GNUInstallDirs)

add_library(parakeet_c_common STATIC documents.cpp transcribe.cpp wav_reader.cpp wav_trailers.cpp)
target_link_libraries(parakeet_c_common PUBLIC parakeet_engine PRIVATE nlohmann_json)

add_library(parakeet SHARED capi.cpp)
target_link_libraries(parakeet PRIVATE parakeet_c_common)
target_compile_definitions(parakeet PRIVATE PARAKEET_BUILDING_LIBRARY)
target_include_directories(parakeet INTERFACE .)
set_target_properties(parakeet PROPERTIES PUBLIC_HEADER parakeet_capi.h)

add_executable(parakeet-cli command.cpp info.cpp)
target_link_libraries(parakeet-cli PRIVATE parakeet_c_common)
target_compile_definitions(parakeet-cli PRIVATE PARAKEET_VERSION="${PROJECT_VERSION}")

set_target_properties(parakeet parakeet-cli PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                                                       RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
if(LINUX)
  # The standard library's templates would be exported otherwise.
  file(GENERATE OUTPUT exports.map CONTENT "{ global: parakeet_capi_*; local: *; };\n")
  target_link_options(parakeet PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map")
  # GPU drivers and sanitizers need the dynamic loader.
  if(NOT PARAKEET_CUDA AND NOT PARAKEET_VULKAN AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(parakeet-cli PRIVATE -static)
  endif()
endif()

if(NOT SKBUILD)
  install(TARGETS parakeet parakeet-cli)
endif()
