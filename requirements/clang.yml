channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx =22
  - compiler-rt =22
  - llvm-tools =22
  - libstdcxx-devel_linux-64 =16
