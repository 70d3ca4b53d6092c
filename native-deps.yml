# The C++ libraries. cmake/NativeDeps.cmake installs them into a cached prefix.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - bzip2 >=1.0.8,<2
  - fmt >=12.2,<13
  - gtest >=1.18,<2
  - isa-l >=2.32,<3
  - libfyaml >=0.9.6,<0.10
  - libhwy >=1.4,<2
  - liblzma-devel >=5.8,<6
  - liblzma-static >=5.8,<6
  - libutf8proc >=2.11,<2.12
  # Hugging Face's regex engine, in the release that has its Unicode classes.
  - oniguruma ==6.9.10
  # Renames the shared libraries that the Python package carries.
  - patchelf
  - simdjson >=4.6,<5
  - simdutf >=8.2,<9
  - unordered_dense >=4.8,<5
  - xxhash >=0.8.3,<0.9
  - zstd-static >=1.5.7,<2
